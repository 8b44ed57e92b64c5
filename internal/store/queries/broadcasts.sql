-- name: CreateBroadcast :execrows
-- It waits for another transaction with the same key, and then adds nothing.
INSERT INTO broadcasts (id, type, version, payload_sealed, idempotency_key, request_hash, ordering_key, ttl_seconds, made_at)
VALUES (@id, @type, @version, @payload_sealed, nullif(@idempotency_key::text, ''), @request_hash, @ordering_key, @ttl_seconds, @made_at)
ON CONFLICT (idempotency_key) DO NOTHING;

-- name: GetBroadcastByKey :one
SELECT id, request_hash FROM broadcasts WHERE idempotency_key = @idempotency_key::text;

-- name: GetBroadcast :one
SELECT source_id, type, version, payload, payload_sealed, ordering_key, ttl_seconds, made_at FROM broadcasts WHERE id = @id;

-- name: ListSubscribersInAction :execrows
-- The accounts with an endpoint that takes the type.
INSERT INTO action_members (action_id, place, account_id, member_id)
SELECT @action_id::text, row_number() OVER (ORDER BY e.account_id DESC), e.account_id, e.account_id FROM endpoints e JOIN accounts a ON a.id = e.account_id
WHERE e.status <> 'deleted' AND e.callback_host IS NULL AND e.channels IS NULL AND NOT e.alerts AND NOT a.deleting AND a.id <> '_operator'
  AND subscribes(e.event_types, @type::text)
GROUP BY e.account_id;

-- name: ListRestOfBroadcastInAction :execrows
-- The accounts that a broadcast did not reach.
INSERT INTO action_members (action_id, place, account_id, member_id)
SELECT @action_id::text, row_number() OVER (ORDER BY m.place), m.account_id, m.member_id FROM action_members m JOIN broadcasts b ON b.id = m.action_id
WHERE m.action_id = @rest_of AND m.place <= @remaining
  AND NOT EXISTS (SELECT FROM events e WHERE e.source_id = b.source_id AND e.account_id = m.account_id OFFSET 0);

-- name: FindEventOfBroadcast :one
-- A broadcast that has ended keeps no payload, so its rest takes it from one of its events. There is none if any is withdrawn.
SELECT e.id, e.payload, e.payload_sealed FROM broadcasts b JOIN events e ON e.source_id = b.source_id
WHERE b.id = @id AND NOT EXISTS (
    SELECT FROM events o WHERE o.source_id = b.source_id
      AND (EXISTS (SELECT FROM withdrawals w WHERE w.event_id = o.id) OR EXISTS (SELECT FROM events_being_withdrawn w WHERE w.event_id = o.id)))
LIMIT 1;

-- name: ListBroadcastsOfPeriod :many
-- Those that began in a period, and were still running at its end.
SELECT a.id, b.source_id, (a.state = 'running')::boolean AS running FROM actions a JOIN broadcasts b ON b.id = a.id
WHERE a.account_id IS NULL AND a.created_at >= @since AND a.created_at < @until AND coalesce(a.ended_at, 'infinity') >= @until
  AND (cardinality(@patterns::text[]) = 0 OR b.type ILIKE ANY(@patterns::text[]))
ORDER BY a.id;

-- name: LeaveOutOfBroadcasts :exec
-- It waits for each one's step.
DELETE FROM action_members m
WHERE m.action_id = ANY(ARRAY(SELECT a.id FROM actions a WHERE a.id = ANY(@ids::text[]) ORDER BY a.id FOR NO KEY UPDATE)) AND m.member_id = ANY(@account_ids::text[]);

-- name: EraseBroadcastHashes :many
-- Returns the broadcasts that the events came from, and those that went on with them.
WITH RECURSIVE erased AS (
    UPDATE broadcasts SET request_hash = NULL
    WHERE source_id = ANY(ARRAY(SELECT e.source_id FROM events e WHERE e.id = ANY(@event_ids::text[]) AND e.source_id IS NOT NULL))
    RETURNING id
), chain AS (
    SELECT erased.id FROM erased UNION SELECT a.id FROM actions a JOIN chain ON a.rest_of = chain.id
)
SELECT chain.id::text FROM chain;
