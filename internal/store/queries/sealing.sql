-- Sealing what an earlier release stored. No statement waits for a row, so none can deadlock with an erasure or retention.

-- name: GetUnsealed :many
SELECT * FROM unsealed_events;

-- name: LockUnsealed :many
SELECT * FROM unsealed_events FOR UPDATE SKIP LOCKED;

-- name: ListEventSizesBefore :many
SELECT e.id, coalesce(octet_length(e.payload), 0)::int AS plain_bytes FROM events e WHERE e.id < @before_id ORDER BY e.id DESC LIMIT @row_limit;

-- name: LockUnsealedEvents :many
-- The JSON null stays plain: it gives nothing away, and stands for an erased payload.
SELECT e.id, e.account_id, e.payload, coalesce(e.idempotency_key, '')::text AS idempotency_key, e.request_hash, e.filtered_out FROM events e
WHERE e.id = ANY(@event_ids::text[]) AND e.payload <> 'null' FOR NO KEY UPDATE NOWAIT;

-- name: SealEvents :exec
UPDATE events e SET payload = NULL, payload_bytes = octet_length(e.payload), payload_sealed = sealed.payload,
    request_hash = sealed.request_hash, filtered_out = nullif(sealed.filtered_out, '')::jsonb
FROM (SELECT unnest(@event_ids::text[]) AS id, unnest(@payloads::bytea[]) AS payload, unnest(@request_hashes::bytea[]) AS request_hash,
             unnest(@filtered_out::text[]) AS filtered_out) sealed
WHERE e.id = ANY(ARRAY[sealed.id]);

-- name: LockQuotingAttempts :many
SELECT a.id, a.event_id, a.failure_kind, a.error, a.location, a.response_prefix FROM attempts a
WHERE a.delivery_id = ANY(ARRAY(SELECT d.id FROM deliveries d WHERE d.event_id = ANY(@event_ids::text[]))) AND a.id > @after_id
  AND (a.response_prefix IS NOT NULL OR a.location IS NOT NULL OR a.failure_kind IN ('transform', 'invalid_response') AND a.error <> '[erased]')
ORDER BY a.id || '' LIMIT @row_limit FOR NO KEY UPDATE NOWAIT;

-- name: SealAttempt :exec
UPDATE attempts SET error = @error, location = @location, response_prefix = @response_prefix WHERE id = @id;

-- name: LockMismatches :many
SELECT event_id, problem FROM schema_mismatches WHERE event_id = ANY(@event_ids::text[]) FOR NO KEY UPDATE NOWAIT;

-- name: SealMismatch :exec
UPDATE schema_mismatches SET problem = @problem WHERE event_id = @event_id;

-- name: LockUnsealedBroadcasts :many
SELECT id, payload, payload_sealed, coalesce(idempotency_key, '')::text AS idempotency_key, request_hash FROM broadcasts
WHERE payload IS NOT NULL OR octet_length(request_hash) = 32 LIMIT @row_limit FOR NO KEY UPDATE NOWAIT;

-- name: SealBroadcast :exec
UPDATE broadcasts SET payload = NULL, payload_sealed = @payload_sealed, request_hash = @request_hash WHERE id = @id;

-- name: AdvanceUnsealed :exec
UPDATE unsealed_events SET before_id = @before_id, done = done + @events;

-- name: EndUnsealed :exec
DELETE FROM unsealed_events;
