-- +goose Up

-- One trigger keeps the caches and the counts, so that a group of successes costs one statement.
-- cache_attempts, which rebuilds the caches, must give the same tallies and causes.
DROP TRIGGER counted ON attempts;
DROP FUNCTION count_added_attempts;

-- +goose StatementBegin
CREATE OR REPLACE FUNCTION cache_added_attempts() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    changed text[];
    any_failed boolean;
BEGIN
    WITH sums AS MATERIALIZED (
        SELECT a.account_id, a.endpoint_id, date_bin('1 minute', a.sent_at, 'epoch') AS minute, a.test,
               coalesce(a.status / 100, CASE WHEN a.failure_kind IN ('interrupted', 'proxy') THEN -1 ELSE 0 END) AS class, -- 0 is no response, and -1 our fault
               count(*) AS n, coalesce(sum(a.duration_ms), 0) AS ms, min(a.sent_at) AS first_at, max(a.sent_at) AS last_at,
               -- No timeout is under a second, so most successes need no policy looked up.
               count(*) FILTER (WHERE a.duration_ms > 500 AND a.status / 100 = 2 AND is_slow(a.delivery_id, a.duration_ms)) AS slow
        FROM added a GROUP BY 1, 2, 3, 4, 5
    ), tallied AS (
        INSERT INTO attempt_tallies AS t
        SELECT s.endpoint_id, s.minute, coalesce(sum(s.n::int) FILTER (WHERE s.class = 2), 0), sum(s.slow::int),
               coalesce(sum(s.n::int) FILTER (WHERE s.class NOT IN (0, 2)), 0), coalesce(sum(s.n::int) FILTER (WHERE s.class = 0), 0),
               coalesce(sum(s.ms) FILTER (WHERE s.class > 0), 0),
               bool_or(s.class = 2)::int::bigint << date_part('minute', s.minute AT TIME ZONE 'UTC')::int
        FROM sums s WHERE NOT s.test AND s.class >= 0 GROUP BY 1, 2
        ON CONFLICT (endpoint_id, starts_at) DO UPDATE SET
            successes = t.successes + excluded.successes, slow = t.slow + excluded.slow,
            error_statuses = t.error_statuses + excluded.error_statuses,
            no_responses = t.no_responses + excluded.no_responses, reply_ms = t.reply_ms + excluded.reply_ms,
            good_minutes = t.good_minutes | excluded.good_minutes
    ), counted AS (
        INSERT INTO count_log (account_id, first_at, last_at, attempts, successes)
        SELECT s.account_id, min(s.first_at), max(s.last_at), sum(s.n::int), sum(s.n::int) * (s.class = 2)::int
        FROM sums s WHERE NOT s.test AND s.account_id <> '_operator' AND s.class IN (2, -1) GROUP BY s.account_id, s.minute, s.class
    )
    SELECT array_agg(s.endpoint_id) FILTER (WHERE s.class <> 2
               OR (SELECT true FROM failing_endpoints f WHERE f.endpoint_id = s.endpoint_id)
               OR (SELECT true FROM incidents i WHERE i.endpoint_id = s.endpoint_id)),
           bool_or(s.class <> 2)
    INTO changed, any_failed FROM sums s;

    IF any_failed THEN
        WITH failed AS MATERIALIZED (
            SELECT a.*, d.event_type, d.created_at FROM added a
            CROSS JOIN LATERAL (SELECT event_type, created_at FROM deliveries WHERE id = a.delivery_id LIMIT 1) d
            WHERE a.status IS NULL OR a.status / 100 <> 2
        ), causes AS (
            INSERT INTO delivery_causes
            SELECT f.delivery_id, coalesce(f.failure_kind, f.status::text), f.account_id, f.endpoint_id, f.event_type, f.created_at FROM failed f
            ON CONFLICT DO NOTHING
        )
        INSERT INTO count_log (account_id, first_at, last_at, attempts, error_statuses, no_responses, endpoint_id, event_type)
        SELECT f.account_id, min(f.sent_at), max(f.sent_at), count(*), count(f.status), count(f.failure_kind), f.endpoint_id, lower(f.event_type)
        FROM failed f WHERE NOT f.test AND f.account_id <> '_operator' AND (f.failure_kind IN ('interrupted', 'proxy')) IS NOT TRUE
        GROUP BY f.account_id, date_bin('1 hour', f.sent_at, 'epoch'), f.status IS NULL, 7, 8;
    END IF;
    IF changed IS NOT NULL THEN
        PERFORM note_changed_health(ARRAY(SELECT DISTINCT unnest(changed)));
    END IF;
    RETURN NULL;
END
$$;
-- +goose StatementEnd

-- Whether an attempt took over half its timeout. As a function, it costs nothing until it is called.
-- +goose StatementBegin
CREATE FUNCTION is_slow(delivery text, duration_ms integer) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN duration_ms * 2 > (SELECT v.timeout_ms FROM retry_policy_versions v
                              WHERE v.id = (SELECT d.policy_version_id FROM deliveries d WHERE d.id = delivery COLLATE "C"));
END
$$;
-- +goose StatementEnd

-- Ids rise, so one probe shows that no event of a publish is withdrawn.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION drop_withdrawn_sends() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF (SELECT max(w.event_id) FROM withdrawals w) >= (SELECT min(a.event_id) FROM added a) THEN
        DELETE FROM owed_sends WHERE id = ANY(ARRAY(SELECT a.id FROM added a WHERE (SELECT true FROM withdrawals w WHERE w.event_id = a.event_id)));
    END IF;
    RETURN NULL;
END
$$;
-- +goose StatementEnd
