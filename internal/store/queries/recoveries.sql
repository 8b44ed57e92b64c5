-- name: CountRecoverable :many
SELECT r.kind, count(*) AS total FROM recoverable r
WHERE r.account_id = @account_id AND r.endpoint_id = @endpoint_id AND r.created_at >= @since AND r.created_at < @until
  AND r.kind <> 'delivered'
  AND (cardinality(@type_patterns::text[]) = 0 OR r.event_type ILIKE ANY(@type_patterns::text[]))
GROUP BY r.kind
UNION ALL
-- Counts the delivered ones without reading their attempts: a delivery that is not
-- in undelivered, has no send queued and is too new to have expired was delivered.
SELECT 'delivered', count(*) FROM deliveries d
LEFT JOIN owed_sends o ON o.delivery_id = d.id AND o.trigger = 'automatic'
WHERE @include_delivered::boolean AND NOT d.test
  AND d.account_id = @account_id AND d.endpoint_id = @endpoint_id AND d.created_at >= @since AND d.created_at < @until
  AND (cardinality(@type_patterns::text[]) = 0 OR d.event_type ILIKE ANY(@type_patterns::text[]))
  AND NOT EXISTS (SELECT FROM undelivered u WHERE u.delivery_id = d.id)
  AND NOT EXISTS (SELECT FROM withdrawals w WHERE w.event_id = d.event_id)
  AND (o.id IS NULL AND d.created_at >= (SELECT coalesce(history_pruned_before, '-infinity') FROM installation)
       OR (SELECT bool_or(succeeded(a.status)) FROM attempts a WHERE a.delivery_id = d.id))
HAVING count(*) > 0;

-- name: InsertRecoveryItems :execrows
INSERT INTO recovery_items (recovery_id, position, delivery_id)
SELECT @recovery_id::text, row_number() OVER (ORDER BY r.created_at, r.delivery_id), r.delivery_id FROM recoverable r
WHERE r.account_id = @account_id AND r.endpoint_id = @endpoint_id AND r.created_at >= @since AND r.created_at < @until
  AND (r.kind <> 'delivered' OR @include_delivered::boolean)
  AND (cardinality(@type_patterns::text[]) = 0 OR r.event_type ILIKE ANY(@type_patterns::text[]));

-- name: IsRecovering :one
-- A cancelled run counts until its last requests have been recorded.
SELECT (EXISTS (SELECT FROM recoveries r WHERE r.endpoint_id = @endpoint_id AND r.ending IS NULL)
     OR EXISTS (SELECT FROM owed_sends o WHERE o.endpoint_id = @endpoint_id AND o.recovery_id IS NOT NULL))::boolean;

-- name: CreateRecovery :exec
INSERT INTO recoveries (id, account_id, endpoint_id, since, until, event_types, include_delivered, per_second, requested_by, total)
VALUES (@id, @account_id, @endpoint_id, @since, @until, @event_types, @include_delivered, @per_second, @requested_by, @total);

-- name: ListRecoveryPaces :many
-- "failures" looks at this recovery's latest attempts since the endpoint's latest
-- success, up to a limit, and counts those that were not rejections. A transform
-- that fails is about one event too.
SELECT sqlc.embed(r), e.max_in_flight, e.ordered, statement_timestamp()::timestamptz AS now,
       (SELECT count(*) FROM owed_sends o WHERE o.recovery_id = r.id) AS owed,
       (SELECT count(*) FROM (
           SELECT a.status, a.failure_kind FROM attempts a
           WHERE a.recovery_id = r.id AND a.next_attempt_at IS NULL AND a.sent_at > (
               SELECT coalesce(max(s.sent_at), '-infinity') FROM successes s WHERE s.endpoint_id = r.endpoint_id)
           ORDER BY a.sent_at DESC
           LIMIT @failure_limit
       ) latest WHERE latest.failure_kind <> 'transform' OR latest.status <> ALL(@rejections::int[])) AS failures
FROM recoveries r JOIN endpoints e ON e.id = r.endpoint_id
WHERE r.id = ANY(@ids::text[]);

-- name: ListNextRecoveryItems :many
-- For each recovery, the first items in a range of positions that still need a send.
SELECT asked.id::text AS recovery_id, next.position::bigint AS position, next.delivery_id::text AS delivery_id, next.event_id::text AS event_id
FROM (SELECT unnest(@recovery_ids::text[]) AS id, unnest(@after::bigint[]) AS after, unnest(@through::bigint[]) AS through,
             unnest(@include_delivered::boolean[]) AS include_delivered, unnest(@row_limits::int[]) AS row_limit) asked
