-- What was in force at a time. Each endpoint is asked about from a time of its own.

-- name: ListEndpointRevisions :many
-- The revision in force at that time, the present one, and the latest of those between, oldest first.
SELECT r.* FROM endpoint_revisions r
WHERE r.id = ANY(ARRAY(
    SELECT found.id FROM (SELECT unnest(@endpoint_ids::text[]) AS id, unnest(@since::timestamptz[]) AS since) asked
    CROSS JOIN LATERAL (
        (SELECT f.id FROM endpoint_revisions f WHERE f.endpoint_id = asked.id AND f.ended_at > asked.since ORDER BY f.ended_at LIMIT 1)
        UNION ALL
        (SELECT l.id FROM endpoint_revisions l WHERE l.endpoint_id = asked.id AND l.ended_at > asked.since ORDER BY l.ended_at DESC LIMIT @row_limit)
        UNION ALL
        SELECT p.id FROM endpoint_revisions p WHERE p.endpoint_id = asked.id AND p.ended_at IS NULL
    ) found))
ORDER BY r.began_at, r.id;

-- name: ListHoldPeriods :many
-- Those on each endpoint's account, oldest first. _operator is never held.
SELECT asked.id::text AS endpoint_id, (h.hold_id IS NULL)::boolean AS suspension, h.event_types, h.began_at, h.ended_at
FROM (SELECT unnest(@endpoint_ids::text[]) AS id, unnest(@since::timestamptz[]) AS since) asked
CROSS JOIN LATERAL (SELECT account_id FROM endpoints WHERE id = asked.id AND account_id <> '_operator' LIMIT 1) e
JOIN hold_periods h ON h.id = ANY(ARRAY(
    SELECT p.id FROM hold_periods p WHERE p.account_id = e.account_id AND p.ended_at IS NULL
    UNION ALL
    SELECT p.id FROM hold_periods p WHERE p.account_id IS NULL AND p.ended_at IS NULL
    UNION ALL
    (SELECT p.id FROM hold_periods p WHERE p.account_id = e.account_id AND p.ended_at > asked.since ORDER BY p.ended_at DESC LIMIT @row_limit)
    UNION ALL
    (SELECT p.id FROM hold_periods p WHERE p.account_id IS NULL AND p.ended_at > asked.since ORDER BY p.ended_at DESC LIMIT @row_limit)))
ORDER BY h.began_at;

-- name: ListIncidentsOfEndpoints :many
SELECT m.endpoint_id, sqlc.embed(i) FROM incident_endpoints m JOIN fleet_incidents i ON i.id = m.incident_id
WHERE m.endpoint_id = ANY(@endpoint_ids::text[])
ORDER BY i.began_at DESC;

-- name: ListEndpointsSince :many
-- The account's endpoints, with those that were deleted since a time. Callback hosts and endpoints for alerts are left out.
SELECT id, created_at FROM endpoints
WHERE account_id = @account_id AND callback_host IS NULL AND NOT alerts AND (status <> 'deleted' OR updated_at >= @since)
ORDER BY id;

-- name: DeleteOldPeriods :one
-- Deletes a batch of what ended before a time, and counts it. A row stays while an event that it may explain does.
-- An edit is dated before it commits, so an attempt for a slightly later event may still name the revision before it.
WITH revisions AS (
    DELETE FROM endpoint_revisions WHERE id = ANY(ARRAY(
        SELECT r.id FROM endpoint_revisions r
        WHERE r.ended_at < @before::timestamptz
          AND NOT EXISTS (SELECT FROM events e WHERE e.account_id = r.account_id AND e.created_at < r.ended_at + interval '1 minute' OFFSET 0)
        ORDER BY r.ended_at LIMIT @row_limit::int))
    RETURNING 1
), oldest AS MATERIALIZED (
    -- This looks at every account. Behind a CASE, it is run only once a row is old enough.
    SELECT coalesce(min((SELECT min(e.created_at) FROM events e WHERE e.account_id = a.id)), 'infinity') AS event_at FROM accounts a
), holds AS (
    DELETE FROM hold_periods WHERE id = ANY(ARRAY(
        SELECT p.id FROM hold_periods p
        WHERE p.ended_at < @before::timestamptz AND CASE WHEN p.ended_at < @before::timestamptz THEN p.ended_at <= (SELECT event_at FROM oldest) END
        ORDER BY p.ended_at LIMIT @row_limit::int))
    RETURNING 1
), incidents AS (
    DELETE FROM fleet_incidents WHERE id = ANY(ARRAY(
        SELECT i.id FROM fleet_incidents i
        WHERE i.ended_at < @before::timestamptz AND CASE WHEN i.ended_at < @before::timestamptz THEN i.ended_at <= (SELECT event_at FROM oldest) END
        LIMIT 1))
    RETURNING 1
)
SELECT ((SELECT count(*) FROM revisions) + (SELECT count(*) FROM holds) + (SELECT count(*) FROM incidents))::bigint;
