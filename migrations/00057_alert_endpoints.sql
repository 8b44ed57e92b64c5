-- An endpoint can get its account's alerts. Those are stored as events, and are left out of usage and of the fleet's counts.

-- +goose Up
ALTER TABLE endpoints ADD COLUMN alerts boolean NOT NULL DEFAULT false;
COMMENT ON COLUMN endpoints.alerts IS 'It gets the account''s alerts, and no events. That never changes, so it holds for all of its deliveries.';
CREATE INDEX endpoints_for_alerts ON endpoints (id) WHERE alerts;

ALTER TABLE events ADD COLUMN alert boolean NOT NULL DEFAULT false;
COMMENT ON COLUMN events.alert IS 'An alert to its account, or a test of one. It goes to endpoints with alerts alone.';

-- +goose StatementBegin
CREATE OR REPLACE FUNCTION count_added_events() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO count_log (account_id, first_at, last_at, events, payload_bytes, event_type)
    SELECT account_id, min(created_at), max(created_at), count(*), sum(coalesce(payload_bytes, octet_length(payload))), type COLLATE "C"
    FROM added WHERE NOT test AND NOT alert AND account_id <> '_operator'
    GROUP BY account_id, date_bin('1 hour', created_at, 'epoch'), type COLLATE "C";
    RETURN NULL;
END
$$;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE OR REPLACE FUNCTION cache_attempts(added attempts[], are_new boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    changed text[];
    any_failed boolean;
BEGIN
    -- One statement does all that a group of successes needs.
    WITH sums AS MATERIALIZED (
        SELECT a.account_id, a.endpoint_id, date_bin('1 minute', a.sent_at, 'epoch') AS minute, a.test,
               CASE WHEN succeeded(a.status, a.refusal) THEN 'success' WHEN a.status IS NOT NULL THEN 'error'
                    WHEN a.failure_kind IN ('interrupted', 'proxy') THEN 'ours' ELSE 'silence' END COLLATE "C" AS result,
               count(*)::int AS n, coalesce(sum(a.duration_ms) FILTER (WHERE a.status IS NOT NULL), 0) AS reply_ms,
               min(a.sent_at) AS first_at, max(a.sent_at) AS last_at,
               -- No timeout is under a second, so most successes need no policy looked up.
               count(*) FILTER (WHERE a.duration_ms > 500 AND succeeded(a.status, a.refusal) AND is_slow(a.delivery_id, a.duration_ms))::int AS slow
        FROM unnest(added) a GROUP BY 1, 2, 3, 4, 5
    ), tallied AS (
        INSERT INTO attempt_tallies AS t
        SELECT s.endpoint_id, s.minute, coalesce(sum(s.n) FILTER (WHERE s.result = 'success'), 0), sum(s.slow),
               coalesce(sum(s.n) FILTER (WHERE s.result = 'error'), 0), coalesce(sum(s.n) FILTER (WHERE s.result = 'silence'), 0), sum(s.reply_ms),
               bool_or(s.result = 'success')::int::bigint << date_part('minute', s.minute AT TIME ZONE 'UTC')::int
        FROM sums s WHERE NOT s.test AND s.result <> 'ours' GROUP BY 1, 2
        ON CONFLICT (endpoint_id, starts_at) DO UPDATE SET
            successes = t.successes + excluded.successes, slow = t.slow + excluded.slow,
            error_statuses = t.error_statuses + excluded.error_statuses,
            no_responses = t.no_responses + excluded.no_responses, reply_ms = t.reply_ms + excluded.reply_ms,
            good_minutes = t.good_minutes | excluded.good_minutes
    ), counted AS (
        INSERT INTO count_log (account_id, first_at, last_at, attempts, successes)
        SELECT s.account_id, min(s.first_at), max(s.last_at), sum(s.n), sum(s.n) * (s.result = 'success')::int
        FROM sums s WHERE are_new AND NOT s.test AND s.account_id <> '_operator' AND s.result IN ('success', 'ours')
          AND NOT EXISTS (SELECT FROM endpoints e WHERE e.id = s.endpoint_id AND e.alerts OFFSET 0)
        GROUP BY s.account_id, s.minute, s.result
    )
    SELECT array_agg(s.endpoint_id) FILTER (WHERE s.result <> 'success'
               OR (SELECT true FROM failing_endpoints f WHERE f.endpoint_id = s.endpoint_id)
               OR (SELECT true FROM alert_states told WHERE told.endpoint_id = s.endpoint_id)),
           bool_or(s.result <> 'success')
    INTO changed, any_failed FROM sums s;

    IF any_failed THEN
        WITH failed AS MATERIALIZED (
            SELECT a.*, d.event_type, d.created_at FROM unnest(added) a
            CROSS JOIN LATERAL (SELECT event_type, created_at FROM deliveries WHERE id = a.delivery_id LIMIT 1) d
            WHERE succeeded(a.status, a.refusal) IS NOT TRUE
        ), causes AS (
            INSERT INTO delivery_causes
            SELECT f.delivery_id, cause_of(f.status, f.failure_kind, f.refusal), f.account_id, f.endpoint_id, f.event_type, f.created_at FROM failed f
            ON CONFLICT DO NOTHING
        )
        INSERT INTO count_log (account_id, first_at, last_at, attempts, error_statuses, no_responses, endpoint_id, event_type)
        SELECT f.account_id, min(f.sent_at), max(f.sent_at), count(*), count(f.status), count(f.failure_kind), f.endpoint_id, lower(f.event_type)
        FROM failed f WHERE are_new AND NOT f.test AND f.account_id <> '_operator' AND (f.failure_kind IN ('interrupted', 'proxy')) IS NOT TRUE
          AND NOT EXISTS (SELECT FROM endpoints e WHERE e.id = f.endpoint_id AND e.alerts OFFSET 0)
        GROUP BY f.account_id, date_bin('1 hour', f.sent_at, 'epoch'), f.status IS NULL, 7, 8;
    END IF;
    IF are_new AND changed IS NOT NULL THEN
        PERFORM note_changed_health(ARRAY(SELECT DISTINCT unnest(changed)));
    END IF;
END
$$;
-- +goose StatementEnd

CREATE OR REPLACE VIEW version_users AS
SELECT e.account_id, 'endpoint'::text AS way, e.id AS endpoint_id, coalesce(e.version, '') AS pinned, e.event_types
FROM endpoints e WHERE e.status <> 'deleted' AND e.callback_host IS NULL AND NOT e.alerts AND e.account_id <> '_operator'
UNION ALL
SELECT a.id, 'callbacks', '', coalesce(a.version, ''), '{}' FROM accounts a
WHERE EXISTS (SELECT FROM endpoints h WHERE h.account_id = a.id AND h.callback_host IS NOT NULL)
UNION ALL
SELECT p.account_id, 'feed', '', p.polled_version, '{}' FROM feed_polls p
WHERE p.polled_at > now() - interval '35 days' AND p.account_id <> '_operator'
  AND NOT EXISTS (SELECT FROM feed_polls later WHERE later.account_id = p.account_id AND later.polled_at > p.polled_at + interval '1 day')
  AND NOT EXISTS (SELECT FROM event_versions v WHERE v.version > p.polled_version AND v.sunset_at <= now());