CROSS JOIN LATERAL (
    SELECT i.position, d.id AS delivery_id, d.event_id FROM recovery_items i
    CROSS JOIN LATERAL (SELECT id, event_id FROM deliveries WHERE id = i.delivery_id LIMIT 1) d
    WHERE i.recovery_id = asked.id AND i.position > asked.after AND i.position <= asked.through
      AND NOT EXISTS (SELECT FROM withdrawals w WHERE w.event_id = d.event_id OFFSET 0)
      AND (asked.include_delivered
           OR (SELECT count(*) FILTER (WHERE succeeded(a.status)) = 0 FROM attempts a WHERE a.delivery_id = d.id))
    ORDER BY i.position
    LIMIT asked.row_limit
) next
ORDER BY next.position;

-- name: DeleteUnusedRecoveryItems :execrows
-- A batch of the items of recoveries that have ended or been deleted. The
-- recursion hops from one recovery to the next in the primary key.
WITH RECURSIVE listed AS (
    SELECT min(i.recovery_id) AS id FROM recovery_items i
    UNION ALL
    SELECT (SELECT min(i.recovery_id) FROM recovery_items i WHERE i.recovery_id > listed.id) FROM listed WHERE listed.id IS NOT NULL
)
DELETE FROM recovery_items WHERE ctid = ANY(ARRAY(
    SELECT unused.ctid FROM listed
    CROSS JOIN LATERAL (SELECT i.ctid FROM recovery_items i WHERE i.recovery_id = listed.id ORDER BY i.position LIMIT @row_limit) unused
    WHERE NOT EXISTS (SELECT FROM recoveries r WHERE r.id = listed.id AND r.ending IS NULL OFFSET 0)
    LIMIT @row_limit));

-- name: MoveRecovery :exec
UPDATE recoveries SET taken = @taken, passed = @passed, next_at = @next_at WHERE id = @id;

-- name: ListRunningRecoveries :many
SELECT id, endpoint_id FROM recoveries WHERE ending IS NULL;

-- name: ListRecoveries :many
SELECT sqlc.embed(r), e.url AS endpoint_url, e.description AS endpoint_description, e.status AS endpoint_status, e.callback_host,
       e.ordered, tally.delivered::bigint AS delivered, tally.failed::bigint AS failed, tally.rejected::bigint AS rejected,
       coalesce(tally.rejected_with, '{}')::int[] AS rejected_with
FROM recoveries r JOIN endpoints e ON e.id = r.endpoint_id
CROSS JOIN LATERAL (
    -- An attempt that failed on our side, and will be repeated, has a next_attempt_at.
    SELECT count(*) FILTER (WHERE succeeded(a.status)) AS delivered,
           count(*) FILTER (WHERE succeeded(a.status) IS NOT TRUE AND a.next_attempt_at IS NULL) AS failed,
           count(*) FILTER (WHERE a.status = ANY(@rejections::int[])) AS rejected,
           array_agg(DISTINCT a.status) FILTER (WHERE a.status = ANY(@rejections::int[])) AS rejected_with
    FROM attempts a WHERE a.recovery_id = r.id
) tally
WHERE r.account_id = @account_id AND (@id::text = '' OR r.id = @id)
  AND (r.created_at, r.id) < (@before_time::timestamptz, @before_id::text)
ORDER BY r.created_at DESC, r.id DESC
LIMIT @row_limit;

-- name: CountLeftAfterRecovery :one
-- What the recovery's endpoint has undelivered now, up to a limit, and when the oldest was published.
SELECT count(*) AS events, coalesce(min(oldest.created_at), 'epoch')::timestamptz AS since FROM (
    SELECT r.created_at FROM recoverable r
    WHERE r.account_id = @account_id AND r.endpoint_id = @endpoint_id AND r.kind <> 'delivered'
    ORDER BY r.created_at LIMIT @row_limit
) oldest;

-- name: GetRecoveryReach :one
-- When the newest event of a recovery's latest attempts was published.
SELECT coalesce(max((SELECT d.created_at FROM deliveries d WHERE d.id = latest.delivery_id)), 'epoch')::timestamptz FROM (
    SELECT a.delivery_id FROM attempts a
    WHERE a.account_id = @account_id AND a.recovery_id = @recovery_id::text ORDER BY a.sent_at DESC LIMIT @row_limit
) latest;
