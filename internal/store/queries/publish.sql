-- name: LockEventCounters :many
-- Locks in one order, so that two groups cannot deadlock.
SELECT account_id, last_sequence FROM event_counters
WHERE account_id = ANY(@account_ids::text[])
ORDER BY account_id
FOR NO KEY UPDATE;

-- name: FindPublished :many
SELECT e.id, e.account_id, e.type, e.idempotency_key::text AS idempotency_key, e.request_hash, e.created_at,
       ARRAY(SELECT d.id FROM deliveries d WHERE d.event_id = e.id ORDER BY d.id)::text[] AS delivery_ids,
       ARRAY(SELECT d.endpoint_id FROM deliveries d WHERE d.event_id = e.id ORDER BY d.id)::text[] AS endpoint_ids
FROM (SELECT unnest(@account_ids::text[]) AS account_id, unnest(@keys::text[]) AS key) asked
CROSS JOIN LATERAL (
    SELECT * FROM events WHERE idempotency_key = asked.key AND account_id = asked.account_id LIMIT 1
) e;

-- name: ListSubscribers :many
SELECT e.id, e.account_id, e.event_types, e.status,
       (SELECT p.version_id FROM retry_policies p
        WHERE p.name = coalesce(e.retry_policy, @default_policy::text))::bigint AS policy_version_id
FROM endpoints e
WHERE e.account_id = ANY(@account_ids::text[]) AND e.status <> 'deleted'
ORDER BY e.account_id, e.id;

-- name: InsertPublished :one
-- Writes a whole group: counters, events, deliveries and their first owed sends.
WITH new_events AS (
    INSERT INTO events (id, account_id, sequence, type, payload, idempotency_key, request_hash, created_at)
    SELECT unnest(@event_ids::text[]), unnest(@account_ids::text[]), unnest(@sequences::bigint[]),
           unnest(@types::text[]), unnest(@payloads::bytea[]), nullif(unnest(@keys::text[]), ''),
           unnest(@request_hashes::bytea[]), statement_timestamp()
    RETURNING account_id, sequence
), counters AS (
    UPDATE event_counters c
    SET last_sequence = (SELECT max(n.sequence) FROM new_events n WHERE n.account_id = c.account_id)
    WHERE c.account_id = ANY(@account_ids::text[])
), fanned AS (
    SELECT unnest(@delivery_ids::text[]) AS id, unnest(@delivery_accounts::text[]) AS account_id,
           unnest(@delivery_events::text[]) AS event_id, unnest(@delivery_endpoints::text[]) AS endpoint_id,
           unnest(@delivery_types::text[]) AS event_type, unnest(@delivery_policies::bigint[]) AS policy_version_id,
           unnest(@delivery_owed::boolean[]) AS owed
), new_deliveries AS (
    INSERT INTO deliveries (id, account_id, event_id, endpoint_id, event_type, policy_version_id, created_at)
    SELECT id, account_id, event_id, endpoint_id, event_type, policy_version_id, statement_timestamp() FROM fanned
), new_owed AS (
    INSERT INTO owed_sends (account_id, event_id, endpoint_id, delivery_id, trigger, number, due_at)
    SELECT account_id, event_id, endpoint_id, id, 'automatic', 1, statement_timestamp() FROM fanned WHERE owed
)
SELECT statement_timestamp()::timestamptz;
