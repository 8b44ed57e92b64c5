-- The lateral subqueries with LIMIT 1 below fix the join order. owed_sends
-- swings between empty and millions of rows, so its statistics cannot.
-- "delivered" is not read from the successes view: while attempts is small, a
-- walk of that view's whole partial index looks cheaper than a probe.

-- name: LockEndpoints :many
-- Locks in one order, so that two workers cannot deadlock.
SELECT id, account_id, status, url_sealed, callback_host, rate_limit, ordered
FROM endpoints WHERE id = ANY(@ids::text[]) ORDER BY id FOR NO KEY UPDATE;

-- name: LeaseDueSends :many
UPDATE owed_sends
SET lease_token = @lease_token::bigint,
    leased_at = statement_timestamp(),
    leased_until = statement_timestamp() + interval '1 millisecond' * (sqlc.arg(grace_ms)::bigint + picked.timeout_ms),
    leased_url = picked.url
FROM (
    SELECT due.id, coalesce(d.callback_url, e.url) AS url, coalesce(d.callback_sealed, e.url_sealed) AS url_sealed,
           e.secret_sealed, e.extras_sealed, e.capture_bytes, d.policy_version_id, d.test, v.timeout_ms,
           ev.type, ev.payload, ev.created_at
    FROM (SELECT unnest(@endpoint_ids::text[]) AS id, unnest(@shares::int[]) AS share, unnest(@ceilings::int[]) AS ceiling,
                 unnest(@heads::bigint[]) AS head) offer
    CROSS JOIN LATERAL (SELECT * FROM endpoints WHERE id = offer.id LIMIT 1) e
    CROSS JOIN LATERAL (
        SELECT w.id, w.delivery_id, w.event_id FROM owed_sends w
        WHERE w.endpoint_id = e.id AND w.leased_until IS NULL AND w.due_at <= statement_timestamp()
          AND (NOT e.ordered OR w.sequence IS NULL OR w.id = offer.head)
        ORDER BY w.due_at
        LIMIT greatest(0, least(offer.share, least(offer.ceiling, e.max_in_flight) - (
            SELECT count(*) FROM owed_sends l
            WHERE l.endpoint_id = e.id AND l.leased_until > statement_timestamp())))
    ) due
    CROSS JOIN LATERAL (
        SELECT policy_version_id, callback_url, callback_sealed, test FROM deliveries WHERE id = due.delivery_id LIMIT 1) d
    CROSS JOIN LATERAL (SELECT timeout_ms FROM retry_policy_versions WHERE id = d.policy_version_id LIMIT 1) v
    CROSS JOIN LATERAL (SELECT type, payload, created_at FROM events WHERE id = due.event_id LIMIT 1) ev
) picked
-- Written as an array so that the only way to the row is a probe of its key.
WHERE owed_sends.id = ANY(ARRAY[picked.id])
RETURNING sqlc.embed(owed_sends), picked.policy_version_id, picked.url_sealed, picked.secret_sealed, picked.extras_sealed,
          picked.capture_bytes, picked.test, picked.type AS event_type, picked.payload, picked.created_at AS event_created_at,
          (SELECT count(*) FILTER (WHERE a.status BETWEEN 200 AND 299) > 0
           FROM attempts a WHERE a.delivery_id = owed_sends.delivery_id)::boolean AS delivered;

-- name: GetPolicyVersion :one
SELECT * FROM retry_policy_versions WHERE id = @id;

-- name: EndLeases :many
-- Whoever removes a leased row, the worker or a reaper, writes its attempt.
DELETE FROM owed_sends o
WHERE o.id = ANY(@ids::bigint[]) AND o.lease_token = ANY(@lease_tokens::bigint[])
RETURNING o.id, (SELECT count(*) FILTER (WHERE a.status BETWEEN 200 AND 299) > 0
                 FROM attempts a WHERE a.delivery_id = o.delivery_id)::boolean AS delivered;

