-- name: LockEventCounters :exec
-- Locks in one order, so that two groups cannot deadlock.
SELECT account_id, last_sequence FROM event_counters
WHERE account_id = ANY(@account_ids::text[])
ORDER BY account_id
FOR NO KEY UPDATE;

-- name: FindPublished :many
-- The events that have one of the idempotency keys, webhook ids or source ids in the account beside it, and the newest with each eventId.
SELECT e.id, e.account_id, e.type, coalesce(e.idempotency_key, '')::text AS idempotency_key, e.request_hash, e.created_at,
       coalesce(e.webhook_id, '')::text AS webhook_id, coalesce(e.source_id::text, '')::text AS source_id, e.channels,
       coalesce(e.svix_event_id, '')::text AS svix_event_id,
       ARRAY(SELECT d.id FROM deliveries d WHERE d.event_id = e.id AND d.requested_by IS NULL ORDER BY d.id)::text[] AS delivery_ids,
       ARRAY(SELECT d.endpoint_id FROM deliveries d WHERE d.event_id = e.id AND d.requested_by IS NULL ORDER BY d.id)::text[] AS endpoint_ids,
       coalesce((SELECT d.id FROM deliveries d WHERE d.event_id = e.id AND d.callback_url IS NOT NULL), '')::text AS callback_id
FROM (SELECT unnest(@account_ids::text[]) AS account_id, nullif(unnest(@keys::text[]), '') AS key,
             nullif(unnest(@webhook_ids::text[]), '') AS webhook_id, nullif(unnest(@source_ids::text[]), '')::uuid AS source_id,
             nullif(unnest(@svix_event_ids::text[]), '') AS svix_event_id) asked
CROSS JOIN LATERAL (
    (SELECT * FROM events k WHERE k.idempotency_key = asked.key AND k.account_id = asked.account_id LIMIT 1)
    UNION ALL
    (SELECT * FROM events w WHERE w.webhook_id = asked.webhook_id AND w.account_id = asked.account_id LIMIT 1)
    UNION ALL
    (SELECT * FROM events s WHERE s.source_id = asked.source_id AND s.account_id = asked.account_id LIMIT 1)
    UNION ALL
    (SELECT * FROM events x WHERE x.svix_event_id = asked.svix_event_id AND x.account_id = asked.account_id ORDER BY x.created_at DESC LIMIT 1)
) e;

-- name: TryLockEventCounters :many
-- One row for each account that exists. last_sequence is -1 if another
-- transaction holds its counter. The time is read after the lock is taken.
SELECT c.account_id, coalesce((
           SELECT sequence_floor(l.last_sequence, l.epoch) FROM event_counters l WHERE l.account_id = c.account_id FOR NO KEY UPDATE SKIP LOCKED
       ), -1)::bigint AS last_sequence, clock_timestamp()::timestamptz AS now, (SELECT i.schemas_version FROM installation i)::bigint AS schemas_version
FROM event_counters c WHERE c.account_id = ANY(@account_ids::text[]);

-- name: ListSubscribers :many
SELECT id, account_id, event_types, channels, status, filter, version, alerts, coalesce(retry_policy, '')::text AS retry_policy
FROM endpoints
WHERE account_id = ANY(@account_ids::text[]) AND status <> 'deleted' AND callback_host IS NULL
ORDER BY account_id, id;

