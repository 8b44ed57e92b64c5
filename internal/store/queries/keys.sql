-- A null account_id means the operator's own keys.

-- name: CreateKey :one
INSERT INTO api_keys (id, account_id, name, key_hash, ending, scope, account_prefix, role, integration_id, expires_at, warn_at, cut_off_at, created_by, created_by_person)
VALUES (@id, @account_id, @name, @key_hash, @ending, @scope, @account_prefix, @role, @integration_id, @expires_at, @warn_at, @cut_off_at, @created_by, @created_by_person)
RETURNING *;

-- name: FindKeys :many
SELECT k.id, k.key_hash, k.name, k.scope, k.account_prefix, k.role, k.integration_id, k.expires_at, k.account_id, a.name AS account_name,
       (k.expires_at <= now() IS TRUE)::boolean AS expired,
       (k.last_used_at > now() - interval '1 minute' IS TRUE)::boolean AS used_lately
FROM api_keys k LEFT JOIN accounts a ON a.id = k.account_id
WHERE k.key_hash = ANY(@key_hashes::bytea[]);

-- name: MarkKeysUsed :exec
-- A locked row is being revoked, or marked by another process.
UPDATE api_keys SET last_used_at = now() WHERE id IN (SELECT k.id FROM api_keys k WHERE k.id = ANY(@ids::text[]) FOR NO KEY UPDATE SKIP LOCKED);

-- name: TakeKeyWarnings :many
UPDATE api_keys SET warn_at = NULL WHERE id IN (SELECT k.id FROM api_keys k WHERE k.warn_at <= now() LIMIT @row_limit FOR NO KEY UPDATE SKIP LOCKED)
RETURNING *;

-- name: ListKeys :many
-- The maker of an operator key is gone once they are no admin, and of an account's once they are none of its people.
SELECT sqlc.embed(k), (k.created_by_person AND CASE
           WHEN k.account_id IS NULL THEN NOT EXISTS (SELECT FROM staff s WHERE s.email = k.created_by AND s.role = 'admin')
           ELSE NOT EXISTS (SELECT FROM account_people p WHERE p.account_id = k.account_id AND p.email = k.created_by)
       END)::boolean AS maker_gone, now()::timestamptz AS now
FROM api_keys k
WHERE (k.account_id = sqlc.narg(account_id) OR k.account_id IS NULL AND sqlc.narg(account_id)::text IS NULL)
  AND (k.created_at, k.id) < (@before_time::timestamptz, @before_id::text)
ORDER BY k.created_at DESC, k.id DESC
LIMIT @row_limit;

-- name: ListRecentOperatorKeysOf :many
SELECT id FROM api_keys
WHERE account_id IS NULL AND created_by = @email AND created_at > @since AND created_at > now() - make_interval(secs => @within_seconds::float8)
ORDER BY id;

-- name: RenameOperatorKeysMaker :exec
UPDATE api_keys SET created_by = @new_email WHERE account_id IS NULL AND created_by = @old_email;

-- name: DeleteKey :one
WITH deleted AS (
    DELETE FROM api_keys k WHERE k.id = @id AND k.account_id IS NOT DISTINCT FROM sqlc.narg(account_id) RETURNING k.id, k.account_id, k.integration_id, k.name
), remembered AS (
    INSERT INTO revoked_integration_keys (id, account_id, integration_id, name) SELECT * FROM deleted WHERE deleted.integration_id IS NOT NULL
)
SELECT deleted.name, deleted.integration_id FROM deleted;