-- name: InsertAttempts :copyfrom
INSERT INTO attempts (id, account_id, event_id, endpoint_id, delivery_id, trigger, number, total, requested_by, url,
                      sent_at, duration_ms, status, failure_kind, error, location, retry_after_ms, next_attempt_at,
                      remote_address, dns_ms, connect_ms, tls_ms, first_byte_ms, response_prefix, sample, test, recovery_id)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23, $24,
        $25, $26, $27);

-- name: InsertOwedSends :copyfrom
INSERT INTO owed_sends (account_id, event_id, endpoint_id, delivery_id, trigger, number, interruptions,
                        requested_by, recovery_id, sequence, due_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11);

-- name: CancelRetries :exec
DELETE FROM owed_sends
WHERE delivery_id = ANY(@delivery_ids::text[]) AND trigger = 'automatic' AND lease_token IS NULL;

-- name: CancelEndpointSends :many
DELETE FROM owed_sends WHERE id = ANY(ARRAY(
    SELECT o.id FROM owed_sends o WHERE o.endpoint_id = @endpoint_id AND o.leased_until IS NULL LIMIT @row_limit))
RETURNING delivery_id;

-- name: ListWaitingEndpoints :many
-- For each endpoint with unleased sends: whether one is due, and the seconds
-- until the next falls due, at most the horizon. The recursion hops from one
-- endpoint to the next in the index, so a backlog costs no more than one send.
WITH RECURSIVE heads AS (
    (SELECT o.endpoint_id, o.due_at FROM owed_sends o
     WHERE o.leased_until IS NULL ORDER BY o.endpoint_id, o.due_at LIMIT 1)
    UNION ALL
    SELECT n.endpoint_id, n.due_at FROM heads h CROSS JOIN LATERAL (
        SELECT o.endpoint_id, o.due_at FROM owed_sends o
        WHERE o.leased_until IS NULL AND o.endpoint_id > h.endpoint_id
        ORDER BY o.endpoint_id, o.due_at LIMIT 1) n
)
SELECT h.endpoint_id::text AS endpoint_id,
       (h.due_at <= statement_timestamp())::boolean AS due,
       least(@horizon_seconds::float8, extract(epoch FROM (
           SELECT min(o.due_at) FROM owed_sends o
           WHERE o.endpoint_id = h.endpoint_id AND o.leased_until IS NULL AND o.due_at > statement_timestamp()
       ) - statement_timestamp()))::float8 AS next_in_seconds
FROM heads h
WHERE h.due_at < statement_timestamp() + make_interval(secs => @horizon_seconds::float8)
  AND (SELECT e.status FROM endpoints e WHERE e.id = h.endpoint_id) <> 'paused';

-- name: ListExpiredLeases :many
-- A worker may have held its result through an outage, so a lease counts as
-- dead only once Postgres has been back for as long as the lease lasted.
SELECT sqlc.embed(o), sqlc.embed(v), d.test, statement_timestamp()::timestamptz AS now
FROM owed_sends o
CROSS JOIN LATERAL (SELECT policy_version_id, test FROM deliveries WHERE id = o.delivery_id LIMIT 1) d
JOIN retry_policy_versions v ON v.id = d.policy_version_id
WHERE o.leased_until < statement_timestamp()
  AND o.leased_until - o.leased_at <= least(statement_timestamp() - pg_postmaster_start_time(),
                                            make_interval(secs => @reachable_seconds::float8))
LIMIT @row_limit;

-- name: LockReplayTargets :many
SELECT d.id, d.event_id, d.event_type, d.endpoint_id, e.status, e.ordered
FROM deliveries d JOIN endpoints e ON e.id = d.endpoint_id
WHERE d.account_id = @account_id AND d.id = ANY(@ids::text[])
ORDER BY e.id, d.created_at, d.id
FOR NO KEY UPDATE OF e;

-- name: OweReplay :execrows
INSERT INTO owed_sends (account_id, event_id, endpoint_id, delivery_id, trigger, requested_by, due_at)
VALUES (@account_id, @event_id, @endpoint_id, @delivery_id, 'replay', @requested_by::text, statement_timestamp())
ON CONFLICT (delivery_id, trigger) DO NOTHING;
