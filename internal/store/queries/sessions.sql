-- name: GetLogin :one
SELECT id, password_hash FROM users WHERE email = @email;

-- name: CreateSession :exec
WITH expired AS (DELETE FROM sessions WHERE user_id = @user_id AND expires_at < now())
INSERT INTO sessions (token_hash, user_id, expires_at)
VALUES (@token_hash, @user_id, now() + make_interval(secs => @lifetime_seconds::float8));

-- name: GetSession :many
-- One row for each account of the session's user.
SELECT u.email, u.name, m.account_id, a.name AS account_name, m.role
FROM sessions s
JOIN users u ON u.id = s.user_id
JOIN memberships m ON m.user_id = u.id
JOIN accounts a ON a.id = m.account_id
WHERE s.token_hash = @token_hash AND s.expires_at > now()
ORDER BY m.created_at, m.account_id;

-- name: DeleteSession :exec
DELETE FROM sessions WHERE token_hash = @token_hash;
