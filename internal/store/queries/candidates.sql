-- Each List query here scans one index, newest first, for deliveries that may
-- match a filter. MatchDeliveries then decides which do.

-- name: GetStateHorizon :one
-- No delivery created at or after this time is in the state, so a newest-first scan
-- can start here. For delivered that is the endpoint's last success or test.
SELECT (CASE @state::text
    WHEN 'expired' THEN (SELECT coalesce(history_pruned_before, 'epoch') FROM installation)
    WHEN 'delivered' THEN interval '1 microsecond' + greatest('epoch',
        (SELECT max(s.sent_at) FROM successes s WHERE s.endpoint_id = @endpoint_id),
        (SELECT max(t.created_at) FROM deliveries t WHERE t.endpoint_id = @endpoint_id AND t.test))
END)::timestamptz;

-- name: ListDeliveryKeys :many
-- Here and below, Postgres drops the join unless a state is asked for.
SELECT d.id, d.created_at FROM deliveries d LEFT JOIN undelivered u ON u.delivery_id = d.id
WHERE d.account_id = @account_id
  AND (d.created_at, d.id) < (@before_time::timestamptz, @before_id::text) AND d.created_at >= @since
  AND (@endpoint_id::text = '' OR d.endpoint_id = @endpoint_id)
  AND (@event_id::text = '' OR d.event_id = @event_id)
  AND is_of_type(d.event_type, @event_type::text)
  AND (@state::text <> 'delivered' OR u.delivery_id IS NULL)
ORDER BY d.created_at DESC, d.id DESC
LIMIT @row_limit;

-- name: ListTypeKeys :many
-- Merges one index scan per endpoint and type, so that the same index serves with and without an endpoint filter.
SELECT newest.id, newest.created_at FROM endpoints e CROSS JOIN (SELECT unnest(@types::text[]) AS name) t CROSS JOIN LATERAL (
    SELECT d.id, d.created_at FROM deliveries d LEFT JOIN undelivered u ON u.delivery_id = d.id
    WHERE d.endpoint_id = e.id AND lower(d.event_type) = lower(t.name)
      AND (d.created_at, d.id) < (@before_time::timestamptz, @before_id::text) AND d.created_at >= @since
      AND (@state::text <> 'delivered' OR u.delivery_id IS NULL)
    ORDER BY d.created_at DESC, d.id DESC
    LIMIT @row_limit
) newest
WHERE e.account_id = @account_id AND (@endpoint_id::text = '' OR e.id = @endpoint_id) AND (@integration_id::text = '' OR e.integration_id = @integration_id)
ORDER BY newest.created_at DESC, newest.id DESC
LIMIT @row_limit;

-- name: CountTypeKeys :one
-- ListTypeKeys without its merge, which reads row_limit rows of every endpoint.
SELECT count(*) FROM (
    SELECT FROM endpoints e CROSS JOIN (SELECT unnest(@types::text[]) AS name) t CROSS JOIN LATERAL (
        SELECT FROM deliveries d
        WHERE d.endpoint_id = e.id AND lower(d.event_type) = lower(t.name) AND d.created_at < @before_time::timestamptz AND d.created_at >= @since
        ORDER BY d.created_at DESC LIMIT @row_limit) newest
    WHERE e.account_id = @account_id AND (@endpoint_id::text = '' OR e.id = @endpoint_id)
    LIMIT @row_limit
) some_deliveries;

-- name: CountDelivered :one
-- The first test of delivery_states, without the rest of that view.
SELECT count(*) FROM (SELECT unnest(@ids::text[]) AS id) asked
WHERE EXISTS (SELECT FROM attempts a WHERE a.delivery_id = asked.id AND a.account_id = @account_id AND succeeded(a.status, a.refusal) OFFSET 0);

-- name: ListUndeliveredKeys :many
SELECT u.delivery_id AS id, u.created_at FROM undelivered u
WHERE u.account_id = @account_id AND u.kind = @kind
  AND (u.created_at, u.delivery_id) < (@before_time::timestamptz, @before_id::text) AND u.created_at >= @since
  AND (@endpoint_id::text = '' OR u.endpoint_id = @endpoint_id)
  AND (@integration_id::text = '' OR u.endpoint_id IN (SELECT own.id FROM endpoints own WHERE own.integration_id = @integration_id))
  AND is_of_type(u.event_type, @event_type::text)
  AND NOT (u.test AND @without_tests::boolean)
ORDER BY u.created_at DESC, u.delivery_id DESC
LIMIT @row_limit;

-- name: ListCauseKeys :many
SELECT c.delivery_id AS id, c.created_at FROM delivery_causes c LEFT JOIN undelivered u ON u.delivery_id = c.delivery_id
WHERE c.account_id = @account_id AND c.cause = @cause
  AND (c.created_at, c.delivery_id) < (@before_time::timestamptz, @before_id::text) AND c.created_at >= @since
  AND (@endpoint_id::text = '' OR c.endpoint_id = @endpoint_id)
  AND (@integration_id::text = '' OR c.endpoint_id IN (SELECT own.id FROM endpoints own WHERE own.integration_id = @integration_id))
  AND is_of_type(c.event_type, @event_type::text)
  AND (@state::text <> 'delivered' OR u.delivery_id IS NULL)
  AND (@state::text NOT IN ('retrying', 'failed', 'skipped', 'stale') OR u.kind = @state)
ORDER BY c.created_at DESC, c.delivery_id DESC
LIMIT @row_limit;

-- name: ListOwedKeys :many
-- Held or pending deliveries, unordered. The caller sorts them, and uses another query if there are many.
SELECT d.id, d.created_at FROM (
    SELECT o.delivery_id FROM endpoints e CROSS JOIN LATERAL (
        SELECT w.delivery_id, w.number, w.held_by FROM owed_sends w WHERE w.endpoint_id = e.id AND w.leased_until IS NULL
        UNION ALL
        SELECT l.delivery_id, l.number, l.held_by FROM owed_sends l WHERE l.endpoint_id = e.id AND l.leased_until IS NOT NULL
    ) o
    WHERE e.account_id = @account_id AND (@endpoint_id::text = '' OR e.id = @endpoint_id) AND (@integration_id::text = '' OR e.integration_id = @integration_id)
      AND CASE WHEN @held::boolean
          THEN o.number > 0 AND (e.status = 'paused' OR o.held_by IS NOT NULL OR EXISTS (SELECT FROM holds_in_force f WHERE f.account_id IN ('', @account_id)))
          ELSE o.number = 1 AND e.status <> 'paused' AND o.held_by IS NULL END
    LIMIT @row_limit
) owed
CROSS JOIN LATERAL (SELECT id, created_at FROM deliveries WHERE id = owed.delivery_id LIMIT 1) d;
