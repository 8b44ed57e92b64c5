-- name: ListGoingStale :many
-- Deliveries past their deadline that still have a send waiting, or that the cache does not yet call stale.
(SELECT o.delivery_id, o.endpoint_id FROM owed_sends o WHERE o.stale_at <= now() AND o.lease_token IS NULL ORDER BY o.stale_at LIMIT @row_limit)
UNION
(SELECT u.delivery_id, u.endpoint_id FROM undelivered u
 WHERE u.stale_at <= now() AND NOT EXISTS (SELECT FROM owed_sends l WHERE l.delivery_id = u.delivery_id AND l.lease_token IS NOT NULL OFFSET 0)
 ORDER BY u.stale_at LIMIT @row_limit);

-- name: ListStaleSends :many
SELECT o.id FROM owed_sends o WHERE o.delivery_id = ANY(@delivery_ids::text[]) AND o.lease_token IS NULL AND (o.stale_at <= now()) IS TRUE;
