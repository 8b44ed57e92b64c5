-- These look across accounts. Only the staff console and the operator's own checks call them.

-- name: FindAccountByID :many
-- The accounts that hold an id, and what to focus on in each.
SELECT e.account_id::text AS account_id, e.id::text AS focus FROM events e WHERE e.id = @id
UNION ALL SELECT d.account_id, d.id FROM deliveries d WHERE d.id = @id
UNION ALL SELECT a.account_id, a.delivery_id FROM attempts a WHERE a.id = @id
UNION ALL SELECT p.account_id, p.id FROM endpoints p WHERE p.id = @id
UNION ALL SELECT r.account_id, r.endpoint_id FROM recoveries r WHERE r.id = @id
UNION ALL SELECT m.account_id, '' FROM memberships m WHERE m.user_id = @id
UNION ALL SELECT k.account_id, '' FROM api_keys k WHERE k.id = @id AND k.account_id IS NOT NULL
LIMIT 50;

-- name: FindEventsByKey :many
-- The events, in any account, with one of the names as their webhook id, eventId or idempotency key.
SELECT w.account_id::text AS account_id, w.id::text AS id, w.webhook_id::text AS name, 'webhook id'::text AS kind FROM events w WHERE w.webhook_id = ANY(@names::text[])
UNION ALL SELECT x.account_id, x.id, x.svix_event_id, 'eventId' FROM events x WHERE x.svix_event_id = ANY(@names::text[])
UNION ALL SELECT k.account_id, k.id, k.idempotency_key, 'idempotency key' FROM events k WHERE k.idempotency_key = ANY(@names::text[])
LIMIT 100;

-- name: FindAccountsBySubject :many
-- A subject says whom a payload is about, so an account that has not let the staff member in is left out.
SELECT found.account_id, found.subject::text AS subject FROM (SELECT DISTINCT e.account_id, e.subject FROM events e WHERE e.subject = ANY(@names::text[]) OFFSET 0) found
WHERE NOT closed_to_staff(found.account_id, @staff_id::text) LIMIT 100;

-- name: FindAccountsNamed :many
-- The accounts whose whole id or name is one of the texts, with the text's place in the list.
SELECT a.id, asked.place::int AS place FROM unnest(@texts::text[]) WITH ORDINALITY asked (name, place)
JOIN (SELECT n.id, unnest(ARRAY[lower(n.id) COLLATE "default", lower(n.name)]) AS name FROM accounts n WHERE NOT n.deleting) a ON a.name = lower(asked.name)
ORDER BY asked.place, a.id LIMIT 50;

-- name: FindAccountsByName :many
SELECT id FROM accounts WHERE strpos(lower(id), lower(@text)) > 0 OR strpos(lower(name), lower(@text)) > 0
ORDER BY lower(id) <> lower(@text), id LIMIT 50;

-- name: FindAccountsByMember :many
SELECT m.account_id FROM users u JOIN memberships m ON m.user_id = u.id WHERE u.email = @email LIMIT 50;

-- name: FindAccountsByLoggedAddress :many
-- The actions are those of audit_log_by_address and audit_log_by_embedded_visitor.
SELECT l.account_id::text AS account_id, l.action FROM audit_log l
WHERE l.subject_name = @email AND l.action IN ('made a portal link for', 'invited', 'removed the member') AND l.account_id IS NOT NULL
UNION SELECT v.account_id::text, v.action FROM audit_log v WHERE v.actor = @email AND v.action = 'opened the portal inside our app'
ORDER BY action DESC LIMIT 150;

-- name: FindAccountsByAlertEmail :many
SELECT id FROM accounts WHERE @email::text = ANY(alert_emails) LIMIT 50;

-- name: FindAccountsByHost :many
-- Endpoints on the host or a subdomain of it.
SELECT DISTINCT e.account_id FROM endpoints e
CROSS JOIN LATERAL (SELECT lower(substring(e.url FROM '^(?:[^/]*://)?(?:[^/?#]*@)?(\[[^]]*\]|[^/?#:]*)')) AS host) named
WHERE e.status <> 'deleted' AND right('.' || named.host, length(@host::text) + 1) = '.' || @host::text
ORDER BY e.account_id
LIMIT 50;

-- name: FindEndpointsByMaskedURL :many
-- All the customers of one automation service may have the same.
SELECT account_id, id, url_sealed FROM endpoints WHERE url = @url AND status <> 'deleted' ORDER BY account_id, id LIMIT 50000;

-- name: ListTopAccounts :many
-- The accounts with the most failing endpoints, by the cache, and the newest ones.
-- The first page of all accounts is among these.
(SELECT a.id FROM (
     SELECT f.account_id, count(*) AS failing FROM failing_endpoints f WHERE f.last_failure_at > now() - interval '3 days' GROUP BY 1
 ) counts JOIN accounts a ON a.id = counts.account_id
 ORDER BY counts.failing DESC, a.created_at DESC LIMIT 50)
UNION
(SELECT n.id FROM accounts n WHERE NOT n.deleting AND n.id <> '_operator' ORDER BY n.created_at DESC LIMIT 50)
UNION SELECT '_operator';

-- name: ListAccountSummaries :many
-- Up to 50 of the given accounts. Those with failing endpoints come first.
SELECT a.id, a.name, summary.endpoints::bigint AS endpoints, summary.failing::bigint AS failing
FROM accounts a
CROSS JOIN LATERAL (
    SELECT count(*) FILTER (WHERE e.callback_host IS NULL) AS endpoints,
           count(*) FILTER (WHERE e.status = 'active' AND (
               SELECT max(f.sent_at) FROM failures f WHERE f.endpoint_id = e.id) > greatest(now() - interval '3 days', (
               SELECT max(s.sent_at) FROM successes s WHERE s.endpoint_id = e.id))) AS failing
    FROM endpoints e WHERE e.account_id = a.id AND e.status <> 'deleted'
) summary
WHERE NOT a.deleting AND (a.id <> '_operator' OR summary.endpoints > 0)
  AND a.id = ANY(@account_ids::text[])
ORDER BY summary.failing DESC, a.created_at DESC
LIMIT 50;

-- name: FindAccountEventsByKey :many
-- FindEventsByKey in one account.
SELECT e.id, e.type, e.test, e.created_at, e.idempotency_key, e.webhook_id, e.svix_event_id FROM events e
WHERE e.account_id = @account_id AND e.id = ANY(ARRAY(
    SELECT w.id FROM events w WHERE w.account_id = @account_id AND w.webhook_id = ANY(@names::text[])
    UNION ALL SELECT x.id FROM events x WHERE x.account_id = @account_id AND x.svix_event_id = ANY(@names::text[])
    UNION ALL SELECT k.id FROM events k WHERE k.account_id = @account_id AND k.idempotency_key = ANY(@names::text[])))
ORDER BY e.sequence DESC LIMIT @row_limit;
