-- name: Now :one
SELECT clock_timestamp()::timestamptz;

-- name: KeepKeyCheck :one
-- The first process to start sets the check; later ones read it.
UPDATE installation SET key_check = coalesce(key_check, @key_check::bytea) RETURNING key_check;

-- name: LockInstallation :one
SELECT singleton FROM installation FOR UPDATE;

-- name: GetServerFacts :one
SELECT current_setting('server_version_num')::int AS version, current_setting('fsync')::boolean AS fsync,
       current_setting('autovacuum')::boolean AS autovacuum,
       clock_timestamp()::timestamptz AS now;

-- name: GetUpkeepFacts :one
SELECT (SELECT count(*) FROM api_keys WHERE scope IN ('all', 'publish') AND (expires_at <= now()) IS NOT TRUE) AS operator_keys, (SELECT count(*) FROM staff) AS staff,
       (SELECT count(*) FROM alert_mails WHERE tries > 1) AS stuck_mail, (SELECT count(*) FROM holds) AS holds, key_check
FROM installation;

-- name: TryAdvisoryLock :one
-- Behind a pooler this server connection may still hold a session's lock that another
-- client took. Postgres would grant it again, so that case is ruled out first.
SELECT (CASE WHEN EXISTS (SELECT FROM pg_catalog.pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
                            AND objsubid = 1 AND (classid::bigint << 32) + objid::bigint = @lock_id::bigint)
             THEN false ELSE pg_try_advisory_xact_lock(@lock_id::bigint) END)::boolean;

-- name: KeepTransactionOpen :exec
-- Names this transaction, and lifts the timeouts that would end it. The second came with Postgres 17.
SELECT set_config('application_name', @application::text, true), set_config('idle_in_transaction_session_timeout', '0', true),
       CASE WHEN current_setting('transaction_timeout', true) IS NOT NULL THEN set_config('transaction_timeout', '0', true) END;

-- name: GetAdvisoryLockHolder :one
-- Postgres does not record when a lock was taken, and hides the address and times of another role's session.
SELECT coalesce(l.pid, 0)::int AS pid, coalesce(s.application_name, '')::text AS application,
       coalesce(host(s.client_addr), 'unknown')::text AS address,
       coalesce(date_trunc('second', CASE WHEN s.application_name LIKE 'waybill migrate%' THEN s.xact_start ELSE s.backend_start END)::text, 'unknown')::text AS since
FROM pg_catalog.pg_locks l LEFT JOIN pg_catalog.pg_stat_activity s ON s.pid = l.pid
WHERE l.locktype = 'advisory' AND l.granted AND l.objsubid = 1 AND (l.classid::bigint << 32) + l.objid::bigint = @lock_id::bigint
  AND l.database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database())
LIMIT 1;

-- name: GetWriteMode :one
SELECT pg_is_in_recovery()::boolean AS standby, current_setting('transaction_read_only')::boolean AS read_only;

-- name: WriteFiller :one
-- Only for a transaction that is rolled back.
UPDATE installation SET key_check = @filler::bytea RETURNING singleton;

-- name: ListConnectionLimits :many
-- The counts leave out this session. A superuser is exempt from the last two limits, and may use the reserved connections.
WITH me AS (SELECT oid, rolname, rolsuper, rolconnlimit FROM pg_catalog.pg_roles WHERE rolname = session_user),
     others AS (SELECT usesysid, datid FROM pg_catalog.pg_stat_activity WHERE pid <> pg_backend_pid() AND usesysid IS NOT NULL AND datid IS NOT NULL)
SELECT 'server'::text AS kind, ''::text AS name, (SELECT count(*) FROM others)::int AS used,
       (current_setting('max_connections')::int - CASE WHEN me.rolsuper THEN 0 ELSE current_setting('superuser_reserved_connections')::int END)::int AS allowed
FROM me
UNION ALL
SELECT 'role', quote_ident(me.rolname), (SELECT count(*) FROM others WHERE usesysid = me.oid)::int, me.rolconnlimit
FROM me WHERE NOT me.rolsuper AND me.rolconnlimit >= 0
UNION ALL
SELECT 'database', quote_ident(d.datname), (SELECT count(*) FROM others WHERE datid = d.oid)::int, d.datconnlimit
FROM me, pg_catalog.pg_database d WHERE d.datname = current_database() AND NOT me.rolsuper AND d.datconnlimit >= 0;

-- name: ListVacuumBlockers :many
-- What keeps vacuum from removing this database's dead rows, oldest first. A transaction
-- that has written does so from any database, and every snapshot taken since is as old,
-- so it goes before them. A slot's catalog_xmin keeps only the catalogs' rows.
-- Postgres has no start time for a slot or a standby, and hides that of another role's session.
SELECT kind::text, name::text, coalesce(detail, '')::text AS detail, behind::bigint,
       coalesce(extract(epoch FROM clock_timestamp() - began), -1)::float8 AS seconds_open
FROM (
    SELECT CASE WHEN datid IS NULL THEN 'standby' ELSE 'session' END AS kind, pid::text AS name,
           format('user %s, application %L', usename, application_name) AS detail, xact_start AS began,
           greatest(age(backend_xid), CASE WHEN datid IS NULL OR datname = current_database() THEN age(backend_xmin) END) AS behind,
           age(backend_xid) AS wrote
    FROM pg_catalog.pg_stat_activity
    WHERE pid <> pg_backend_pid() AND usesysid IS NOT NULL AND pid NOT IN (SELECT v.pid FROM pg_catalog.pg_stat_progress_vacuum v)
    UNION ALL
    SELECT 'prepared', quote_literal(gid), database::text, prepared, age(transaction), age(transaction) FROM pg_catalog.pg_prepared_xacts
    UNION ALL
    SELECT 'slot', quote_literal(slot_name), NULL, NULL, age(r.xmin), NULL FROM pg_catalog.pg_replication_slots r
) AS holders
WHERE behind > 0
ORDER BY behind DESC, wrote DESC NULLS LAST, began;

-- name: CancelBlockingWaits :many
-- Cancels the application's statements that have waited too long for a table while others queue behind them.
SELECT l.relation::regclass::text AS table_name, pg_blocking_pids(l.pid)::int[] AS holders, pg_cancel_backend(l.pid)::boolean AS cancelled
FROM pg_catalog.pg_locks l JOIN pg_catalog.pg_stat_activity a ON a.pid = l.pid
WHERE a.application_name = @application::text AND l.locktype = 'relation' AND NOT l.granted
  AND l.waitstart < clock_timestamp() - make_interval(secs => @seconds::float8)
  AND EXISTS (SELECT FROM pg_catalog.pg_locks w WHERE NOT w.granted AND w.relation = l.relation AND l.pid = ANY(pg_blocking_pids(w.pid)));
