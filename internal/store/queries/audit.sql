-- name: InsertAuditEntry :exec
INSERT INTO audit_log (id, account_id, actor, actor_email, actor_kind, reason, action, subject_id, subject_name, detail)
VALUES (@id, @account_id, @actor, @actor_email, @actor_kind, @reason, @action, @subject_id, @subject_name, @detail);

-- name: ListAuditEntries :many
SELECT * FROM audit_log
WHERE account_id = @account_id::text AND (@subject_id::text = '' OR subject_id = @subject_id)
  AND (created_at, id) < (@before_time::timestamptz, @before_id::text)
ORDER BY created_at DESC, id DESC
LIMIT @row_limit;

-- name: ListAllAuditEntries :many
SELECT * FROM audit_log
WHERE (created_at, id) < (@before_time::timestamptz, @before_id::text)
ORDER BY created_at DESC, id DESC
LIMIT @row_limit;

-- name: HasRecentAuditEntry :one
SELECT EXISTS (
    SELECT FROM audit_log
    WHERE subject_id = @subject_id AND account_id = @account_id::text AND action = @action AND subject_name = @subject_name
      AND created_at > now() - interval '30 minutes');