-- name: InsertPublished :exec
-- Writes a whole group: counters, events and deliveries. An event's channels come joined by commas. The caller holds the
-- counters' locks, which keep the accounts and their endpoints from being deleted.
WITH new_events AS (
    INSERT INTO events (id, account_id, sequence, type, payload_sealed, payload_bytes, idempotency_key, request_hash, filtered_out, subject,
                        webhook_id, channels, source_id, traceparent, svix_event_id, version, ordering_key, stale_at, alert, created_at)
    SELECT unnest(@event_ids::text[]), unnest(@account_ids::text[]), unnest(@sequences::bigint[]),
           unnest(@types::text[]), unnest(@payloads_sealed::bytea[]), unnest(@payload_bytes::int[]), nullif(unnest(@keys::text[]), ''),
           unnest(@request_hashes::bytea[]), nullif(unnest(@filtered_out::text[]), '')::jsonb, nullif(unnest(@subjects::text[]), ''),
           nullif(unnest(@webhook_ids::text[]), ''), string_to_array(nullif(unnest(@channels::text[]), ''), ','),
           nullif(unnest(@source_ids::text[]), '')::uuid, nullif(unnest(@traceparents::text[]), ''),
           nullif(unnest(@svix_event_ids::text[]), ''), nullif(unnest(@versions::text[]), ''), nullif(unnest(@ordering_keys::text[]), ''),
           nullif(unnest(@stale_at::timestamptz[]), '0001-01-01Z'), unnest(@alerts::boolean[]), @created_at
    RETURNING account_id, sequence
), counters AS (
    UPDATE event_counters c
    SET last_sequence = (SELECT max(n.sequence) FROM new_events n WHERE n.account_id = c.account_id), epoch = database_epoch()
    WHERE c.account_id = ANY(@account_ids::text[])
), fanned AS (
    SELECT unnest(@delivery_ids::text[]) AS id, unnest(@delivery_accounts::text[]) AS account_id,
           unnest(@delivery_events::text[]) AS event_id, unnest(@delivery_endpoints::text[]) AS endpoint_id,
           unnest(@delivery_types::text[]) AS event_type, nullif(unnest(@delivery_policies::text[]), '') AS retry_policy,
           nullif(unnest(@callback_urls::text[]), '') AS callback_url, unnest(@callbacks_sealed::bytea[]) AS callback_sealed,
           unnest(@filters_put_off::boolean[]) AS put_off, nullif(unnest(@deliveries_stale_at::timestamptz[]), '0001-01-01Z') AS stale_at
), new_deliveries AS (
    INSERT INTO deliveries (id, account_id, event_id, endpoint_id, event_type, callback_url, callback_sealed,
                            created_at, stale_at, late_filter, policy_version_id)
    -- An endpoint of another account than the event's gives a null, which is refused.
    SELECT f.id, (SELECT CASE WHEN p.account_id = f.account_id THEN p.account_id END FROM endpoints p WHERE p.id = f.endpoint_id),
           f.event_id, f.endpoint_id, f.event_type, f.callback_url, f.callback_sealed, @created_at, f.stale_at, CASE WHEN f.put_off THEN 'put_off' END,
           -- The endpoint's policy wins over the event type's, and that over the default.
           (SELECT p.version_id FROM retry_policies p WHERE p.name = coalesce(
               f.retry_policy,
               (SELECT t.retry_policy FROM event_types t WHERE lower(t.name) = lower(f.event_type)),
               @default_policy::text))
    FROM fanned f
)
SELECT 1;

-- name: InsertTestEvent :one
WITH counter AS (
    UPDATE event_counters SET last_sequence = last_sequence + 1 WHERE account_id = @account_id RETURNING last_sequence
)
INSERT INTO events (id, account_id, sequence, type, payload_sealed, payload_bytes, version, alert, test, created_at)
SELECT @id, @account_id, last_sequence, @type, @payload_sealed, @payload_bytes::int, @version, @alert, true, clock_timestamp() FROM counter
RETURNING *;

-- name: ResolvePolicy :one
-- The endpoint's policy wins over the event type's, and that over the default.
SELECT v.* FROM retry_policies p JOIN retry_policy_versions v ON v.id = p.version_id
WHERE p.name = coalesce(
    sqlc.narg(endpoint_policy)::text,
    (SELECT t.retry_policy FROM event_types t WHERE lower(t.name) = lower(@event_type)),
    @default_policy::text);

-- name: KeepTestPolicy :one
-- Finds or makes the policy version for test events: one attempt, with the given
-- timeout. Its name has a space, so it cannot clash with a named policy.
WITH found AS (
    SELECT id FROM retry_policy_versions WHERE name = 'test event' AND timeout_ms = @timeout_ms::bigint LIMIT 1
), made AS (
    INSERT INTO retry_policy_versions (name, delays_ms, max_attempts, jitter, max_gap_ms, honor_retry_after, timeout_ms)
    SELECT 'test event', '{0}', 1, 0, 0, false, @timeout_ms::bigint WHERE NOT EXISTS (SELECT FROM found)
    RETURNING id
)
SELECT id FROM found UNION ALL SELECT id FROM made;

-- name: FindDelivery :one
SELECT id FROM deliveries WHERE account_id = @account_id AND event_id = @event_id AND endpoint_id = @endpoint_id;

-- name: InsertRequestedDelivery :execrows
-- The caller holds the endpoint's lock. The event's lock keeps retention from deleting it unaware of this delivery.
INSERT INTO deliveries (id, account_id, event_id, endpoint_id, event_type, policy_version_id, test, requested_by, created_at, stale_at)
SELECT @id::text, e.account_id, e.id, p.id, e.type, @policy_version_id::bigint, e.test, @requested_by::text, e.created_at,
       CASE WHEN e.stale_at > now() THEN e.stale_at END
FROM events e JOIN endpoints p ON p.account_id = e.account_id WHERE e.id = @event_id AND p.id = @endpoint_id
FOR KEY SHARE OF e;

-- name: ListPayloads :many
SELECT e.id, e.version, e.payload, e.payload_sealed FROM events e
WHERE e.id = ANY(@ids::text[]) AND NOT EXISTS (SELECT FROM withdrawals w WHERE w.event_id = e.id OFFSET 0);

-- name: ListTypeLifetimes :many
SELECT lower(name)::text AS name, ttl_seconds::int AS ttl_seconds FROM event_types WHERE ttl_seconds IS NOT NULL;
