-- An ordered endpoint's sends with a sequence number form one line. All but its head are blocked, or held.

-- name: GetOrderedHead :one
-- The send in flight or, with none, the one with the lowest sequence number.
SELECT candidates.id, candidates.delivery_id, candidates.sending::boolean AS sending FROM (
    SELECT l.id, l.delivery_id, l.sequence, true AS sending FROM owed_sends l
    WHERE l.endpoint_id = @endpoint_id AND l.leased_until IS NOT NULL AND l.sequence IS NOT NULL
    UNION ALL
    SELECT w.id, w.delivery_id, w.sequence, false FROM owed_sends w
    WHERE w.endpoint_id = @endpoint_id AND w.leased_until IS NULL AND w.state = 'ready' AND w.sequence IS NOT NULL
    UNION ALL
    (SELECT p.id, p.delivery_id, p.sequence, false FROM owed_sends p
     WHERE p.endpoint_id = @endpoint_id AND p.state <> 'ready' AND p.sequence IS NOT NULL ORDER BY p.sequence LIMIT 1)
) candidates
ORDER BY candidates.sending DESC, candidates.sequence
LIMIT 1;

-- name: AdvanceOrdered :many
-- For each endpoint, unblocks the head and blocks the sends behind it. An endpoint
-- with row_limit ready sends may have more, so its head is not known yet: those
-- are all blocked, and "more" asks for another round.
WITH ready AS MATERIALIZED (
    SELECT w.id, w.endpoint_id, w.sequence FROM (SELECT unnest(@endpoint_ids::text[]) AS id) asked
    CROSS JOIN LATERAL (
        SELECT o.id, o.endpoint_id, o.sequence FROM owed_sends o
        WHERE o.endpoint_id = asked.id AND o.leased_until IS NULL AND o.state = 'ready' AND o.sequence IS NOT NULL
        LIMIT @row_limit) w
), heads AS MATERIALIZED (
    SELECT DISTINCT ON (c.endpoint_id) c.endpoint_id, c.id, c.sending, c.more FROM (
        SELECT u.endpoint_id, u.id, u.sequence, false AS sending, count(*) OVER (PARTITION BY u.endpoint_id) >= @row_limit AS more FROM ready u
        UNION ALL
        SELECT asked.id, other.id, other.sequence, other.sending, false FROM (SELECT unnest(@endpoint_ids::text[]) AS id) asked
        CROSS JOIN LATERAL (
            SELECT l.id, l.sequence, true AS sending FROM owed_sends l
            WHERE l.endpoint_id = asked.id AND l.leased_until IS NOT NULL AND l.sequence IS NOT NULL
            UNION ALL
            (SELECT p.id, p.sequence, false FROM owed_sends p
             WHERE p.endpoint_id = asked.id AND p.state <> 'ready' AND p.sequence IS NOT NULL ORDER BY p.sequence LIMIT 1)) other
    ) c
    ORDER BY c.endpoint_id, c.more DESC, c.sending DESC, c.sequence
), unblock AS (
    -- The time that it was blocked for is not lateness. The cast keeps the planner to the primary key.
    UPDATE owed_sends h SET state = 'ready', due_at = greatest(h.due_at, statement_timestamp())
    WHERE h.id = ANY(ARRAY(SELECT id FROM heads WHERE NOT more)) AND h.state::text = 'blocked'
), block AS (
    UPDATE owed_sends b SET state = 'blocked' WHERE b.id = ANY(ARRAY(SELECT id FROM ready EXCEPT SELECT id FROM heads WHERE NOT more))
)
SELECT endpoint_id::text AS endpoint_id, (CASE WHEN sending OR more THEN 0 ELSE id END)::bigint AS leasable, more::boolean AS more FROM heads;

-- name: UnblockSends :execrows
UPDATE owed_sends SET state = 'ready'
WHERE id = ANY(ARRAY(
    SELECT p.id FROM owed_sends p WHERE p.endpoint_id = @endpoint_id AND p.leased_until IS NULL AND p.state = 'blocked' ORDER BY p.due_at LIMIT @row_limit));

-- name: ListEndpointsWithBlockedSends :many
-- The recursion hops from one endpoint to the next in the index of sends that are set aside.
WITH RECURSIVE aside AS (
    (SELECT p.endpoint_id FROM owed_sends p WHERE p.state <> 'ready' ORDER BY p.endpoint_id LIMIT 1)
    UNION ALL
    SELECT (SELECT p.endpoint_id FROM owed_sends p WHERE p.state <> 'ready' AND p.endpoint_id > b.endpoint_id ORDER BY p.endpoint_id LIMIT 1)
    FROM aside b WHERE b.endpoint_id IS NOT NULL
)
SELECT e.id, (e.ordered AND e.status = 'active')::boolean AS in_use FROM endpoints e
WHERE e.id = ANY(ARRAY(SELECT endpoint_id FROM aside)) AND e.status <> 'paused'
  AND EXISTS (SELECT FROM owed_sends p WHERE p.endpoint_id = e.id AND p.leased_until IS NULL AND p.state = 'blocked' OFFSET 0);
