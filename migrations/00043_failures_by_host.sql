-- A failure counts against the host that the endpoint had when the request left.

-- +goose Up
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION fold_counts(row_limit integer) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    folded bigint;
BEGIN
    IF NOT EXISTS (SELECT FROM count_log) OR NOT pg_try_advisory_xact_lock(7265747) THEN
        RETURN 0;
    END IF;
    WITH taken AS (
        DELETE FROM count_log WHERE ctid = ANY(ARRAY(SELECT l.ctid FROM count_log l LIMIT row_limit))
        RETURNING *
    ), used AS (
        INSERT INTO usage_days AS u
        SELECT t.account_id, date_bin('1 day', t.first_at, 'epoch'), sum(t.events), sum(t.payload_bytes), sum(t.attempts), sum(t.error_statuses + t.no_responses)
        FROM taken t GROUP BY 1, 2 HAVING (SELECT NOT a.deleting FROM accounts a WHERE a.id = t.account_id)
        ON CONFLICT (account_id, day) DO UPDATE SET events = u.events + excluded.events, payload_bytes = u.payload_bytes + excluded.payload_bytes,
            attempts = u.attempts + excluded.attempts, failures = u.failures + excluded.failures
    ), recent AS (
        SELECT * FROM taken WHERE taken.first_at > now() - interval '4 days'
    ), hours AS (
        INSERT INTO fleet_hours AS h
        SELECT date_bin('1 hour', t.first_at, 'epoch'), sum(t.events), sum(t.successes), sum(t.error_statuses), sum(t.no_responses) FROM recent t GROUP BY 1
        ON CONFLICT (hour) DO UPDATE SET events = h.events + excluded.events, successes = h.successes + excluded.successes,
            error_statuses = h.error_statuses + excluded.error_statuses, no_responses = h.no_responses + excluded.no_responses
    ), failed AS (
        INSERT INTO fleet_failures AS f
        SELECT date_bin('1 day', t.first_at, 'epoch'), named.kind, named.name, sum(t.error_statuses), sum(t.no_responses)
        FROM recent t CROSS JOIN LATERAL (
            SELECT 'type' AS kind, t.event_type AS name UNION ALL
            SELECT 'host', url_host(coalesce((
                SELECT v.url FROM endpoint_revisions v WHERE v.endpoint_id = e.id AND v.ended_at > t.first_at AND v.began_at <= t.first_at
                ORDER BY v.ended_at LIMIT 1), e.url))
            FROM endpoints e WHERE e.id = t.endpoint_id) named
        WHERE t.endpoint_id <> '' GROUP BY 1, 2, 3
        ON CONFLICT (day, kind, name) DO UPDATE SET error_statuses = f.error_statuses + excluded.error_statuses, no_responses = f.no_responses + excluded.no_responses
    ), spells AS (
        INSERT INTO recent_failures AS r
        SELECT s.endpoint_id, s.event_type, s.first_at, s.last_at, coalesce(
            (SELECT max(g.sent_at) FROM successes g WHERE g.endpoint_id = s.endpoint_id AND g.sent_at < s.first_at)
            > (SELECT coalesce(max(b.sent_at), '-infinity') FROM failures b WHERE b.endpoint_id = s.endpoint_id AND b.sent_at < s.first_at), false)
        FROM (SELECT t.endpoint_id, CASE WHEN t.no_responses > 0 THEN '' ELSE t.event_type END AS event_type, min(t.first_at) AS first_at, max(t.last_at) AS last_at
              FROM recent t WHERE t.endpoint_id <> '' AND t.last_at > now() - interval '1 day' GROUP BY 1, 2) s
        -- A new spell begins after a success. Other types may succeed in between, so a type's also needs a quiet hour.
        ON CONFLICT (endpoint_id, event_type) DO UPDATE SET last_at = greatest(r.last_at, excluded.last_at), (first_at, was_healthy) = (
            SELECT CASE WHEN spell.fresh THEN excluded.first_at ELSE r.first_at END, spell.fresh OR r.was_healthy
            FROM (SELECT excluded.was_healthy AND (r.event_type = '' OR r.last_at < excluded.first_at - interval '1 hour') AS fresh) spell)
    )
    SELECT count(*) INTO folded FROM taken;
    RETURN folded;
END
$$;
-- +goose StatementEnd
