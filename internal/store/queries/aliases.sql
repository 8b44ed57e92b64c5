-- name: ResolveAccount :one
-- An id wins over another account's alias or uid.
SELECT a.id, a.uid FROM accounts a WHERE (a.id = @name::text OR a.alias = @name::text OR a.uid = @name::text AND a.uid <> '') AND NOT a.deleting
ORDER BY a.id = @name::text DESC LIMIT 1;

-- name: ReserveAccount :execrows
-- Inserts nothing if the id is taken, and waits for a transaction that is taking it. PutAccount fills the row in.
INSERT INTO accounts (id, name)
SELECT @id::text, '' WHERE NOT EXISTS (SELECT FROM accounts a WHERE (a.alias = @id::text OR a.uid = @id::text AND a.uid <> '') AND NOT a.deleting)
ON CONFLICT DO NOTHING;

-- name: SetAccountAlias :execrows
-- Changes nothing if the alias is an account's id.
UPDATE accounts a SET alias = nullif(@alias::text, '')
WHERE a.id = @id AND NOT EXISTS (SELECT FROM accounts o WHERE o.id = @alias::text AND NOT o.deleting);

-- name: SetAccountUID :execrows
-- Changes nothing if the uid is another account's id or alias.
UPDATE accounts a SET uid = nullif(@uid::text, a.id)
WHERE a.id = @id AND NOT EXISTS (SELECT FROM accounts o WHERE (o.id = @uid::text OR o.alias = @uid::text) AND o.id <> a.id AND NOT o.deleting);
