-- name: LockEndpoints :many
-- Locks in one order, so that two workers cannot deadlock.
SELECT id, account_id, (status = 'active')::boolean AS active, (status IN ('disabled', 'deleted'))::boolean AS off,
       url_sealed, callback_host, rate_limit, ordered, by_key, max_in_flight, reduced_in_flight, retry_after_until, false AS busy,
       0::int AS account_max_in_flight, 0::int AS account_rate_limit, '{}'::bigint[] AS not_ended
FROM endpoints WHERE id = ANY(@ids::text[]) ORDER BY id FOR NO KEY UPDATE;

-- name: TryLockEndpoints :many
-- LockEndpoints without waiting. One that another transaction holds comes back as
-- busy, with values that may be out of date. This one also reads the account's limits, for a claim.
-- It removes the given leased sends of the endpoints that it has locked, and every row lists the others.
WITH locked AS (
    SELECT l.id, l.account_id, l.status, l.url_sealed, l.callback_host, l.rate_limit, l.ordered, l.by_key,
           l.max_in_flight, l.reduced_in_flight, l.retry_after_until
    FROM endpoints l WHERE l.id = ANY(@ids::text[]) FOR NO KEY UPDATE SKIP LOCKED
), ended AS (
    DELETE FROM owed_sends o
    WHERE o.id = ANY(@send_ids::bigint[]) AND o.lease_token = ANY(@lease_tokens::bigint[]) AND (o.endpoint_id IN (SELECT id FROM locked)) IS TRUE
    RETURNING o.id
)
SELECT id, account_id, (status = 'active')::boolean AS active, (status IN ('disabled', 'deleted'))::boolean AS off,
       url_sealed, callback_host, rate_limit, ordered, by_key, max_in_flight, reduced_in_flight, retry_after_until, false AS busy,
       account_max_in_flight, account_rate_limit,
       ARRAY(SELECT unnest(@send_ids::bigint[]) EXCEPT SELECT id FROM ended)::bigint[] AS not_ended
FROM locked CROSS JOIN LATERAL (
    SELECT a.max_in_flight AS account_max_in_flight, a.rate_limit AS account_rate_limit FROM accounts a WHERE a.id = locked.account_id LIMIT 1) limits
UNION ALL
SELECT e.id, e.account_id, false, false, e.url_sealed, e.callback_host, e.rate_limit, e.ordered, e.by_key,
       e.max_in_flight, e.reduced_in_flight, e.retry_after_until, true, 0, 0, '{}'
FROM endpoints e
WHERE e.id = ANY(ARRAY(SELECT unnest(@ids::text[]) EXCEPT SELECT id FROM locked));

-- name: LockEndpointOfDelivery :one
SELECT d.id, d.event_id, d.event_type, d.endpoint_id, e.status
FROM deliveries d JOIN endpoints e ON e.id = d.endpoint_id
WHERE d.account_id = @account_id AND d.id = @id
FOR NO KEY UPDATE OF e;
