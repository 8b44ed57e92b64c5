-- name: TryPruningLock :one
-- One process prunes at a time. The number is arbitrary.
SELECT pg_try_advisory_xact_lock(7265746);

-- name: MoveHistoryMark :exec
UPDATE installation SET history_pruned_before = greatest(history_pruned_before, @before::timestamptz);

-- name: FindEndpointsWithOldAttempts :one
-- Looks at the next row_limit endpoints. "last" is where to go on, or empty at the end.
SELECT (CASE WHEN count(*) = @row_limit::int THEN max(e.id) ELSE '' END)::text AS last,
       (array_agg(e.id) FILTER (WHERE EXISTS (
           SELECT FROM attempts_by_time a WHERE a.endpoint_id = e.id AND a.sent_at < @before OFFSET 0)))::text[] AS ids
FROM (SELECT n.id FROM endpoints n WHERE n.id > @after::text ORDER BY n.id LIMIT @row_limit::int) e;

-- name: ListOldAttempts :many
SELECT old.delivery_id, old.sent_at FROM (
    (SELECT s.delivery_id, s.sent_at FROM successes s
     WHERE s.endpoint_id = @endpoint_id AND s.sent_at > @after AND s.sent_at < @before ORDER BY s.sent_at LIMIT @row_limit)
    UNION ALL
    (SELECT f.delivery_id, f.sent_at FROM failures f
     WHERE f.endpoint_id = @endpoint_id AND f.sent_at > @after AND f.sent_at < @before ORDER BY f.sent_at LIMIT @row_limit)
    UNION ALL
    (SELECT a.delivery_id, a.sent_at FROM attempts a
     WHERE a.endpoint_id = @endpoint_id AND a.sent_at > @after AND a.sent_at < @before AND (a.test OR a.failure_kind IN ('interrupted', 'proxy'))
     ORDER BY a.sent_at LIMIT @row_limit)
) old
ORDER BY old.sent_at LIMIT @row_limit;

-- name: PruneAttempts :one
-- A delivery's attempts go together, by the age of the newest, and not while a send is
-- owed. It returns the deliveries whose attempts it deleted.
WITH done AS (
    SELECT ARRAY(
        SELECT asked.id FROM (SELECT DISTINCT unnest(@delivery_ids::text[]) AS id) asked
        WHERE (SELECT max(a.sent_at) FROM attempts a WHERE a.delivery_id = asked.id) < @before::timestamptz
          AND (SELECT count(*) FROM owed_sends o WHERE o.delivery_id = asked.id) = 0) AS ids
), causes AS (
    DELETE FROM delivery_causes WHERE delivery_id = ANY((SELECT ids FROM done)::text[])
), pruned AS (
    DELETE FROM attempts WHERE delivery_id = ANY((SELECT ids FROM done)::text[])
)
SELECT ids::text[] FROM done;

-- name: DeleteOldRecoveries :exec
-- A recovery's counts come from its attempts, so it is deleted when they are.
DELETE FROM recoveries WHERE ended_at < @before::timestamptz;

-- name: FindAccountsWithOldEvents :one
-- Like FindEndpointsWithOldAttempts.
SELECT (CASE WHEN count(*) = @row_limit::int THEN max(a.id) ELSE '' END)::text AS last,
       (array_agg(a.id) FILTER (WHERE (SELECT min(e.created_at) FROM events e WHERE e.account_id = a.id)
           < greatest(@before::timestamptz, now() - nullif(a.event_retention_days, 0) * interval '24 hours')))::text[] AS ids
FROM (SELECT n.id, n.event_retention_days FROM accounts n WHERE n.id > @after::text ORDER BY n.id LIMIT @row_limit::int) a;

-- name: ListClosedAccounts :many
SELECT id FROM accounts WHERE deleting;

-- name: ListOldEvents :many
SELECT id FROM events WHERE account_id = @account_id AND created_at < @before ORDER BY created_at, sequence LIMIT @row_limit;

-- name: ListEventsPastOwnRetention :many
-- It locks an account that has its own retention, so that a longer one holds from its commit.
WITH own AS MATERIALIZED (
    SELECT a.id, now() - a.event_retention_days * interval '24 hours' AS before, a.waiting_kept_until > now() AS sparing
    FROM accounts a WHERE a.id = @account_id AND a.event_retention_days > 0 FOR NO KEY UPDATE
)
SELECT old.id, old.created_at, (own.sparing IS TRUE AND EXISTS (
    SELECT FROM deliveries d JOIN owed_sends o ON o.delivery_id = d.id WHERE d.event_id = old.id OFFSET 0))::boolean AS spared
