-- A service that refuses an event inside a 2xx has not taken it. No attempt is rewritten; three of the indexes are built again.

-- +goose Up
ALTER TABLE attempts ADD COLUMN refusal text,
    ADD CONSTRAINT refusal_is_a_code_in_a_2xx CHECK (refusal IS NULL OR (refusal ~ '^[a-z0-9_]{1,64}$' AND status / 100 = 2) IS TRUE) NOT VALID;
COMMENT ON COLUMN attempts.refusal IS 'The error code with which a format''s service refused the event inside a 2xx.';

CREATE FUNCTION succeeded(status integer, refusal text) RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN status BETWEEN 200 AND 299 AND refusal IS NULL;
COMMENT ON FUNCTION succeeded(integer, text) IS 'The one definition of success. It is null for no response. Postgres inlines it, so the predicates of attempts_succeeded and attempts_against_health must say the same.';

CREATE FUNCTION cause_of(status integer, failure_kind text, refusal text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN refusal IS NOT NULL THEN 'refused' ELSE coalesce(failure_kind, status::text) END;
COMMENT ON FUNCTION cause_of IS 'What deliveries are filtered by. It is attempt.Outcome.Cause in Go.';

DROP INDEX attempts_succeeded, attempts_against_health, attempts_by_recovery;
CREATE INDEX attempts_succeeded ON attempts (endpoint_id, sent_at) WHERE status BETWEEN 200 AND 299 AND refusal IS NULL AND NOT test;
CREATE INDEX attempts_against_health ON attempts (endpoint_id, sent_at)
    WHERE (status < 200 OR status > 299 OR refusal IS NOT NULL OR failure_kind NOT IN ('interrupted', 'proxy')) AND NOT test;
CREATE INDEX attempts_by_recovery ON attempts (recovery_id, sent_at) INCLUDE (status, refusal, next_attempt_at) WHERE recovery_id IS NOT NULL;

CREATE OR REPLACE VIEW failures AS
SELECT id, account_id, endpoint_id, delivery_id, attempt_url(url, revision_id, delivery_id)::text AS url, sent_at, duration_ms, status, failure_kind, refusal
FROM attempts WHERE (NOT succeeded(status, refusal) OR failure_kind NOT IN ('interrupted', 'proxy')) AND NOT test;

CREATE OR REPLACE VIEW successes AS
SELECT id, account_id, endpoint_id, delivery_id, sent_at, duration_ms, status, failure_kind FROM attempts WHERE succeeded(status, refusal) AND NOT test;

CREATE OR REPLACE VIEW delivery_states AS
SELECT d.id, d.account_id, d.event_id, d.endpoint_id, d.event_type, d.policy_version_id, d.created_at,
       d.test, d.requested_by,
       coalesce(d.callback_url, e.url) AS endpoint_url, e.description AS endpoint_description,
       e.status AS endpoint_status, e.callback_host,
       o.number AS next_number, o.due_at AS next_due_at, coalesce(o.state = 'blocked', false)::boolean AS next_blocked,
       o.leased_at AS next_leased_at,
       CASE
           WHEN h.delivered THEN 'delivered'
           WHEN (SELECT true FROM withdrawals w WHERE w.event_id = d.event_id) THEN 'withdrawn'
           WHEN o.id IS NOT NULL AND (e.status = 'paused' OR o.state = 'held') THEN 'held'
           WHEN o.id IS NOT NULL AND o.leased_at IS NULL AND EXISTS (SELECT FROM holds_on(d.account_id, d.event_id, d.event_type) OFFSET 0) THEN 'held'
           WHEN o.number = 1 THEN 'pending'
           WHEN o.number > 1 THEN 'retrying'
           WHEN h.attempts > 0 THEN 'failed'
           WHEN d.created_at < (SELECT history_pruned_before FROM installation) THEN 'expired'
           ELSE 'skipped'
       END::text AS state,
       (CASE WHEN o.state = 'ready' AND e.retry_after_until > greatest(now(), o.due_at) AND NOT d.test THEN e.retry_after_until END)::timestamptz AS retry_after_until
FROM deliveries d
JOIN endpoints e ON e.id = d.endpoint_id
CROSS JOIN LATERAL (
    SELECT count(*) AS attempts, coalesce(bool_or(succeeded(a.status, a.refusal)), false) AS delivered
    FROM attempts a WHERE a.delivery_id = d.id
) h
LEFT JOIN owed_sends o ON o.delivery_id = d.id AND o.trigger = 'automatic' AND NOT h.delivered
    AND (o.leased_at IS NOT NULL OR e.status IN ('active', 'paused'));

CREATE OR REPLACE VIEW recoverable AS
SELECT u.delivery_id, u.account_id, u.endpoint_id, u.event_type, u.created_at, u.kind
FROM undelivered u
WHERE NOT u.test
  AND (u.kind <> 'skipped' OR u.created_at >= (SELECT coalesce(history_pruned_before, '-infinity') FROM installation))
UNION ALL
SELECT d.id, d.account_id, d.endpoint_id, d.event_type, d.created_at, 'delivered'
FROM deliveries d
WHERE NOT d.test AND EXISTS (SELECT FROM attempts a WHERE a.delivery_id = d.id AND succeeded(a.status, a.refusal))
  AND NOT EXISTS (SELECT FROM withdrawals w WHERE w.event_id = d.event_id);

CREATE OR REPLACE VIEW recovery_tallies AS
SELECT r.id, r.action_id, r.ended_at, sent.delivered, sent.failed,
       CASE WHEN r.ending = 'finished' THEN r.total - sent.delivered - sent.failed ELSE r.passed END AS passed,
       r.ending IS NULL OR EXISTS (SELECT FROM owed_sends o WHERE o.recovery_id = r.id) AS open
FROM recoveries r CROSS JOIN LATERAL (
    SELECT count(*) FILTER (WHERE succeeded(a.status, a.refusal)) AS delivered,
           count(*) FILTER (WHERE succeeded(a.status, a.refusal) IS NOT TRUE AND a.next_attempt_at IS NULL) AS failed
    FROM attempts a WHERE a.recovery_id = r.id) sent;

CREATE OR REPLACE FUNCTION type_succeeded_since(endpoint text, wanted text, since timestamptz) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT EXISTS (
        SELECT FROM (SELECT d.id FROM deliveries d WHERE d.endpoint_id = endpoint COLLATE "C" AND lower(d.event_type) = wanted ORDER BY d.created_at DESC LIMIT 20) latest
        WHERE (SELECT bool_or(succeeded(a.status, a.refusal) AND a.sent_at > since) FROM attempts a WHERE a.delivery_id = latest.id))
$$;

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
        FROM sums s WHERE are_new AND NOT s.test AND s.account_id <> '_operator' AND s.result IN ('success', 'ours') GROUP BY s.account_id, s.minute, s.result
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
        GROUP BY f.account_id, date_bin('1 hour', f.sent_at, 'epoch'), f.status IS NULL, 7, 8;
    END IF;
    IF are_new AND changed IS NOT NULL THEN
        PERFORM note_changed_health(ARRAY(SELECT DISTINCT unnest(changed)));
    END IF;
END
$$;
-- +goose StatementEnd

DROP FUNCTION succeeded(integer);
