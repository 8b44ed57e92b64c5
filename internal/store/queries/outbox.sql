-- What the reader of the operator's outbox asks of Waybill's own database.

-- name: LeaseOutbox :execrows
UPDATE outbox_reader SET token = @token, expires_at = now() + make_interval(secs => @seconds::float8)
WHERE token = @token OR expires_at <= now();

-- name: ListAccountLifetimes :many
-- The ids that have an account now, or had one. Each has a row for its account, and one for its last deletion.
SELECT a.id::text AS id, false::boolean AS deleted, a.created_at::timestamptz AS at FROM accounts a WHERE a.id = ANY(@ids::text[]) AND NOT a.deleting
UNION ALL
SELECT coalesce(nullif(l.subject_id, ''), l.subject_name), true, max(l.created_at) FROM audit_log l
WHERE l.action = 'deleted the account' AND coalesce(nullif(l.subject_id, ''), l.subject_name) = ANY(@ids::text[])
GROUP BY 1;

-- name: ListAccountsMadeAfter :many
SELECT id, created_at FROM accounts
WHERE created_at >= @after_time::timestamptz AND (created_at, id) > (@after_time::timestamptz, @after_id::text) AND NOT deleting
ORDER BY created_at, id LIMIT @row_limit;

-- name: ListAccountAges :many
SELECT id, created_at FROM accounts WHERE id = ANY(@ids::text[]);

-- name: GetReplication :one
-- Any role sees that a standby is connected, and how far a slot has got. How far a standby without
-- a slot has got is shown only to pg_read_all_stats, and counts as nowhere for other roles.
-- Some hosts refuse to give the log's position, so it is asked for only where there is a standby.
WITH standbys AS (
    SELECT coalesce(r.flush_lsn, s.restart_lsn, '0/0') AS flushed
    FROM pg_catalog.pg_stat_replication r FULL JOIN pg_catalog.pg_replication_slots s ON s.active_pid = r.pid
    WHERE s.slot_type IS DISTINCT FROM 'logical'
)
SELECT database_epoch()::bigint AS epoch, clock_timestamp()::timestamptz AS now, count(*)::bigint AS standbys,
       (CASE WHEN count(*) > 0 THEN pg_current_wal_flush_lsn() - '0/0' ELSE 0 END)::bigint AS written,
       coalesce(min(flushed) - '0/0', 0)::bigint AS replicated
FROM standbys;
