-- name: PutAccount :one
WITH put AS (
    INSERT INTO accounts (id, name, alert_emails)
    VALUES (@id, @name, coalesce(sqlc.narg(alert_emails)::text[], '{}'))
    ON CONFLICT (id) DO UPDATE
        SET name = excluded.name, alert_emails = coalesce(sqlc.narg(alert_emails)::text[], accounts.alert_emails)
    RETURNING *
), counter AS (
    INSERT INTO event_counters (account_id) SELECT id FROM put ON CONFLICT DO NOTHING RETURNING account_id
)
SELECT put.*, EXISTS (SELECT FROM counter) AS created FROM put;

-- name: GetAccount :one
SELECT * FROM accounts WHERE id = @id;

-- name: LockAccount :one
SELECT id FROM accounts WHERE id = @id FOR NO KEY UPDATE;

-- name: ListAccounts :many
SELECT * FROM accounts
WHERE (created_at, id) < (@before_time::timestamptz, @before_id::text)
ORDER BY created_at DESC, id DESC
LIMIT @row_limit;

-- name: PutUser :one
-- A user who exists keeps their name and their password.
INSERT INTO users (id, email, name, password_hash) VALUES (@id, @email, @name, @password_hash)
ON CONFLICT (email) DO UPDATE SET password_hash = coalesce(users.password_hash, excluded.password_hash)
RETURNING id, email, name;

-- name: AddMembership :one
INSERT INTO memberships (account_id, user_id, role) VALUES (@account_id, @user_id, @role)
ON CONFLICT DO NOTHING
RETURNING created_at;

-- name: ListMembers :many
SELECT u.id, u.email, u.name, m.role, m.created_at
FROM memberships m JOIN users u ON u.id = m.user_id
WHERE m.account_id = @account_id AND (m.created_at, u.id) < (@before_time::timestamptz, @before_id::text)
ORDER BY m.created_at DESC, u.id DESC
LIMIT @row_limit;

-- name: RemoveMembership :execrows
DELETE FROM memberships WHERE account_id = @account_id AND user_id = @user_id;

-- name: DeleteUserWithoutAccounts :exec
DELETE FROM users WHERE id = @id AND NOT EXISTS (SELECT FROM memberships WHERE user_id = @id);

-- name: LockUser :exec
SELECT id FROM users WHERE id = @id FOR UPDATE;
