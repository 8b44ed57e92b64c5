-- name: GetRateUse :one
-- A request counts against a rate limit until a second after it has surely
-- arrived: at its reply, or half a second after it left, if that is sooner.
SELECT count(*) AS used, coalesce(extract(epoch FROM min(counts_until) - statement_timestamp()), 0)::float8 AS frees_in_seconds
FROM (
    SELECT a.sent_at + (1001 + least(a.duration_ms, 499)) * interval '1 millisecond' AS counts_until
    FROM attempts_by_time a WHERE a.endpoint_id = @endpoint_id AND a.sent_at > statement_timestamp() - interval '1.5 seconds'
    UNION ALL
    SELECT o.leased_at + interval '1.5 seconds' FROM owed_sends o WHERE o.endpoint_id = @endpoint_id AND o.leased_until IS NOT NULL
) recent
WHERE counts_until > statement_timestamp();

-- name: GetHeadOfLine :one
-- The send in flight or, with none, the one with the lowest sequence number.
SELECT line.id, line.delivery_id, line.sending::boolean AS sending FROM (
    SELECT l.id, l.delivery_id, l.sequence, true AS sending FROM owed_sends l
    WHERE l.endpoint_id = @endpoint_id AND l.leased_until IS NOT NULL AND l.sequence IS NOT NULL
    UNION ALL
    SELECT w.id, w.delivery_id, w.sequence, false FROM owed_sends w
    WHERE w.endpoint_id = @endpoint_id AND w.leased_until IS NULL AND w.due_at < '9999-01-01Z' AND w.sequence IS NOT NULL
    UNION ALL
    (SELECT p.id, p.delivery_id, p.sequence, false FROM owed_sends p
     WHERE p.endpoint_id = @endpoint_id AND p.parked_due_at IS NOT NULL ORDER BY p.sequence LIMIT 1)
) line
ORDER BY line.sending DESC, line.sequence
LIMIT 1;

-- name: FormLine :exec
-- Calls the head forward, and parks a batch of those behind it.
WITH called AS (
    UPDATE owed_sends h SET due_at = greatest(h.parked_due_at, statement_timestamp()), parked_due_at = NULL
    WHERE h.id = @head AND h.parked_due_at IS NOT NULL
)
UPDATE owed_sends o SET parked_due_at = o.due_at, due_at = '9999-01-01Z'
WHERE o.id = ANY(ARRAY(
    SELECT w.id FROM owed_sends w
    WHERE w.endpoint_id = @endpoint_id AND w.leased_until IS NULL AND w.due_at < '9999-01-01Z'
      AND w.sequence IS NOT NULL AND w.id <> @head
    LIMIT 2000));

-- name: DisbandLine :execrows
UPDATE owed_sends SET due_at = parked_due_at, parked_due_at = NULL
WHERE id = ANY(ARRAY(
    SELECT p.id FROM owed_sends p WHERE p.endpoint_id = @endpoint_id AND p.parked_due_at IS NOT NULL
    ORDER BY p.sequence LIMIT @row_limit));

-- name: ListEndpointsWithLines :many
SELECT e.id, (e.ordered AND e.status = 'active')::boolean AS in_use FROM endpoints e
WHERE e.status <> 'paused' AND EXISTS (SELECT FROM owed_sends p WHERE p.endpoint_id = e.id AND p.parked_due_at IS NOT NULL);
