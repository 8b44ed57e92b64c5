-- These look across accounts. Only the staff console and the operator's own checks call them.

-- name: FindAccountByID :many
-- The accounts that hold an id or an idempotency key, and what to focus on in each.
SELECT e.account_id::text AS account_id, e.id::text AS focus FROM events e WHERE e.id = @id
UNION ALL SELECT d.account_id, d.id FROM deliveries d WHERE d.id = @id
UNION ALL SELECT a.account_id, a.delivery_id FROM attempts a WHERE a.id = @id
UNION ALL SELECT p.account_id, p.id FROM endpoints p WHERE p.id = @id
UNION ALL SELECT r.account_id, r.endpoint_id FROM recoveries r WHERE r.id = @id
UNION ALL SELECT m.account_id, '' FROM memberships m WHERE m.user_id = @id
UNION ALL SELECT k.account_id, '' FROM api_keys k WHERE k.id = @id AND k.account_id IS NOT NULL
UNION ALL SELECT k.account_id, k.id FROM events k WHERE k.idempotency_key = @key::text
LIMIT 50;

-- name: FindAccountsByName :many
SELECT id FROM accounts WHERE strpos(lower(id), lower(@text)) > 0 OR strpos(lower(name), lower(@text)) > 0
ORDER BY lower(id) <> lower(@text), id LIMIT 50;

-- name: FindAccountsByMember :many
SELECT m.account_id FROM users u JOIN memberships m ON m.user_id = u.id WHERE u.email = @email LIMIT 50;

-- name: FindAccountsByAlertEmail :many
SELECT id FROM accounts WHERE @email::text = ANY(alert_emails) LIMIT 50;

-- name: FindEndpointsByHost :many
-- The host itself or a name under it, with the URL that is asked for first.
SELECT e.account_id, e.id, e.url FROM endpoints e
CROSS JOIN LATERAL (SELECT lower(substring(e.url FROM '^(?:[^/]*://)?(?:[^/?#]*@)?(\[[^]]*\]|[^/?#:]*)')) AS host) named
WHERE e.status <> 'deleted' AND right('.' || named.host, length(@host::text) + 1) = '.' || @host::text
ORDER BY e.url <> @url::text, e.account_id, e.id
LIMIT 50;

-- name: ListAccountStandings :many
-- The given accounts or, with none given, all. Those with failing endpoints come first.
SELECT a.id, a.name, standing.endpoints::bigint AS endpoints, standing.failing::bigint AS failing
FROM accounts a
CROSS JOIN LATERAL (
    SELECT count(*) FILTER (WHERE e.callback_host IS NULL) AS endpoints,
           count(*) FILTER (WHERE e.status = 'active' AND (
               SELECT max(f.sent_at) FROM failures f WHERE f.endpoint_id = e.id) > greatest(now() - interval '3 days', (
               SELECT max(s.sent_at) FROM successes s WHERE s.endpoint_id = e.id))) AS failing
    FROM endpoints e WHERE e.account_id = a.id AND e.status <> 'deleted'
) standing
WHERE NOT a.deleting AND (a.id <> '_operator' OR standing.endpoints > 0)
  AND (cardinality(@account_ids::text[]) = 0 OR a.id = ANY(@account_ids::text[]))
ORDER BY standing.failing DESC, a.created_at DESC
LIMIT 50;

-- name: ListLateEndpoints :many
-- Endpoints with a send overdue and nothing in flight, so that nothing of the
-- customer's explains the wait. It hops as ListWaitingEndpoints does.
WITH RECURSIVE heads AS (
    (SELECT o.endpoint_id, o.due_at FROM owed_sends o
     WHERE o.leased_until IS NULL ORDER BY o.endpoint_id, o.due_at LIMIT 1)
    UNION ALL
    SELECT n.endpoint_id, n.due_at FROM heads h CROSS JOIN LATERAL (
        SELECT o.endpoint_id, o.due_at FROM owed_sends o
        WHERE o.leased_until IS NULL AND o.endpoint_id > h.endpoint_id
        ORDER BY o.endpoint_id, o.due_at LIMIT 1) n
)
SELECT e.id, e.account_id, extract(epoch FROM now() - late.since)::float8 AS late_seconds
FROM heads h JOIN endpoints e ON e.id = h.endpoint_id
CROSS JOIN LATERAL (
    -- A send that waited for a pause or for its turn is late only from when that ended.
    SELECT greatest(h.due_at, e.enabled_at,
                    (SELECT max(s.sent_at) FROM successes s WHERE s.endpoint_id = e.id),
                    (SELECT f.sent_at + f.duration_ms * interval '1 millisecond' FROM failures f
                     WHERE f.endpoint_id = e.id ORDER BY f.sent_at DESC LIMIT 1)) AS since
) late
WHERE h.due_at < now() AND e.status = 'active' AND late.since < now()
  AND NOT EXISTS (SELECT FROM owed_sends l WHERE l.endpoint_id = e.id AND l.leased_until > now())
ORDER BY late.since;

-- name: CountOwedSends :one
SELECT count(*) AS owed, count(*) FILTER (WHERE leased_until IS NOT NULL) AS in_flight,
       count(*) FILTER (WHERE leased_until IS NULL AND due_at <= now()) AS due
FROM owed_sends;
