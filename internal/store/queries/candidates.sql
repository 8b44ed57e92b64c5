-- Each of these walks one index, newest first, for deliveries that may match a
-- filter. MatchDeliveries then decides.

-- name: ListDeliveryKeys :many
SELECT d.id, d.created_at FROM deliveries d
WHERE d.account_id = @account_id
  AND (d.created_at, d.id) < (@before_time::timestamptz, @before_id::text) AND d.created_at >= @since
  AND (@endpoint_id::text = '' OR d.endpoint_id = @endpoint_id)
  AND (@event_id::text = '' OR d.event_id = @event_id)
  AND (@event_type::text = '' OR lower(d.event_type) = lower(@event_type))
  AND (@state::text <> 'expired' OR d.created_at < (SELECT history_pruned_before FROM installation))
  -- Nothing was delivered before it was published, so an outage that goes on is not walked.
  AND (@state::text <> 'delivered' OR @endpoint_id::text = '' OR d.created_at <= greatest(
      (SELECT max(s.sent_at) FROM successes s WHERE s.endpoint_id = @endpoint_id),
      (SELECT max(t.created_at) FROM deliveries t WHERE t.endpoint_id = @endpoint_id AND t.test)))
ORDER BY d.created_at DESC, d.id DESC
LIMIT @row_limit;

-- name: ListUndeliveredKeys :many
SELECT u.delivery_id AS id, u.created_at FROM undelivered u
WHERE u.account_id = @account_id AND u.kind = @kind
  AND (u.created_at, u.delivery_id) < (@before_time::timestamptz, @before_id::text) AND u.created_at >= @since
  AND (@endpoint_id::text = '' OR u.endpoint_id = @endpoint_id)
  AND (@event_type::text = '' OR lower(u.event_type) = lower(@event_type))
  AND NOT (u.test AND @without_tests::boolean)
ORDER BY u.created_at DESC, u.delivery_id DESC
LIMIT @row_limit;

-- name: ListCauseKeys :many
SELECT c.delivery_id AS id, c.created_at FROM delivery_causes c
WHERE c.account_id = @account_id AND c.cause = @cause
  AND (c.created_at, c.delivery_id) < (@before_time::timestamptz, @before_id::text) AND c.created_at >= @since
  AND (@endpoint_id::text = '' OR c.endpoint_id = @endpoint_id)
ORDER BY c.created_at DESC, c.delivery_id DESC
LIMIT @row_limit;

-- name: ListOwedKeys :many
-- Held or pending deliveries, in no order: it serves only while they are few.
SELECT d.id, d.created_at FROM (
    SELECT o.delivery_id FROM endpoints e CROSS JOIN LATERAL (
        SELECT w.delivery_id, w.number FROM owed_sends w WHERE w.endpoint_id = e.id AND w.leased_until IS NULL
        UNION ALL
        SELECT l.delivery_id, l.number FROM owed_sends l WHERE l.endpoint_id = e.id AND l.leased_until IS NOT NULL
    ) o
    WHERE e.account_id = @account_id AND (@endpoint_id::text = '' OR e.id = @endpoint_id)
      AND (e.status = 'paused') = @held::boolean AND (o.number = 1 OR o.number > 1 AND @held::boolean)
    LIMIT @row_limit
) owed
CROSS JOIN LATERAL (SELECT id, created_at FROM deliveries WHERE id = owed.delivery_id LIMIT 1) d;
