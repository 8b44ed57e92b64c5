-- name: LockDataKeys :exec
-- Processes that start together take turns. The number is arbitrary.
SELECT pg_advisory_xact_lock(7265760);

-- name: AddDataKey :exec
INSERT INTO data_keys (id, made_for, secret_sealed, in_use)
SELECT coalesce(max(id), 0) + 1, @made_for::bytea, @secret_sealed::bytea, @in_use::boolean FROM data_keys
ON CONFLICT (made_for) DO UPDATE SET in_use = true WHERE excluded.in_use AND NOT data_keys.in_use;

-- name: ListDataKeys :many
SELECT * FROM data_keys ORDER BY id;

-- name: ResealDataKey :exec
UPDATE data_keys SET secret_sealed = @secret_sealed WHERE id = @id;
