-- name: ListHolds :many
SELECT * FROM holds ORDER BY created_at DESC, name;

-- name: DeleteHold :one
DELETE FROM holds WHERE name = @name RETURNING *;

-- name: CreateHold :one
WITH scopes AS (
    INSERT INTO hold_scopes (account_id, hold_id, patterns) SELECT unnest(@scope_accounts::text[]), @id::text, @patterns::text[]
)
INSERT INTO holds (id, name, reason, notice, event_types, accounts, created_by, created_at)
VALUES (@id::text, @name, @reason, @notice, @event_types, @accounts, @created_by, coalesce(sqlc.narg(created_at)::timestamptz, now()))
RETURNING *;

-- name: ListHoldsOnAccount :many
-- A suspension has no row in holds. A type that is hidden from the account is left out, and so is a hold on such types alone.
SELECT (h.id IS NULL)::boolean AS suspension, coalesce(h.notice, '')::text AS notice, shown.event_types::text[] AS event_types
FROM holds_in_force f LEFT JOIN holds h ON h.id = f.hold_id
CROSS JOIN LATERAL (SELECT ARRAY(SELECT t FROM unnest(h.event_types) t WHERE NOT is_hidden(t, @account_id::text)) AS event_types) shown
WHERE f.account_id IN ('', @account_id::text) AND @account_id::text <> '_operator' AND (shown.event_types <> '{}' OR f.patterns = '{}')
ORDER BY h.created_at NULLS FIRST;

-- name: ListUnknownAccounts :many
SELECT asked.id::text FROM (SELECT unnest(@ids::text[]) AS id) asked
WHERE NOT EXISTS (SELECT FROM accounts a WHERE a.id = asked.id AND NOT a.deleting AND a.id <> '_operator');

-- name: ListAccountsWithEndpoints :many
SELECT a.id FROM accounts a
WHERE NOT a.deleting AND a.id <> '_operator' AND EXISTS (SELECT FROM endpoints e WHERE e.account_id = a.id AND e.status <> 'deleted');

-- name: ListEndedAmongHolds :many
SELECT asked.id::text FROM (SELECT unnest(@ids::text[]) AS id) asked WHERE NOT is_in_force(asked.id);

-- name: ListFleetEventTypes :many
-- The catalogue's names, and the types that any account has had in the last week, in lower case.
SELECT lower(t.name)::text AS name FROM event_types t
UNION SELECT p.name FROM published_types p WHERE p.events > 0
UNION SELECT lower(l.event_type) FROM count_log l WHERE l.events > 0;

-- name: HasEventOfType :one
SELECT EXISTS (SELECT FROM accounts a WHERE EXISTS (SELECT FROM events e WHERE e.account_id = a.id AND lower(e.type) = lower(@event_type::text) OFFSET 0));
