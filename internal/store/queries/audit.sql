-- name: InsertAuditEntry :exec
INSERT INTO audit_log (id, account_id, actor, actor_email, actor_kind, reason, action, subject_id, subject_name, detail)
VALUES (@id, @account_id, @actor, @actor_email, @actor_kind, @reason, @action, @subject_id, @subject_name, @detail);

-- name: InsertAuditEntryInAccounts :exec
INSERT INTO audit_log (id, account_id, actor, actor_email, actor_kind, reason, action, subject_id, subject_name, detail)
SELECT unnest(@ids::text[]), unnest(@account_ids::text[]), @actor::text, @actor_email::text, @actor_kind::text, @reason::text,
       @action::text, @subject_id::text, @subject_name::text, @detail::text;

-- name: ListAuditEntries :many
SELECT * FROM audit_log
WHERE account_id = @account_id::text AND (@subject_id::text = '' OR subject_id = @subject_id)
  AND (created_at, id) < (@before_time::timestamptz, @before_id::text)
ORDER BY created_at DESC, id DESC
LIMIT @row_limit;

-- name: ListAllAuditEntries :many
-- A hold or a bulk action has one entry for the installation, which stands for those in its accounts.
SELECT * FROM audit_log
WHERE (created_at, id) < (@before_time::timestamptz, @before_id::text) AND (account_id IS NULL OR left(subject_id, 4) NOT IN ('hld_', 'blk_'))
ORDER BY created_at DESC, id DESC
LIMIT @row_limit;

-- name: HasRecentAuditEntry :one
SELECT EXISTS (
    SELECT FROM audit_log
    WHERE subject_id = @subject_id AND account_id = @account_id::text AND action = @action AND subject_name = @subject_name
      AND created_at > now() - interval '30 minutes');

-- name: InsertAuditEntryUnlessRepeated :exec
-- It is a repeat if the same entry is the last thing of the past 12 hours that the actor did of this kind, or that was done to them.
INSERT INTO audit_log (id, account_id, actor, actor_kind, reason, action, subject_id, subject_name, detail)
SELECT @id::text, @account_id::text, @actor::text, @actor_kind::text, '', @action::text, @subject_id::text, '', @detail::text
WHERE (
    SELECT (l.action, l.subject_id, l.detail) = (@action::text, @subject_id::text, @detail::text) FROM audit_log l
    WHERE l.account_id = @account_id::text AND l.created_at > now() - interval '12 hours'
      AND (l.actor = @actor::text AND l.action = @action::text OR l.subject_name = @actor::text)
    ORDER BY l.created_at DESC, l.id DESC LIMIT 1) IS NOT TRUE;

-- name: HasUnnumberedAuditEntries :one
SELECT ((SELECT min(created_at) FROM audit_log WHERE sequence IS NULL) IS NOT NULL)::boolean;

-- name: LockAuditCounter :exec
SELECT last_sequence FROM audit_counter FOR UPDATE;

-- name: NumberAuditEntries :execrows
-- The numbers start from the clock, in microseconds. After a restore or a failover has lost the latest ones, the next are
-- thus still past every cursor. A row that an erasure or a deletion has locked is left for the next time.
-- The ids go through an array, since a join would be planned as a scan of the whole log.
WITH taken AS (
    SELECT array_agg(u.id ORDER BY u.created_at, u.id) AS ids, count(*) AS entries, max(u.created_at) AS latest
    FROM (SELECT id, created_at FROM audit_log WHERE sequence IS NULL ORDER BY created_at, id LIMIT @row_limit FOR NO KEY UPDATE SKIP LOCKED) u
), counter AS (
    UPDATE audit_counter c
    SET last_sequence = t.entries + greatest(c.last_sequence, (extract(epoch FROM greatest(clock_timestamp(), t.latest)) * 1000000)::bigint)
    FROM taken t RETURNING c.last_sequence - t.entries AS start
)
UPDATE audit_log l SET sequence = (SELECT start FROM counter) + array_position((SELECT ids FROM taken), l.id)
WHERE l.id = ANY((SELECT ids FROM taken)::text[]);

-- name: FollowAuditEntries :many
-- Those of one account or, if that is null, all.
SELECT * FROM audit_log
WHERE sequence > @after::bigint AND (sqlc.narg(account_id)::text IS NULL OR account_id = sqlc.narg(account_id))
  AND (sqlc.narg(since)::timestamptz IS NULL OR created_at >= sqlc.narg(since)) AND (sqlc.narg(until)::timestamptz IS NULL OR created_at < sqlc.narg(until))
ORDER BY sequence
LIMIT @row_limit;
