-- name: Now :one
SELECT clock_timestamp()::timestamptz;

-- name: KeepKeyCheck :one
-- The first process to start sets the check; later ones read it.
UPDATE installation SET key_check = coalesce(key_check, @key_check::bytea) RETURNING key_check;

-- name: GetServerFacts :one
SELECT current_setting('server_version_num')::int AS version, current_setting('fsync')::boolean AS fsync,
       current_setting('synchronous_commit')::text AS synchronous_commit, current_setting('autovacuum')::boolean AS autovacuum,
       current_setting('max_connections')::int AS max_connections,
       (SELECT count(*) FROM pg_stat_get_backend_idset())::bigint AS connections,
       clock_timestamp()::timestamptz AS now;

-- name: GetUpkeepFacts :one
SELECT (SELECT count(*) FROM api_keys WHERE account_id IS NULL) AS operator_keys, (SELECT count(*) FROM staff) AS staff,
       (SELECT count(*) FROM outbox WHERE tries > 1) AS stuck_mail, key_check
FROM installation;
