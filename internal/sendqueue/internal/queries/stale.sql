-- name: ListGoingStale :many
-- Deliveries past their deadline that still have a send waiting, or that the cache does not yet call stale.
(SELECT o.delivery_id, o.endpoint_id FROM owed_sends o WHERE o.stale_at <= now() AND o.lease_token IS NULL ORDER BY o.stale_at LIMIT @row_limit)
UNION
(SELECT u.delivery_id, u.endpoint_id FROM undelivered u
 WHERE u.stale_at <= now() AND NOT EXISTS (SELECT FROM owed_sends l WHERE l.delivery_id = u.delivery_id AND l.lease_token IS NOT NULL OFFSET 0)
 ORDER BY u.stale_at LIMIT @row_limit);

-- name: ListStaleSends :many
SELECT o.id FROM owed_sends o WHERE o.delivery_id = ANY(@delivery_ids::text[]) AND o.lease_token IS NULL AND (o.stale_at <= now()) IS TRUE;

-- name: NoteStaleCauses :exec
UPDATE deliveries d SET stale_behind = waited.cause FROM (
    SELECT o.delivery_id, CASE WHEN starts_with(coalesce(o.held_by, h.held_by), 'downgrade ') THEN 'downgrade'
                               WHEN o.state::text = 'blocked' AND h.number > 1 THEN 'failure'
                               WHEN o.state::text = 'blocked' THEN 'queue' END AS cause
    FROM owed_sends o JOIN endpoints e ON e.id = o.endpoint_id
    LEFT JOIN LATERAL (
        SELECT f.held_by, f.number FROM owed_sends f WHERE o.state::text = 'blocked'
          AND f.id = (SELECT head FROM head_of_queue(e.id, CASE WHEN e.by_key THEN o.ordering_key ELSE '' END) AS head) LIMIT 1) h ON true
    WHERE o.id = ANY(@ids::bigint[]) OFFSET 0
) waited
WHERE d.id = ANY(ARRAY[waited.delivery_id]) AND waited.cause IS NOT NULL;
