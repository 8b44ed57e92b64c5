-- name: AddDataKey :exec
-- The caller holds the lock of installation's row.
INSERT INTO data_keys (id, made_for, secret_sealed)
SELECT coalesce(max(id), 0) + 1, @made_for::bytea, @secret_sealed::bytea FROM data_keys
ON CONFLICT (made_for) DO NOTHING;

-- name: ListDataKeys :many
SELECT * FROM data_keys ORDER BY id;

-- name: ResealDataKey :exec
UPDATE data_keys SET secret_sealed = @secret_sealed WHERE id = @id;
