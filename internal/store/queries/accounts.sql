-- name: PutAccount :one
WITH put AS (
    INSERT INTO accounts (id, name, alert_emails, label, metadata)
    VALUES (@id, @name, coalesce(sqlc.narg(alert_emails)::text[], '{}'), coalesce(sqlc.narg(label)::text, ''), coalesce(sqlc.narg(metadata)::text::jsonb, '{}'))
    ON CONFLICT (id) DO UPDATE
        SET name = excluded.name, alert_emails = coalesce(sqlc.narg(alert_emails)::text[], accounts.alert_emails),
            label = coalesce(sqlc.narg(label)::text, accounts.label), metadata = coalesce(sqlc.narg(metadata)::text::jsonb, accounts.metadata)
        WHERE NOT accounts.deleting
    RETURNING *
), counter AS (
    INSERT INTO event_counters (account_id) SELECT id FROM put ON CONFLICT DO NOTHING RETURNING account_id
)
SELECT put.*, EXISTS (SELECT FROM counter) AS created FROM put;

-- name: GetAccount :one
SELECT * FROM accounts WHERE id = @id AND NOT deleting;

-- name: LockAccount :one
SELECT id FROM accounts WHERE id = @id AND NOT deleting FOR NO KEY UPDATE;

-- name: ListAccounts :many
SELECT * FROM accounts
WHERE NOT deleting AND id <> '_operator' AND starts_with(id, @prefix::text) AND (created_at, id) < (@before_time::timestamptz, @before_id::text)
ORDER BY created_at DESC, id DESC
LIMIT @row_limit;

-- name: SetAlertEmails :exec
UPDATE accounts SET alert_emails = @alert_emails WHERE id = @id;

-- name: SetPlan :exec
UPDATE accounts SET suspended = @suspended, max_endpoints = @max_endpoints, max_in_flight = @max_in_flight, rate_limit = @rate_limit WHERE id = @id;

-- name: SetRetention :exec
-- A shorter one spares what waits for as long as a warning would have come ahead: half the period, and a week at most.
UPDATE accounts SET event_retention_days = @days::int, waiting_kept_until = CASE
    WHEN @days::int > 0 AND (event_retention_days = 0 OR @days::int < event_retention_days)
    THEN greatest(waiting_kept_until, now() + least(@days::int, 14) * interval '12 hours') ELSE waiting_kept_until END
WHERE id = @id;

-- name: PutUser :one
-- A user who exists keeps their name and their password.
INSERT INTO users (id, email, confined_to, name, password_hash) VALUES (@id, @email, @confined_to, @name, @password_hash)
ON CONFLICT (email, confined_to) DO UPDATE SET password_hash = coalesce(users.password_hash, excluded.password_hash)
RETURNING *;

-- name: ListUsersByEmail :many
-- The verified login (confined_to is null), if there is one, comes first.
SELECT * FROM users WHERE email = @email ORDER BY confined_to IS NOT NULL, created_at;

-- name: GetUser :one
SELECT * FROM users WHERE id = @id;

-- name: SetPassword :exec
UPDATE users SET password_hash = @password_hash::text WHERE id = @id;

-- name: MergeAccountScopedUsers :exec
-- Moves the memberships of an address's account-scoped logins (confined_to is set)
-- to its verified login, and deletes those logins. One with a second factor is left alone.
WITH moved AS (
    INSERT INTO memberships (account_id, user_id, role, invited_by, created_at)
    SELECT m.account_id, @user_id, m.role, m.invited_by, m.created_at FROM users u JOIN memberships m ON m.user_id = u.id
    WHERE u.email = @email AND u.confined_to IS NOT NULL AND NOT EXISTS (SELECT FROM second_factors f WHERE f.user_id = u.id)
    ON CONFLICT DO NOTHING
)
DELETE FROM users WHERE users.email = @email AND confined_to IS NOT NULL AND NOT EXISTS (SELECT FROM second_factors f WHERE f.user_id = users.id);

-- name: ListAccountsOfUser :many
SELECT account_id FROM memberships WHERE user_id = @user_id;

-- name: FindMember :one
SELECT u.id FROM users u JOIN memberships m ON m.user_id = u.id WHERE u.email = @email AND m.account_id = @account_id;

-- name: AddMembership :one
INSERT INTO memberships (account_id, user_id, role, invited_by) VALUES (@account_id, @user_id, @role, @invited_by) RETURNING created_at;

-- name: GetMember :one
SELECT u.email, m.role,
       EXISTS (SELECT FROM account_people o WHERE o.account_id = m.account_id AND o.role = 'owner' AND o.email <> u.email) AS another_owner
FROM memberships m JOIN users u ON u.id = m.user_id
WHERE m.account_id = @account_id AND m.user_id = @user_id;

-- name: SetMemberRole :exec
UPDATE memberships SET role = @role WHERE account_id = @account_id AND user_id = @user_id;

-- name: ListMembers :many
SELECT u.id, u.email, u.name, m.role, m.created_at, EXISTS (SELECT FROM second_factors f WHERE f.user_id = u.id) AS has_totp, m.invited_by,
       (m.invited_by <> '' AND NOT EXISTS (SELECT FROM account_people p WHERE p.account_id = m.account_id AND p.email = m.invited_by))::boolean AS inviter_gone
FROM memberships m JOIN users u ON u.id = m.user_id
WHERE m.account_id = @account_id AND (m.created_at, u.id) < (@before_time::timestamptz, @before_id::text)
ORDER BY m.created_at DESC, u.id DESC
LIMIT @row_limit;

-- name: RemoveMembership :exec
DELETE FROM memberships WHERE account_id = @account_id AND user_id = @user_id;

-- name: DeleteUserWithoutAccounts :exec
DELETE FROM users WHERE id = @id AND NOT EXISTS (SELECT FROM memberships WHERE user_id = @id);

-- name: LockUser :exec
SELECT id FROM users WHERE id = @id FOR UPDATE;
