-- name: ListDeliveriesInAction :many
-- Adds to an action those of the offered deliveries that may be sent, behind the ones that it has, and counts them all
-- by their standing. A member's known_success_at is null unless its asker saw it as delivered, and so wants a copy.
WITH offered AS (
    -- By id.
    SELECT s.id, s.account_id, s.endpoint_id, s.event_id, s.event_type, s.created_at, s.stale_at, s.state,
           CASE WHEN s.state = 'delivered' AND (s.id = ANY(@seen_undelivered::text[])) IS NOT TRUE THEN 'infinity'::timestamptz END AS known_success_at
    FROM (SELECT DISTINCT unnest(@ids::text[]) AS id) asked
    CROSS JOIN LATERAL (SELECT * FROM delivery_states WHERE id = asked.id LIMIT 1) s
    WHERE s.account_id = @account_id::text
    UNION ALL
    -- What an earlier action, or one of its recoveries, left without a result.
    SELECT s.id, s.account_id, s.endpoint_id, s.event_id, s.event_type, s.created_at, s.stale_at, s.state, m.known_success_at
    FROM recoveries r JOIN action_members m ON m.action_id = r.action_id AND m.endpoint_id = r.endpoint_id
    CROSS JOIN LATERAL (SELECT * FROM delivery_states WHERE id = m.member_id LIMIT 1) s
    WHERE @rest_of::text <> '' AND @rest_of::text IN (r.action_id, r.id) AND r.ending <> 'finished'
      AND NOT EXISTS (SELECT FROM actions n WHERE n.rest_of = r.id)
      AND NOT EXISTS (SELECT FROM attempts a WHERE a.delivery_id = s.id AND a.recovery_id = r.id AND a.next_attempt_at IS NULL OFFSET 0)
    UNION ALL
    -- By when the events were published or, with include_earlier, by when an attempt failed.
    SELECT d.id, d.account_id, d.endpoint_id, d.event_id, d.event_type, d.created_at, d.stale_at, r.kind, CASE WHEN r.kind = 'delivered' THEN 'infinity'::timestamptz END
    FROM recoverable r JOIN deliveries d ON d.id = r.delivery_id
    WHERE sqlc.narg(since)::timestamptz IS NOT NULL AND r.created_at < @until AND (r.kind <> 'delivered' OR @include_delivered::boolean)
      AND (r.created_at >= sqlc.narg(since)::timestamptz OR @include_earlier::boolean AND r.kind <> 'delivered' AND EXISTS (
          SELECT FROM attempts a WHERE a.delivery_id = r.delivery_id AND a.sent_at >= sqlc.narg(since)::timestamptz AND a.sent_at < @until))
      AND (@endpoint_id::text = '' AND r.account_id <> '_operator' AND r.endpoint_id NOT IN (SELECT n.id FROM endpoints n WHERE n.alerts)
           OR r.endpoint_id = @endpoint_id::text AND r.account_id = @account_id::text)
      AND (coalesce(cardinality(@accounts::text[]), 0) = 0 OR r.account_id = ANY(@accounts::text[]))
      AND (coalesce(cardinality(@patterns::text[]), 0) = 0 OR r.event_type ILIKE ANY(@patterns::text[]))
    UNION ALL
    SELECT s.id, s.account_id, s.endpoint_id, s.event_id, s.event_type, s.created_at, s.stale_at, s.state, NULL FROM delivery_states s
    WHERE @include_expired::boolean AND s.endpoint_id = @endpoint_id::text AND s.account_id = @account_id::text AND s.state = 'expired' AND NOT s.test
      AND s.created_at >= sqlc.narg(since)::timestamptz AND s.created_at < least(@until, (SELECT history_pruned_before FROM installation))
      AND (coalesce(cardinality(@patterns::text[]), 0) = 0 OR s.event_type ILIKE ANY(@patterns::text[]))
    UNION ALL
    -- Only to be counted as left out.
    SELECT d.id, d.account_id, d.endpoint_id, d.event_id, d.event_type, d.created_at, d.stale_at, u.kind, NULL FROM undelivered u JOIN deliveries d ON d.id = u.delivery_id
    WHERE u.endpoint_id = @endpoint_id::text AND u.account_id = @account_id::text AND u.kind = 'stale' AND u.created_at >= sqlc.narg(since)::timestamptz AND u.created_at < @until
      AND (coalesce(cardinality(@patterns::text[]), 0) = 0 OR u.event_type ILIKE ANY(@patterns::text[]))
    UNION ALL
    -- Events that are to get a delivery, under the id beside them.
    SELECT unsent.id, e.account_id, @endpoint_id::text, e.id, e.type, e.created_at, e.stale_at, 'filter_failed', NULL
    FROM (SELECT unnest(@new_ids::text[]) AS id, unnest(@event_ids::text[]) AS event_id) unsent
    JOIN events e ON e.id = unsent.event_id AND e.account_id = @account_id::text
), judged AS MATERIALIZED (
    SELECT o.id, o.account_id, o.endpoint_id, o.event_id, o.event_type, o.created_at, o.state, held.hold_id,
           least(o.known_success_at, last.success_at) AS known_success_at,
           CASE WHEN o.state = 'withdrawn' OR starts_with(held.hold_id, 'blk_')
                  OR o.state = 'delivered' AND EXISTS (SELECT FROM withdrawals w WHERE w.event_id = o.event_id) THEN 'withdrawn'
                WHEN o.stale_at <= now() THEN 'stale'
                WHEN last.success_at > coalesce(o.known_success_at, '-infinity') THEN 'delivered_since'
                WHEN e.status <> 'active' AND @endpoint_id::text = '' THEN 'inactive'
                WHEN starts_with(held.hold_id, 'suspension ') THEN 'suspended'
                WHEN held.hold_id IS NOT NULL THEN 'on_hold'
                WHEN NOT @picked::boolean AND o.endpoint_id IN (SELECT r.endpoint_id FROM recoveries r WHERE r.ending IS NULL) AND EXISTS (
                    SELECT FROM action_members m JOIN recoveries r ON r.action_id = m.action_id AND r.endpoint_id = m.endpoint_id
                    WHERE m.member_id = o.id AND r.ending IS NULL OFFSET 0) THEN 'taken'
           END AS left_out
    FROM offered o JOIN endpoints e ON e.id = o.endpoint_id
    CROSS JOIN LATERAL (
        SELECT max(a.sent_at) FILTER (WHERE succeeded(a.status, a.refusal)) AS success_at FROM attempts a WHERE o.state = 'delivered' AND a.delivery_id = o.id) last
    LEFT JOIN LATERAL (
        SELECT hold_id FROM holds_on(o.account_id, o.event_id, o.event_type) AS hold_id ORDER BY starts_with(hold_id, 'hld_'), 1 LIMIT 1) held ON true
), earlier AS MATERIALIZED (
    SELECT j.endpoint_id, (SELECT coalesce(max(m.place), 0) FROM action_members m WHERE m.action_id = @action_id::text AND m.endpoint_id = j.endpoint_id) AS places
    FROM judged j GROUP BY j.endpoint_id
), added AS (
    INSERT INTO action_members (action_id, endpoint_id, place, account_id, member_id, known_success_at, event_id)
    SELECT @action_id::text, j.endpoint_id, earlier.places + row_number() OVER (PARTITION BY j.endpoint_id ORDER BY j.created_at DESC, j.id DESC),
           j.account_id, j.id, j.known_success_at, CASE WHEN j.state = 'filter_failed' THEN j.event_id END
    FROM judged j JOIN earlier ON earlier.endpoint_id = j.endpoint_id WHERE j.left_out IS NULL
)
SELECT coalesce(j.left_out, j.state)::text AS standing, (j.left_out IS NULL)::boolean AS added, count(*) AS total,
       min(j.event_type)::text AS an_event_type, coalesce((SELECT h.name FROM holds h WHERE h.id = min(j.hold_id)), '')::text AS a_hold
