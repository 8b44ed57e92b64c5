-- name: CreateToken :one
INSERT INTO tokens (id, token_hash, purpose, email, account_id, role, next, theme, made_by, key_id, expires_at)
VALUES (@id, @token_hash, @purpose, @email, @account_id, @role, @next, @theme, @made_by, @key_id, now() + make_interval(secs => @lifetime_seconds::float8))
RETURNING *;

-- name: PeekToken :one
SELECT sqlc.embed(t), coalesce(a.name, '')::text AS account_name
FROM tokens t LEFT JOIN accounts a ON a.id = t.account_id
WHERE t.token_hash = @token_hash AND t.purpose = @purpose AND t.expires_at > now();

-- name: UseToken :one
DELETE FROM tokens WHERE token_hash = @token_hash AND purpose = @purpose AND expires_at > now() RETURNING *;

-- name: MarkTokenMailed :exec
UPDATE tokens SET mailed = true WHERE id = @id;

-- name: DeleteTokensOf :exec
DELETE FROM tokens WHERE purpose = @purpose AND email = @email AND account_id IS NOT DISTINCT FROM sqlc.narg(account_id);

-- name: DeletePortalLinksOfEmail :execrows
-- In one account or, if that is null, in all.
DELETE FROM tokens WHERE purpose = 'portal_link' AND email = @email AND (sqlc.narg(account_id)::text IS NULL OR account_id = sqlc.narg(account_id));

-- name: DeletePortalLinksOfKey :exec
DELETE FROM tokens WHERE key_id = @key_id::text;

-- name: DeleteInvitationsForOrBy :execrows
DELETE FROM tokens WHERE account_id = @account_id::text AND purpose = 'invitation' AND (email = @email OR made_by = @email);

-- name: ListInvitations :many
SELECT * FROM tokens WHERE account_id = @account_id::text AND purpose = 'invitation' AND expires_at > now() ORDER BY id DESC;

-- name: DeleteInvitation :one
DELETE FROM tokens WHERE account_id = @account_id::text AND purpose = 'invitation' AND id = @id RETURNING email;
