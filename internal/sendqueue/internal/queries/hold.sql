-- name: SetHeldSendsAside :exec
-- Looks at the given sends, which were leased a moment ago, and at the endpoints' next due ones.
UPDATE owed_sends SET state = 'held', held_by = held.hold_id
FROM (
    SELECT due.id, f.hold_id FROM (
        SELECT g.id, g.account_id, g.event_id, g.delivery_id FROM owed_sends g WHERE g.id = ANY(@ids::bigint[])
        UNION
        SELECT next.id, next.account_id, next.event_id, next.delivery_id FROM (SELECT unnest(@endpoint_ids::text[]) AS id) asked
        CROSS JOIN LATERAL (
            SELECT o.id, o.account_id, o.event_id, o.delivery_id FROM owed_sends o
            WHERE o.endpoint_id = asked.id AND o.leased_until IS NULL AND o.state = 'ready' AND o.due_at <= statement_timestamp() ORDER BY o.due_at LIMIT @row_limit) next
    ) due
    CROSS JOIN LATERAL (SELECT event_type FROM deliveries WHERE id = due.delivery_id LIMIT 1) d
    CROSS JOIN LATERAL (SELECT hold_id FROM holds_on(due.account_id, due.event_id, d.event_type) AS hold_id LIMIT 1) f
) held
WHERE owed_sends.id = ANY(ARRAY[held.id]);

-- name: ListEndedHolds :many
-- The holds that have ended and still have sends. The recursion hops from hold to hold. Statistics from
-- before a hold say that the index is empty, and min() would then read all of it at each hop.
WITH RECURSIVE named AS (
    (SELECT o.held_by AS id FROM owed_sends o WHERE o.held_by IS NOT NULL ORDER BY o.held_by LIMIT 1)
    UNION ALL
    SELECT (SELECT o.held_by FROM owed_sends o WHERE o.held_by > named.id ORDER BY o.held_by LIMIT 1) FROM named WHERE named.id IS NOT NULL
)
SELECT named.id::text FROM named WHERE named.id IS NOT NULL AND NOT is_in_force(named.id);

-- name: ListHeldEndpoints :many
WITH RECURSIVE held AS (
    (SELECT o.endpoint_id AS id FROM owed_sends o WHERE o.held_by = @hold_id::text AND o.endpoint_id > @after::text ORDER BY o.endpoint_id LIMIT 1)
    UNION ALL
    SELECT (SELECT o.endpoint_id FROM owed_sends o WHERE o.held_by = @hold_id::text AND o.endpoint_id > held.id ORDER BY o.endpoint_id LIMIT 1)
    FROM held WHERE held.id IS NOT NULL
)
SELECT held.id::text FROM held WHERE held.id IS NOT NULL LIMIT @row_limit;

-- name: ListEndpointsPastDowngrades :many
-- The endpoints that have left the version in which a downgrade failed for them. The recursion hops from endpoint to endpoint.
WITH RECURSIVE held AS (
    (SELECT o.held_by, o.endpoint_id FROM owed_sends o WHERE o.held_by >= 'downgrade ' ORDER BY o.held_by, o.endpoint_id LIMIT 1)
    UNION ALL
    SELECT next.held_by, next.endpoint_id FROM held CROSS JOIN LATERAL (
        SELECT o.held_by, o.endpoint_id FROM owed_sends o
        WHERE o.held_by IS NOT NULL AND (o.held_by, o.endpoint_id) > (held.held_by, held.endpoint_id) ORDER BY o.held_by, o.endpoint_id LIMIT 1) next
    WHERE starts_with(held.held_by, 'downgrade ')
)
SELECT held.held_by::text AS hold_id, e.id FROM held JOIN endpoints e ON e.id = held.endpoint_id JOIN accounts a ON a.id = e.account_id
WHERE starts_with(held.held_by, 'downgrade ')
  AND split_part(held.held_by, ' ', 3) <> coalesce(CASE WHEN e.callback_host IS NULL THEN e.version ELSE a.version END, '')
LIMIT @row_limit;

-- name: ReleaseSends :exec
-- Gives each endpoint's oldest held sends due times that are a gap apart.
-- Where the hold has more, "releases" remembers the last time. Another hold's release starts from now.
WITH released AS MATERIALIZED (
    SELECT o.id, e.id AS endpoint_id, o.place, greatest(statement_timestamp(), r.last_due_at) + o.place * make_interval(secs => @gap_seconds::float8) AS due_at
    FROM endpoints e LEFT JOIN releases r ON r.endpoint_id = e.id AND r.hold_id = @hold_id::text CROSS JOIN LATERAL (
        SELECT h.id, row_number() OVER (ORDER BY h.id) AS place FROM owed_sends h
        WHERE h.held_by = @hold_id::text AND h.endpoint_id = e.id ORDER BY h.id LIMIT sqlc.arg(row_limit)::int + 1) o
    WHERE e.id = ANY(@endpoint_ids::text[])
), unfinished AS (
    INSERT INTO releases (hold_id, endpoint_id, last_due_at)
    SELECT @hold_id::text, n.endpoint_id, n.due_at - make_interval(secs => @gap_seconds::float8) FROM released n WHERE n.place > sqlc.arg(row_limit)::int
    ON CONFLICT (endpoint_id, hold_id) DO UPDATE SET last_due_at = excluded.last_due_at
    RETURNING endpoint_id
), finished AS (
    DELETE FROM releases f
    WHERE f.hold_id = @hold_id::text AND f.endpoint_id = ANY(ARRAY(SELECT unnest(@endpoint_ids::text[]) EXCEPT SELECT u.endpoint_id FROM unfinished u))
)
UPDATE owed_sends s SET state = 'ready', held_by = NULL, due_at = released.due_at
FROM released WHERE released.place <= sqlc.arg(row_limit)::int AND s.id = ANY(ARRAY[released.id]);

-- name: CountHeldSends :many
SELECT h.id, (SELECT count(*) FROM (SELECT FROM owed_sends o WHERE o.held_by = h.id LIMIT @row_limit) some_sends) AS sends FROM holds h;

-- name: ListDeliveriesOfEvents :many
SELECT d.id, d.endpoint_id FROM deliveries d WHERE d.event_id = ANY(@event_ids::text[]);

-- name: ListWaitingSends :many
SELECT o.id FROM owed_sends o WHERE o.delivery_id = ANY(@delivery_ids::text[]) AND o.lease_token IS NULL;