FROM judged j GROUP BY 1, 2;

-- name: CountAccountsOfAction :one
SELECT count(DISTINCT m.account_id) FROM action_members m WHERE m.action_id = @action_id;

-- name: ListFilterFailures :many
SELECT f.event_id, f.event_type, f.by_present_filter::boolean AS by_present_filter,
       (SELECT payload_size(e) FROM events e WHERE e.id = f.event_id)::int AS size
FROM filter_failures f
WHERE f.account_id = @account_id AND f.endpoint_id = @endpoint_id AND f.created_at >= @since AND f.created_at < @until
  AND (cardinality(@patterns::text[]) = 0 OR f.event_type ILIKE ANY(@patterns::text[]))
ORDER BY f.by_present_filter, f.created_at, f.event_id
LIMIT @row_limit;

-- name: NoteFilterRefusals :exec
INSERT INTO filter_refusals (event_id, endpoint_id, account_id, filter_hash)
SELECT e.id, @endpoint_id::text, e.account_id, hashtextextended(@filter::text, 0) FROM events e WHERE e.id = ANY(@event_ids::text[])
ON CONFLICT (event_id, endpoint_id) DO UPDATE SET filter_hash = excluded.filter_hash;

-- name: InsertDeliveriesOfMembers :many
-- For the members that have none yet. The policy is chosen as in ResolvePolicy. The caller holds the endpoint's lock.
INSERT INTO deliveries (id, account_id, event_id, endpoint_id, event_type, policy_version_id, requested_by, created_at, stale_at)
SELECT m.member_id, e.account_id, e.id, m.endpoint_id, e.type, p.version_id, @requested_by::text, e.created_at, e.stale_at
FROM action_members m JOIN events e ON e.id = m.event_id JOIN endpoints n ON n.id = m.endpoint_id AND n.account_id = e.account_id
JOIN retry_policies p ON p.name = coalesce(n.retry_policy, (SELECT t.retry_policy FROM event_types t WHERE lower(t.name) = lower(e.type)), @default_policy::text)
WHERE m.action_id = @action_id AND NOT EXISTS (SELECT FROM deliveries d WHERE d.event_id = e.id AND d.endpoint_id = m.endpoint_id)
FOR KEY SHARE OF e
RETURNING id;

-- name: CountRunningReplays :one
SELECT count(DISTINCT r.action_id) FROM recoveries r JOIN actions a ON a.id = r.action_id WHERE r.ending IS NULL AND a.account_id = @account_id::text AND a.kind = 'replay';

-- name: ListEndpointsOfAction :many
SELECT e.id, e.account_id, e.url, e.description, lists.total::bigint AS total
FROM (SELECT m.endpoint_id, max(m.place) AS total FROM action_members m WHERE m.action_id = @action_id GROUP BY m.endpoint_id) lists
JOIN endpoints e ON e.id = lists.endpoint_id
ORDER BY e.id;

-- name: HasExpiredDeliveries :one
SELECT coalesce((SELECT min(d.created_at) FROM deliveries d WHERE d.endpoint_id = e.id) < (SELECT history_pruned_before FROM installation), false)::boolean
FROM endpoints e WHERE e.account_id = @account_id AND e.id = @endpoint_id;
