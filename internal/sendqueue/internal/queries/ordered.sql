-- A send that waits behind another on an ordered endpoint is blocked: its due time
-- moves to blocked_due_at, and due_at becomes due_when_blocked(), out of every claim's reach.

-- name: GetOrderedHead :one
-- The send in flight or, with none, the one with the lowest sequence number.
SELECT candidates.id, candidates.delivery_id, candidates.sending::boolean AS sending FROM (
    SELECT l.id, l.delivery_id, l.sequence, true AS sending FROM owed_sends l
    WHERE l.endpoint_id = @endpoint_id AND l.leased_until IS NOT NULL AND l.sequence IS NOT NULL
    UNION ALL
    SELECT w.id, w.delivery_id, w.sequence, false FROM owed_sends w
    WHERE w.endpoint_id = @endpoint_id AND w.leased_until IS NULL AND w.due_at < due_when_blocked() AND w.sequence IS NOT NULL
    UNION ALL
    (SELECT p.id, p.delivery_id, p.sequence, false FROM owed_sends p
     WHERE p.endpoint_id = @endpoint_id AND p.blocked_due_at IS NOT NULL ORDER BY p.sequence LIMIT 1)
) candidates
ORDER BY candidates.sending DESC, candidates.sequence
LIMIT 1;

-- name: AdvanceOrdered :many
-- For each endpoint, unblocks the head and blocks the sends behind it. An endpoint
-- with row_limit unblocked sends may have more, so its head is not known yet: those
-- are all blocked, and "more" asks for another round.
WITH unblocked AS MATERIALIZED (
    SELECT w.id, w.endpoint_id, w.sequence FROM (SELECT unnest(@endpoint_ids::text[]) AS id) asked
    CROSS JOIN LATERAL (
        SELECT o.id, o.endpoint_id, o.sequence FROM owed_sends o
        WHERE o.endpoint_id = asked.id AND o.leased_until IS NULL AND o.due_at < due_when_blocked() AND o.sequence IS NOT NULL
        LIMIT @row_limit) w
), heads AS MATERIALIZED (
    SELECT DISTINCT ON (c.endpoint_id) c.endpoint_id, c.id, c.sending, c.more FROM (
        SELECT u.endpoint_id, u.id, u.sequence, false AS sending, count(*) OVER (PARTITION BY u.endpoint_id) >= @row_limit AS more FROM unblocked u
        UNION ALL
        SELECT asked.id, held.id, held.sequence, held.sending, false FROM (SELECT unnest(@endpoint_ids::text[]) AS id) asked
        CROSS JOIN LATERAL (
            SELECT l.id, l.sequence, true AS sending FROM owed_sends l
            WHERE l.endpoint_id = asked.id AND l.leased_until IS NOT NULL AND l.sequence IS NOT NULL
            UNION ALL
            (SELECT p.id, p.sequence, false FROM owed_sends p
             WHERE p.endpoint_id = asked.id AND p.blocked_due_at IS NOT NULL ORDER BY p.sequence LIMIT 1)) held
    ) c
    ORDER BY c.endpoint_id, c.more DESC, c.sending DESC, c.sequence
), unblock AS (
    UPDATE owed_sends h SET due_at = greatest(h.blocked_due_at, statement_timestamp()), blocked_due_at = NULL
    WHERE h.id = ANY(ARRAY(SELECT id FROM heads WHERE NOT more)) AND h.due_at = due_when_blocked()
), block AS (
    UPDATE owed_sends b SET blocked_due_at = b.due_at, due_at = due_when_blocked()
    WHERE b.id = ANY(ARRAY(SELECT id FROM unblocked EXCEPT SELECT id FROM heads WHERE NOT more))
)
SELECT endpoint_id::text AS endpoint_id, (CASE WHEN sending OR more THEN 0 ELSE id END)::bigint AS leasable, more::boolean AS more FROM heads;

-- name: UnblockSends :execrows
UPDATE owed_sends SET due_at = blocked_due_at, blocked_due_at = NULL
WHERE id = ANY(ARRAY(
    SELECT p.id FROM owed_sends p WHERE p.endpoint_id = @endpoint_id AND p.blocked_due_at IS NOT NULL
    ORDER BY p.sequence LIMIT @row_limit));

-- name: ListEndpointsWithBlockedSends :many
-- The recursion hops from one endpoint to the next in the index of blocked sends.
WITH RECURSIVE blocked AS (
    SELECT min(p.endpoint_id) AS endpoint_id FROM owed_sends p WHERE p.blocked_due_at IS NOT NULL
    UNION ALL
    SELECT (SELECT min(p.endpoint_id) FROM owed_sends p WHERE p.blocked_due_at IS NOT NULL AND p.endpoint_id > b.endpoint_id)
    FROM blocked b WHERE b.endpoint_id IS NOT NULL
)
SELECT e.id, (e.ordered AND e.status = 'active')::boolean AS in_use FROM endpoints e
WHERE e.id = ANY(ARRAY(SELECT endpoint_id FROM blocked)) AND e.status <> 'paused';
