-- name: ResolveEndpoint :one
SELECT * FROM endpoints
WHERE account_id = @account_id AND status <> 'deleted' AND callback_host IS NULL
  AND (id = @name::text OR external_id = @name::text OR idempotency_key = @import_key::text)
ORDER BY id = @name::text DESC, external_id IS NOT DISTINCT FROM @name::text DESC LIMIT 1;

-- name: ListEndpointsByID :many
SELECT * FROM endpoints WHERE account_id = @account_id AND id = ANY(@ids::text[]);

-- name: ResolveEvent :one
-- Finds an event by its id, or the newest by its webhook id or eventId; or else by its idempotency key.
SELECT e.id, e.type, e.webhook_id, e.svix_event_id, e.channels, e.created_at, payload_size(e)::bigint AS size FROM events e
WHERE e.account_id = @account_id
  AND (e.id = sqlc.narg(name)::text OR e.webhook_id = sqlc.narg(name)::text OR e.svix_event_id = sqlc.narg(name)::text
       OR e.idempotency_key = sqlc.narg(idempotency_key)::text)
ORDER BY e.id = sqlc.narg(name)::text DESC, e.created_at DESC LIMIT 1;

-- name: ListKeptPayloads :many
SELECT e.id, e.payload, e.payload_sealed, EXISTS (SELECT FROM withdrawals w WHERE w.event_id = e.id AND w.erased_at IS NOT NULL) AS erased
FROM events e WHERE e.account_id = @account_id AND e.id = ANY(@event_ids::text[]);

-- name: GetAttempt :one
SELECT sqlc.embed(a), attempt_url(a.url, a.revision_id, a.delivery_id)::text AS url FROM attempts a
WHERE a.account_id = @account_id AND a.event_id = @event_id AND a.id = @id;

-- name: EraseReply :execrows
-- EraseReplies for one attempt.
UPDATE attempts SET response_prefix = NULL, location = NULL,
    error = CASE WHEN failure_kind IN ('transform', 'invalid_response') THEN '[erased]' ELSE error END
WHERE account_id = @account_id AND id = @id
  AND (response_prefix IS NOT NULL OR location IS NOT NULL OR failure_kind IN ('transform', 'invalid_response') AND error <> '[erased]');

-- name: CountEndpointStates :many
-- Counts an endpoint's deliveries as "all", and those that are not delivered by their states, so
-- that a long history of successes costs one index scan. Expired history is left out.
WITH period AS NOT MATERIALIZED (
    SELECT greatest(@since::timestamptz, (SELECT history_pruned_before FROM installation)) AS since
)
SELECT 'all'::text AS state, count(*) AS deliveries FROM deliveries d
WHERE d.endpoint_id = @endpoint_id AND d.created_at >= (SELECT since FROM period) AND d.created_at < @until::timestamptz
UNION ALL
SELECT u.kind, count(*) FROM undelivered u
WHERE u.endpoint_id = @endpoint_id AND u.created_at >= (SELECT since FROM period) AND u.created_at < @until::timestamptz
GROUP BY u.kind
UNION ALL
SELECT s.state, count(*) FROM delivery_states s
WHERE s.id = ANY(ARRAY(
        SELECT w.delivery_id FROM owed_sends w WHERE w.endpoint_id = @endpoint_id AND w.number = 1 AND w.leased_until IS NULL
        UNION ALL
        SELECT l.delivery_id FROM owed_sends l WHERE l.endpoint_id = @endpoint_id AND l.number = 1 AND l.leased_until IS NOT NULL
        UNION ALL
        SELECT k.id FROM withdrawals x JOIN deliveries k ON k.event_id = x.event_id AND k.endpoint_id = @endpoint_id
        WHERE x.account_id = @account_id AND x.published_at >= @since::timestamptz AND x.published_at < @until::timestamptz))
  AND s.created_at >= (SELECT since FROM period) AND s.created_at < @until::timestamptz AND s.state IN ('pending', 'held', 'withdrawn')
GROUP BY s.state;

