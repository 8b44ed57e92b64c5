-- An ordered endpoint's sends with a sequence number form one queue or, with by_key, one for each ordering key.
-- Only a queue's head is leased. The others are blocked, or held, so that no claim has to look at them again.

-- name: GetHeadBefore :one
-- The head of the queue that a delivery's automatic send is in.
SELECT h.delivery_id, (h.leased_until IS NOT NULL)::boolean AS sending
FROM owed_sends o JOIN endpoints e ON e.id = o.endpoint_id AND e.ordered
JOIN owed_sends h ON h.id = (SELECT head FROM head_of_queue(e.id, CASE WHEN e.by_key THEN o.ordering_key ELSE '' END) AS head)
WHERE o.delivery_id = @delivery_id AND o.trigger = 'automatic';

-- name: AdvanceOrdered :many
-- Unblocks the head of each queue, and blocks the sends behind it. "line" is a queue's key, or empty for a whole endpoint.
-- A key's head is in an index, so it is enough to look at the next sends that are due. No send past the horizon has been looked at.
-- A whole endpoint's is in none. With row_limit ready sends it is not known yet: those are all blocked, and "more" asks for another round.
WITH asked AS MATERIALIZED (
    SELECT unnest(@endpoint_ids::text[]) COLLATE "C" AS id, unnest(@by_key::boolean[]) AS by_key
), ready AS MATERIALIZED (
    SELECT w.id, w.endpoint_id, w.sequence, w.due_at, w.line, asked.by_key FROM asked CROSS JOIN LATERAL (
        (SELECT o.id, o.endpoint_id, o.sequence, o.due_at, ''::text COLLATE "C" AS line FROM owed_sends o
         WHERE NOT asked.by_key AND o.endpoint_id = asked.id AND o.leased_until IS NULL AND o.state = 'ready' AND o.sequence IS NOT NULL
         LIMIT sqlc.arg(row_limit)::int)
        UNION ALL
        (SELECT k.id, k.endpoint_id, k.sequence, k.due_at, k.ordering_key FROM owed_sends k
         WHERE asked.by_key AND k.endpoint_id = asked.id AND k.leased_until IS NULL AND k.state = 'ready' AND k.due_at <= statement_timestamp()
         ORDER BY k.due_at LIMIT sqlc.arg(key_limit)::int)) w
), heads AS MATERIALIZED (
    SELECT DISTINCT ON (c.endpoint_id, c.line) c.endpoint_id, c.id, c.sending, c.more FROM (
        SELECT u.endpoint_id, u.line, u.id, u.sequence, false AS sending, count(*) OVER (PARTITION BY u.endpoint_id) >= sqlc.arg(row_limit)::int AS more
        FROM ready u WHERE NOT u.by_key
        UNION ALL
        SELECT asked.id, other.line, other.id, other.sequence, other.sending, false FROM asked CROSS JOIN LATERAL (
            SELECT CASE WHEN asked.by_key THEN l.ordering_key ELSE '' END AS line, l.id, l.sequence, true AS sending FROM owed_sends l
            WHERE l.endpoint_id = asked.id AND l.leased_until IS NOT NULL AND l.sequence IS NOT NULL
            UNION ALL
            (SELECT '', p.id, p.sequence, false FROM owed_sends p
             WHERE NOT asked.by_key AND p.endpoint_id = asked.id AND p.state <> 'ready' AND p.sequence IS NOT NULL ORDER BY p.sequence LIMIT 1)) other
        UNION ALL
        SELECT due.endpoint_id, due.line, earliest.id, earliest.sequence, false, false
        FROM (SELECT DISTINCT r.endpoint_id, r.line FROM ready r WHERE r.line <> '') due CROSS JOIN LATERAL (
            SELECT f.id, f.sequence FROM owed_sends f WHERE f.endpoint_id = due.endpoint_id AND f.ordering_key = due.line ORDER BY f.sequence LIMIT 1) earliest
    ) c
    ORDER BY c.endpoint_id, c.line, c.more DESC, c.sending DESC, c.sequence
), unblock AS (
    -- The time that it was blocked for is not lateness. The cast keeps the planner to the primary key.
    UPDATE owed_sends h SET state = 'ready', due_at = greatest(h.due_at, statement_timestamp())
    WHERE h.id = ANY(ARRAY(SELECT id FROM heads WHERE NOT more)) AND h.state::text = 'blocked'
), block AS (
    UPDATE owed_sends b SET state = 'blocked' WHERE b.id = ANY(ARRAY(SELECT id FROM ready WHERE line IS NOT NULL EXCEPT SELECT id FROM heads WHERE NOT more))
    RETURNING b.endpoint_id
)
SELECT found.endpoint_id::text AS endpoint_id, array_remove(array_agg(found.head), NULL)::bigint[] AS leasable,
       (bool_or(found.more) OR count(found.due_at) > 0 AND 2 * sum(found.blocked) >= sqlc.arg(key_limit)::int)::boolean AS more,
       (CASE WHEN count(found.due_at) = sqlc.arg(key_limit)::int THEN max(found.due_at) ELSE '0001-01-01Z' END)::timestamptz AS horizon
FROM (
    SELECT h.endpoint_id, CASE WHEN NOT (h.sending OR h.more) THEN h.id END AS head, h.more, NULL::timestamptz AS due_at, 0 AS blocked FROM heads h
    UNION ALL
    SELECT r.endpoint_id, NULL, false, r.due_at, 0 FROM ready r WHERE r.by_key
    UNION ALL
    SELECT b.endpoint_id, NULL, false, NULL, 1 FROM block b
) found
GROUP BY found.endpoint_id;

-- name: SortByKey :one
-- Goes on through the sends that were blocked before the endpoint had by_key, and unblocks those that now wait for nothing.
WITH next AS MATERIALIZED (
    SELECT p.id, p.sequence, p.ordering_key FROM owed_sends p
    WHERE p.endpoint_id = @endpoint_id AND p.state <> 'ready' AND p.sequence > (SELECT e.unsorted_after FROM endpoints e WHERE e.id = @endpoint_id)
    ORDER BY p.sequence LIMIT @row_limit
), unblock AS (
    UPDATE owed_sends h SET state = 'ready' WHERE h.state::text = 'blocked' AND h.id = ANY(ARRAY(
        SELECT next.id FROM next WHERE NOT EXISTS (
            SELECT FROM owed_sends k WHERE k.endpoint_id = @endpoint_id AND k.ordering_key = next.ordering_key AND k.sequence < next.sequence OFFSET 0)))
)
UPDATE endpoints SET unsorted_after = (SELECT max(next.sequence) FROM next) WHERE endpoints.id = @endpoint_id
RETURNING (unsorted_after IS NOT NULL)::boolean AS more;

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
SELECT e.id, (e.ordered AND e.status = 'active' AND e.unsorted_after IS NULL)::boolean AS in_use FROM endpoints e
WHERE e.id = ANY(ARRAY(SELECT endpoint_id FROM aside)) AND e.status <> 'paused'
  AND EXISTS (SELECT FROM owed_sends p WHERE p.endpoint_id = e.id AND p.leased_until IS NULL AND p.state = 'blocked' OFFSET 0);
