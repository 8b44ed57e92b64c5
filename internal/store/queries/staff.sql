-- name: CreateStaff :one
INSERT INTO staff (id, email, name, role, password_hash) VALUES (@id, @email, @name, @role, @password_hash)
ON CONFLICT (email) DO NOTHING
RETURNING *;

-- name: GetStaffByEmail :one
SELECT * FROM staff WHERE email = @email;

-- name: ListStaff :many
SELECT s.*, EXISTS (SELECT FROM second_factors f WHERE f.staff_id = s.id) AS has_totp FROM staff s ORDER BY lower(s.name), s.id;

-- name: LockStaff :many
-- Locks every staff row, so that two admins cannot remove each other at once.
SELECT * FROM staff ORDER BY id FOR NO KEY UPDATE;

-- name: SetStaffRole :exec
UPDATE staff SET role = @role WHERE id = @id;

-- name: SetStaffPassword :exec
UPDATE staff SET password_hash = @password_hash WHERE id = @id;

-- name: PutSingleSignOnStaff :exec
INSERT INTO staff (id, email, name, role, password_hash, oidc_issuer, oidc_subject, signed_on_at)
VALUES (@id, @email, @name, @role, '', @issuer::text, @subject::text, now())
ON CONFLICT (id) DO UPDATE SET email = excluded.email, name = excluded.name, role = excluded.role, password_hash = '',
    oidc_issuer = excluded.oidc_issuer, oidc_subject = excluded.oidc_subject, signed_on_at = excluded.signed_on_at;

-- name: DeleteStaff :exec
DELETE FROM staff WHERE id = @id;

-- name: StartImpersonation :one
INSERT INTO impersonations (id, staff_id, account_id, mode, reason, expires_at)
VALUES (@id, @staff_id, @account_id, @mode, @reason, least(now() + make_interval(secs => @lifetime_seconds::float8), sqlc.narg(approved_until)::timestamptz))
RETURNING ceil(extract(epoch FROM expires_at - now()) / 60)::int AS minutes;

-- name: EndImpersonations :many
-- Deletes one staff member's impersonation, and everybody's expired ones.
WITH ended AS (DELETE FROM impersonations WHERE staff_id = @staff_id OR expires_at <= now() RETURNING *)
SELECT i.id, i.account_id, i.reason, i.expires_at, (i.expires_at <= now())::boolean AS expired, s.name, s.email
FROM ended i JOIN staff s ON s.id = i.staff_id;
