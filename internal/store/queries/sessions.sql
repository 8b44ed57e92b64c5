-- name: ListLogins :many
-- An address's logins: a member of the given account first, then the verified one.
SELECT u.id, u.password_hash, EXISTS (SELECT FROM second_factors f WHERE f.user_id = u.id) AS has_totp FROM users u WHERE u.email = @email
ORDER BY EXISTS (SELECT FROM memberships m WHERE m.user_id = u.id AND m.account_id = @account_id) DESC,
         u.confined_to IS NOT NULL, u.created_at
LIMIT 5;

-- name: CreateUserSession :execrows
-- Inserts nothing if the password has changed since it was checked, or if a second factor has not been.
INSERT INTO sessions (token_hash, user_id, totp_checked, idle_limit, expires_at)
SELECT @token_hash, u.id, @totp_checked, make_interval(secs => @idle_seconds::float8), now() + make_interval(secs => @lifetime_seconds::float8)
FROM users u WHERE u.id = @user_id AND u.password_hash = @password_hash::text FOR SHARE;

-- name: CreateStaffSession :execrows
INSERT INTO sessions (token_hash, staff_id, totp_checked, idle_limit, expires_at)
SELECT @token_hash, s.id, @totp_checked, make_interval(secs => @idle_seconds::float8), now() + make_interval(secs => @lifetime_seconds::float8)
FROM staff s WHERE s.id = @staff_id AND s.password_hash = @password_hash FOR SHARE;

-- name: CreateLinkSession :exec
INSERT INTO sessions (token_hash, account_id, email, role, theme, key_id, idle_limit, expires_at)
VALUES (@token_hash, @account_id, @email, @role, @theme, @key_id, make_interval(secs => @idle_seconds::float8),
        now() + make_interval(secs => @lifetime_seconds::float8));

-- name: GetSession :many
-- One row for each account of a user's session. A portal link's session has one row.
SELECT s.user_id, coalesce(u.email, s.email)::text AS email, coalesce(u.name, '')::text AS name,
       (u.confined_to IS NOT NULL)::boolean AS account_scoped, s.theme, (f.id IS NOT NULL)::boolean AS has_totp,
       coalesce(cardinality(f.recovery_hashes), 0)::integer AS recovery_codes,
       a.id AS account_id, a.name AS account_name, a.label AS account_label, a.require_totp, coalesce(m.role, s.role)::text AS role
FROM sessions s
LEFT JOIN users u ON u.id = s.user_id
LEFT JOIN second_factors f ON f.user_id = u.id
LEFT JOIN memberships m ON m.user_id = u.id
JOIN accounts a ON a.id = coalesce(m.account_id, s.account_id)
WHERE s.token_hash = @token_hash AND least(s.expires_at, s.last_seen_at + s.idle_limit) > now()
ORDER BY m.created_at, a.id;

-- name: GetStaffSession :one
SELECT t.id, t.email, t.name, t.role, (t.oidc_subject IS NOT NULL)::boolean AS single_sign_on,
       (t.signed_on_at > now() - make_interval(secs => @lately_seconds::float8) IS TRUE)::boolean AS signed_on_lately,
       (f.id IS NOT NULL)::boolean AS has_totp, coalesce(cardinality(f.recovery_hashes), 0)::integer AS recovery_codes,
       (SELECT staff_require_totp FROM installation)::boolean AS require_totp,
       i.id AS impersonation_id, i.account_id, a.name AS account_name, a.label AS account_label, i.mode, i.reason, i.expires_at, i.revealed_event_id
FROM sessions s
JOIN staff t ON t.id = s.staff_id
LEFT JOIN second_factors f ON f.staff_id = t.id
LEFT JOIN impersonations i ON i.staff_id = t.id AND i.expires_at > now()
LEFT JOIN accounts a ON a.id = i.account_id
WHERE s.token_hash = @token_hash AND least(s.expires_at, s.last_seen_at + s.idle_limit) > now();

-- name: SessionIsOpen :one
SELECT EXISTS (SELECT FROM sessions WHERE token_hash = @token_hash AND least(expires_at, last_seen_at + idle_limit) > now());

-- name: TouchSession :exec
UPDATE sessions SET last_seen_at = now()
WHERE token_hash = @token_hash AND now() BETWEEN last_seen_at + interval '1 minute' AND last_seen_at + idle_limit;

-- name: DeleteSession :exec
DELETE FROM sessions WHERE token_hash = @token_hash;

-- name: DeleteSessionsOfLogin :exec
DELETE FROM sessions WHERE (user_id = @login_id::text OR staff_id = @login_id::text) AND token_hash <> @kept_hash;

-- name: DeleteLinkSessionsOfKey :exec
DELETE FROM sessions WHERE key_id = @key_id::text;

-- name: DeleteLinkSessionsOfEmail :many
-- In one account or, if that is null, in all. It returns the accounts in which a session was open.
WITH ended AS (
    DELETE FROM sessions
    WHERE email = @email::text AND (sqlc.narg(account_id)::text IS NULL OR account_id = sqlc.narg(account_id))
    RETURNING *)
SELECT DISTINCT account_id::text FROM ended WHERE least(expires_at, last_seen_at + idle_limit) > now();

-- name: NoteLinkVisitor :exec
INSERT INTO link_visitors (account_id, email, role) SELECT @account_id::text, @email::text, @role::text WHERE @email::text NOT LIKE '%.invalid'
ON CONFLICT (account_id, email) DO UPDATE SET role = excluded.role, came_at = excluded.came_at;

-- name: LowerLinkVisitor :exec
UPDATE link_visitors SET role = @role WHERE account_id = @account_id AND email = @email AND role_rank(role) > role_rank(@role);

-- name: ForgetLinkVisitor :execrows
DELETE FROM link_visitors WHERE account_id = @account_id AND email = @email;

-- name: ListLinkVisitors :many
-- Those with a session open come first, and then those who may be mailed alerts.
WITH seen AS (
    SELECT s.email, s.role, s.last_seen_at AS seen_at, true AS open FROM sessions s
    WHERE s.account_id = @account_id::text AND least(s.expires_at, s.last_seen_at + s.idle_limit) > now()
    UNION ALL
    SELECT v.email, v.role, v.came_at, false FROM link_visitors v WHERE v.account_id = @account_id::text
)
SELECT email::text, count(*) FILTER (WHERE open) AS sessions, max(seen_at)::timestamptz AS last_seen_at,
       (array_agg(role ORDER BY role_rank(role) DESC))[1]::text AS role
FROM seen GROUP BY email
ORDER BY bool_or(open) DESC, max(role_rank(role)) DESC, max(seen_at) DESC, email
LIMIT @row_limit;

-- name: DeleteExpiredLogins :exec
WITH links AS (DELETE FROM tokens WHERE expires_at < now())
-- The expression is that of sessions_by_expiry.
DELETE FROM sessions WHERE least(expires_at AT TIME ZONE 'UTC', (last_seen_at AT TIME ZONE 'UTC') + idle_limit) < now() AT TIME ZONE 'UTC';
