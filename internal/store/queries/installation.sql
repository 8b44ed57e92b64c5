-- name: Now :one
SELECT clock_timestamp()::timestamptz;

-- name: KeepKeyCheck :one
-- The first process to start sets the check; later ones read it.
UPDATE installation SET key_check = coalesce(key_check, @key_check::bytea) RETURNING key_check;
