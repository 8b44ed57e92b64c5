-- These look across accounts.

-- name: FoldCounts :one
SELECT fold_counts(@row_limit::int)::bigint;

-- name: PruneFleetCounts :exec
WITH hours AS (DELETE FROM fleet_hours WHERE hour < now() - interval '4 days'),
failed AS (DELETE FROM fleet_failures WHERE day < now() - interval '4 days'),
types AS (DELETE FROM published_types WHERE day < now() - interval '8 days'),
rejected AS (DELETE FROM rejected_publishes WHERE day < now() - interval '8 days')
DELETE FROM recent_failures WHERE last_at < now() - interval '1 day';

-- name: ListUsage :many
-- Adds what has not been folded yet. An empty account_id is every account.
SELECT counts.account_id::text AS account_id, counts.day::timestamptz AS day, sum(counts.events)::bigint AS events,
       sum(counts.attempts)::bigint AS attempts, sum(counts.payload_bytes)::bigint AS payload_bytes
FROM (
    (SELECT u.account_id, u.day, u.events, u.attempts, u.payload_bytes FROM usage_days u
     WHERE (@account_id::text = '' OR u.account_id = @account_id) AND u.day >= @since::timestamptz
       AND (u.day, u.account_id) < (@before_time::timestamptz, @before_id::text)
     ORDER BY u.day DESC, u.account_id DESC LIMIT @row_limit)
    UNION ALL
    SELECT l.account_id, date_bin('1 day', l.first_at, 'epoch'), l.events, l.attempts, l.payload_bytes FROM count_log l
    WHERE (@account_id::text = '' OR l.account_id = @account_id) AND l.first_at >= @since::timestamptz
      AND (date_bin('1 day', l.first_at, 'epoch'), l.account_id) < (@before_time::timestamptz, @before_id::text)
) counts
GROUP BY counts.account_id, counts.day
ORDER BY counts.day DESC, counts.account_id DESC
LIMIT @row_limit;

-- name: ListFleetHours :many
SELECT * FROM fleet_hours WHERE hour >= @since;

-- name: ListFleetAccounts :many
-- The accounts with the most events, and those with the most failures.
WITH sums AS MATERIALIZED (
    SELECT u.account_id, sum(u.events::float8) AS events, sum(u.attempts::float8) AS attempts, sum(u.failures::float8) AS failures
    FROM usage_days u WHERE u.day >= @since GROUP BY 1
)
SELECT top.worst::boolean AS worst, a.id, a.name, top.events::bigint AS events, top.attempts::bigint AS attempts, top.failures::bigint AS failures
FROM ((SELECT false AS worst, b.events AS rank, b.* FROM sums b WHERE b.events > 0 ORDER BY b.events DESC LIMIT @row_limit)
      UNION ALL
      (SELECT true, w.failures, w.* FROM sums w WHERE w.failures > 0 ORDER BY w.failures DESC LIMIT @row_limit)) top
JOIN accounts a ON a.id = top.account_id
ORDER BY top.rank DESC, a.id;

-- name: ListFleetFailures :many
SELECT f.name, sum(f.error_statuses::float8)::bigint AS error_statuses, sum(f.no_responses::float8)::bigint AS no_responses
FROM fleet_failures f WHERE f.day >= @since AND f.kind = @kind
GROUP BY f.name ORDER BY sum(f.error_statuses::float8) + sum(f.no_responses::float8) DESC, f.name LIMIT @row_limit;

-- name: ListFleetCandidates :many
-- Ids rise with time, so each source's key gives the newest first. MatchFleetDeliveries decides which match.
SELECT found.id::text FROM (
    (SELECT u.delivery_id AS id FROM undelivered u WHERE @source::text = 'undelivered' AND u.delivery_id < @before_id::text ORDER BY 1 DESC LIMIT @row_limit)
    UNION ALL
    (SELECT o.delivery_id FROM owed_sends o WHERE @source::text = 'queue' AND o.delivery_id < @before_id::text AND o.trigger = 'automatic' ORDER BY 1 DESC LIMIT @row_limit)
    UNION ALL
    (SELECT d.id FROM deliveries d WHERE @source::text = 'all' AND d.id < @before_id::text ORDER BY 1 DESC LIMIT @row_limit)
) found ORDER BY found.id DESC;

-- name: MatchFleetDeliveries :many
SELECT d.id, d.account_id, d.event_type, d.endpoint_url, d.state, d.created_at FROM delivery_states d
WHERE d.id = ANY(@ids::text[]) AND (@state::text = '' OR d.state = @state)
  AND is_of_type(d.event_type, @event_type::text)
  AND (@host::text = '' OR strpos(lower(d.endpoint_url), @host) > 0 AND url_host(d.endpoint_url) = @host)
ORDER BY d.id DESC LIMIT @row_limit;

