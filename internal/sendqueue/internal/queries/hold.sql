-- name: SetHeldSendsAside :exec
-- Looks at the given sends, which were leased a moment ago, and at the endpoints' next due ones.
UPDATE owed_sends SET held_by = held.hold_id, due_at = due_when_held()
FROM (
    SELECT due.id, f.hold_id FROM (
        SELECT g.id, g.account_id, g.delivery_id FROM owed_sends g WHERE g.id = ANY(@ids::bigint[])
        UNION
        SELECT next.id, next.account_id, next.delivery_id FROM (SELECT unnest(@endpoint_ids::text[]) AS id) asked
        CROSS JOIN LATERAL (
            SELECT o.id, o.account_id, o.delivery_id FROM owed_sends o
            WHERE o.endpoint_id = asked.id AND o.leased_until IS NULL AND o.due_at <= statement_timestamp() ORDER BY o.due_at LIMIT @row_limit) next
    ) due
    CROSS JOIN LATERAL (SELECT event_type FROM deliveries WHERE id = due.delivery_id LIMIT 1) d
    CROSS JOIN LATERAL (
        SELECT h.hold_id FROM holds_in_force h
        WHERE h.account_id IN ('', due.account_id) AND (h.patterns = '{}' OR d.event_type ILIKE ANY(h.patterns)) LIMIT 1) f
) held
WHERE owed_sends.id = ANY(ARRAY[held.id]);

-- name: ListEndedHolds :many
-- The holds that have ended and still have sends. None is listed while events are
-- being withdrawn, since the two often come together. The recursion hops from hold to hold.
WITH RECURSIVE named AS (
    SELECT min(o.held_by) AS id FROM owed_sends o WHERE o.held_by IS NOT NULL
    UNION ALL
    SELECT (SELECT min(o.held_by) FROM owed_sends o WHERE o.held_by > named.id) FROM named WHERE named.id IS NOT NULL
)
SELECT named.id::text FROM named
WHERE named.id IS NOT NULL AND NOT EXISTS (SELECT FROM holds h WHERE h.id = named.id OFFSET 0)
  AND NOT EXISTS (SELECT FROM accounts a WHERE a.id = substring(named.id FROM '^suspension (.*)') AND a.suspended OFFSET 0)
  AND NOT EXISTS (SELECT FROM bulk_actions b WHERE b.ended_at IS NULL AND b.action <> 'recover');

-- name: ListHeldEndpoints :many
WITH RECURSIVE held AS (
    SELECT min(o.endpoint_id) AS id FROM owed_sends o WHERE o.held_by = @hold_id::text AND o.endpoint_id > @after::text
    UNION ALL
    SELECT (SELECT min(o.endpoint_id) FROM owed_sends o WHERE o.held_by = @hold_id::text AND o.endpoint_id > held.id) FROM held WHERE held.id IS NOT NULL
)
SELECT held.id::text FROM held WHERE held.id IS NOT NULL LIMIT @row_limit;

-- name: ReleaseSends :exec
-- Gives each endpoint's oldest held sends due times that are a gap apart. One that is blocked in an ordered queue stays so.
WITH released AS MATERIALIZED (
    SELECT o.id, e.id AS endpoint_id, greatest(statement_timestamp(), e.released_until) + o.place * make_interval(secs => @gap_seconds::float8) AS due_at
    FROM endpoints e CROSS JOIN LATERAL (
        SELECT h.id, row_number() OVER (ORDER BY h.id) AS place FROM owed_sends h
        WHERE h.held_by = @hold_id::text AND h.endpoint_id = e.id ORDER BY h.id LIMIT @row_limit) o
    WHERE e.id = ANY(@endpoint_ids::text[])
), paces AS (
    UPDATE endpoints p SET released_until = (SELECT max(r.due_at) FROM released r WHERE r.endpoint_id = p.id)
    WHERE p.id = ANY(ARRAY(SELECT endpoint_id FROM released))
)
UPDATE owed_sends s SET held_by = NULL, due_at = CASE WHEN s.blocked_due_at IS NULL THEN released.due_at ELSE s.due_at END,
    blocked_due_at = CASE WHEN s.blocked_due_at IS NOT NULL THEN released.due_at END
FROM released WHERE s.id = ANY(ARRAY[released.id]);

-- name: CountHeldSends :many
SELECT h.id, (SELECT count(*) FROM (SELECT FROM owed_sends o WHERE o.held_by = h.id LIMIT @row_limit) some_sends) AS sends FROM holds h;

-- name: ListDeliveriesOfEvents :many
SELECT d.id, d.endpoint_id FROM deliveries d WHERE d.event_id = ANY(@event_ids::text[]);

-- name: ListWaitingSends :many
SELECT o.id FROM owed_sends o WHERE o.delivery_id = ANY(@delivery_ids::text[]) AND o.lease_token IS NULL;
