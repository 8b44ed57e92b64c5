-- name: CreateBroadcast :execrows
-- It waits for another transaction with the same key, and then adds nothing.
INSERT INTO broadcasts (id, type, payload, idempotency_key, request_hash, actor)
VALUES (@id, @type, @payload, nullif(@idempotency_key::text, ''), @request_hash, @actor)
ON CONFLICT (idempotency_key) DO NOTHING;

-- name: GetBroadcastByKey :one
SELECT id, request_hash FROM broadcasts WHERE idempotency_key = @idempotency_key::text;

-- name: ListBroadcastAccounts :exec
-- Stores the accounts with an endpoint that takes the type, by the rule of eventtype.Matches.
WITH listed AS (
    INSERT INTO broadcast_accounts (broadcast_id, account_id)
    SELECT DISTINCT @id::text, e.account_id FROM endpoints e JOIN accounts a ON a.id = e.account_id
    WHERE e.status <> 'deleted' AND e.callback_host IS NULL AND e.channels IS NULL AND NOT a.deleting AND a.id <> '_operator'
      AND (cardinality(e.event_types) = 0 OR EXISTS (
          SELECT FROM unnest(e.event_types) s
          WHERE lower(s) = lower(@type::text) OR s LIKE '%*' AND starts_with(lower(@type::text), lower(left(s, -1)))))
    RETURNING account_id
)
UPDATE broadcasts SET total = (SELECT count(*) FROM listed) WHERE broadcasts.id = @id::text;

-- name: GetBroadcast :one
SELECT id, type, actor, state, total, done, refused, created_at, ended_at FROM broadcasts WHERE id = @id;

-- name: ListBroadcasts :many
SELECT id, type, actor, state, total, done, refused, created_at, ended_at FROM broadcasts
WHERE (created_at, id) < (@before_time::timestamptz, @before_id::text) ORDER BY created_at DESC, id DESC LIMIT @row_limit;

-- name: ListRunningBroadcasts :many
SELECT id FROM broadcasts WHERE state = 'running' ORDER BY id;

-- name: TryLockBroadcast :many
SELECT source_id, type, payload FROM broadcasts WHERE id = @id AND state = 'running' FOR NO KEY UPDATE SKIP LOCKED;

-- name: ListNextBroadcastAccounts :many
SELECT account_id FROM broadcast_accounts WHERE broadcast_id = @id ORDER BY account_id LIMIT @row_limit;

-- name: MoveBroadcast :exec
WITH served AS (
    DELETE FROM broadcast_accounts WHERE broadcast_id = @id AND account_id = ANY(@account_ids::text[]) RETURNING account_id
)
UPDATE broadcasts SET done = done + (SELECT count(*) FROM served), refused = refused + @refused WHERE id = @id;

-- name: FinishBroadcast :exec
UPDATE broadcasts SET state = 'finished', payload = NULL, ended_at = now() WHERE id = @id AND state = 'running' AND done = total;

-- name: CancelBroadcasts :many
-- Each waits for its step, so none of its events is stored after this.
WITH cancelled AS (
    UPDATE broadcasts b SET state = 'cancelled', payload = NULL, ended_at = clock_timestamp()
    WHERE b.id = ANY(@ids::text[]) AND b.state = 'running' RETURNING b.id, b.type
), emptied AS (
    DELETE FROM broadcast_accounts WHERE broadcast_id IN (SELECT id FROM cancelled)
)
SELECT id, type FROM cancelled;

-- name: LockBroadcastsOfPeriod :many
-- Those that began in a period, and were still running at its end.
SELECT id, source_id FROM broadcasts
WHERE created_at >= @since AND created_at < @until AND coalesce(ended_at, 'infinity') >= @until
  AND (cardinality(@patterns::text[]) = 0 OR type ILIKE ANY(@patterns::text[]))
ORDER BY id FOR NO KEY UPDATE;

-- name: LeaveOutOfBroadcasts :exec
WITH dropped AS (
    DELETE FROM broadcast_accounts WHERE broadcast_id = ANY(@ids::text[]) AND account_id = ANY(@account_ids::text[]) RETURNING broadcast_id
)
UPDATE broadcasts b SET total = total - (SELECT count(*) FROM dropped d WHERE d.broadcast_id = b.id) WHERE b.id = ANY(@ids::text[]);

-- name: EraseBroadcastHashes :many
-- Returns the broadcasts that the events came from.
UPDATE broadcasts SET request_hash = NULL
WHERE source_id = ANY(ARRAY(SELECT e.source_id FROM events e WHERE e.id = ANY(@event_ids::text[]) AND e.source_id IS NOT NULL))
RETURNING id;

-- name: PruneBroadcasts :exec
DELETE FROM broadcasts WHERE id = ANY(ARRAY(SELECT b.id FROM broadcasts b WHERE b.created_at < @before ORDER BY b.created_at LIMIT 100));