-- name: ListFleetIncidents :many
SELECT * FROM fleet_incidents WHERE ended_at IS NULL OR ended_at > now() - interval '30 days' ORDER BY began_at DESC;

-- name: HasOwnIncident :one
SELECT EXISTS (SELECT FROM fleet_incidents WHERE ended_at IS NULL AND symptom <> 'host');

-- name: TryIncidentLock :one
-- One process judges at a time. The number is arbitrary.
SELECT pg_try_advisory_xact_lock(7265748);

-- name: ListFailureSpells :many
-- The spells of active endpoints that were healthy before. One of a type is also mended when nothing of that type is left to send.
-- The host is the one that failed, which may not be the endpoint's any more.
SELECT e.account_id, url_host(coalesce((
           SELECT r.url FROM endpoint_revisions r WHERE r.endpoint_id = e.id AND r.ended_at > f.last_at AND r.began_at <= f.last_at ORDER BY r.ended_at LIMIT 1
       ), e.url))::text AS host, f.event_type, f.first_at, f.last_at,
       (CASE WHEN f.event_type = '' THEN EXISTS (SELECT FROM successes s WHERE s.endpoint_id = e.id AND s.sent_at > f.last_at OFFSET 0)
        ELSE NOT EXISTS (SELECT FROM undelivered u WHERE u.account_id = e.account_id AND u.kind IN ('retrying', 'failed')
                           AND lower(u.event_type) = f.event_type AND u.endpoint_id = e.id OFFSET 0)
             OR type_succeeded_since(e.id, f.event_type, f.last_at) END)::boolean AS mended
FROM recent_failures f CROSS JOIN LATERAL (SELECT id, account_id, url, status FROM endpoints WHERE id = f.endpoint_id LIMIT 1) e
WHERE f.was_healthy AND f.first_at >= @since AND e.status = 'active';

-- name: CountWorkingAccounts :one
-- The accounts, apart from the given ones, with a success since a time. The type and the host may be empty.
SELECT count(DISTINCT e.account_id) FROM endpoints e
WHERE e.id = ANY(ARRAY(
    SELECT m.endpoint_id FROM attempt_tallies m
    WHERE m.starts_at <> date_bin('1 hour', m.starts_at, 'epoch') AND m.starts_at > sqlc.arg(since)::timestamptz - interval '1 minute' AND m.successes > 0
    UNION
    SELECT h.endpoint_id FROM attempt_tallies h
    WHERE h.starts_at = date_bin('1 hour', h.starts_at, 'epoch') AND h.starts_at > sqlc.arg(since)::timestamptz - interval '1 minute' AND h.successes > 0))
  AND e.account_id <> ALL(@failing::text[]) AND e.account_id <> '_operator' AND (@host::text = '' OR url_host(e.url) = @host)
  AND CASE WHEN @event_type::text = '' THEN EXISTS (SELECT FROM successes s WHERE s.endpoint_id = e.id AND s.sent_at > @since::timestamptz OFFSET 0)
      ELSE type_succeeded_since(e.id, @event_type::text, @since::timestamptz) END;

-- name: OpenFleetIncident :exec
INSERT INTO fleet_incidents (symptom, name, accounts, began_at) VALUES (@symptom, @name, @accounts, @began_at);

-- name: AddIncidentEndpoints :exec
-- Notes whom each open incident covers. An endpoint that was failing already is not among them.
INSERT INTO incident_endpoints (endpoint_id, incident_id)
SELECT DISTINCT e.id, i.id FROM fleet_incidents i
JOIN recent_failures f ON f.first_at >= i.began_at
CROSS JOIN LATERAL (SELECT id, url FROM endpoints WHERE id = f.endpoint_id LIMIT 1) e
WHERE i.ended_at IS NULL AND CASE i.symptom WHEN 'host' THEN url_host(e.url) ELSE f.event_type END = i.name
  AND (f.was_healthy OR NOT EXISTS (SELECT FROM failures b WHERE b.endpoint_id = f.endpoint_id AND b.sent_at < f.first_at OFFSET 0))
ON CONFLICT DO NOTHING;

-- name: UpdateFleetIncident :exec
UPDATE fleet_incidents SET accounts = @accounts, ended_at = sqlc.narg(ended_at) WHERE id = @id;

-- name: ForgetTypeSpells :exec
DELETE FROM recent_failures WHERE event_type = @event_type;

-- name: NoteSwitchedOff :exec
INSERT INTO switched_off_endpoints (account_id, endpoint_id, url, status, actor) VALUES (@account_id, @endpoint_id, @url, @status, @actor);

-- name: TakeSwitchedOff :many
WITH taken AS (
    DELETE FROM switched_off_endpoints WHERE id = ANY(ARRAY(SELECT s.id FROM switched_off_endpoints s ORDER BY s.id LIMIT 500 FOR UPDATE SKIP LOCKED))
    RETURNING *
)
SELECT * FROM taken ORDER BY id;