FROM own CROSS JOIN LATERAL (
    SELECT e.id, e.created_at, e.sequence FROM events e WHERE e.account_id = own.id AND e.created_at < own.before
    ORDER BY e.created_at, e.sequence LIMIT @row_limit) old
ORDER BY old.created_at, old.sequence;

-- name: MoveEventMark :exec
-- A recovery that had ended by then goes too, since its counts come from the attempts of those events.
WITH counted AS (DELETE FROM recoveries r WHERE r.account_id = @account_id AND r.ended_at <= @until::timestamptz)
UPDATE accounts SET events_deleted_until = greatest(events_deleted_until, @until::timestamptz) WHERE accounts.id = @account_id;

-- name: DeleteUnusedEndpoints :exec
-- Deleted endpoints and callback hosts, once their last delivery has gone. The
-- caller has locked the account's event counter, so no publish is about to use one.
-- One that keeps its import's key stays, or the next import would make it again.
DELETE FROM endpoints e
WHERE e.account_id = @account_id AND (e.status = 'deleted' OR e.callback_host IS NOT NULL) AND e.idempotency_key IS NULL
  AND NOT EXISTS (SELECT FROM deliveries d WHERE d.endpoint_id = e.id OFFSET 0)
  AND NOT EXISTS (SELECT FROM recoveries r WHERE r.endpoint_id = e.id AND r.ending IS NULL);

-- name: CloseAccount :many
-- Ends all access and all sending at once, and returns the ids of the former members.
WITH closed AS (UPDATE accounts SET deleting = true WHERE accounts.id = @id),
counter AS (DELETE FROM event_counters c WHERE c.account_id = @id),
keys AS (DELETE FROM api_keys k WHERE k.account_id = @id),
links AS (DELETE FROM tokens t WHERE t.account_id = @id),
logins AS (DELETE FROM sessions s WHERE s.account_id = @id),
impersonated AS (DELETE FROM impersonations i WHERE i.account_id = @id),
mail AS (DELETE FROM alert_mails o WHERE o.account_id = @id),
runs AS (UPDATE recoveries r SET ending = 'endpoint_off', ended_at = now() WHERE r.account_id = @id AND r.ending IS NULL),
disabled AS (UPDATE endpoints e SET status = 'deleted' WHERE e.account_id = @id)
DELETE FROM memberships m WHERE m.account_id = @id RETURNING m.user_id;

-- name: ListEndpointIDs :many
SELECT id FROM endpoints WHERE account_id = @account_id;

-- name: DeleteActionMembersOf :execrows
DELETE FROM action_members WHERE ctid = ANY(ARRAY(
    SELECT m.ctid FROM actions a CROSS JOIN LATERAL (SELECT ctid FROM action_members WHERE action_id = a.id LIMIT 5000) m
    WHERE a.account_id = @account_id::text LIMIT 5000));

-- name: DeleteEndpointsOf :exec
DELETE FROM endpoints WHERE account_id = @account_id;

-- name: DeleteClosedAccount :exec
-- Its id is free afterwards, so broadcasts and holds stop naming it. A hold with no accounts would be on all.
WITH counts AS (DELETE FROM count_log l WHERE l.account_id = @id), listed AS (DELETE FROM bulk_action_endpoints b WHERE b.account_id = @id),
awaited AS (UPDATE action_members m SET account_id = '' WHERE m.member_id = @id AND m.account_id = @id),
scopes AS (DELETE FROM hold_scopes s WHERE s.account_id = @id),
own_holds AS (DELETE FROM holds h WHERE h.accounts = ARRAY[@id::text]),
shared_holds AS (UPDATE holds h SET accounts = array_remove(h.accounts, @id::text) WHERE @id::text = ANY(h.accounts) AND cardinality(h.accounts) > 1)
DELETE FROM accounts WHERE accounts.id = @id AND deleting;

-- name: LockClosedAccount :execrows
SELECT id FROM accounts WHERE id = @id AND deleting FOR NO KEY UPDATE;
