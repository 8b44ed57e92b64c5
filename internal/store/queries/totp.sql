-- A login_id is a user's or a staff member's.

-- name: GetPasswordLogin :one
SELECT u.id::text AS id, u.email, u.name, u.password_hash::text AS password_hash, u.confined_to, false AS staff FROM users u WHERE u.id = @login_id AND u.password_hash <> ''
UNION ALL
SELECT s.id, s.email, s.name, s.password_hash, NULL, true FROM staff s WHERE s.id = @login_id AND s.password_hash <> '';

-- name: CreateSecondFactor :execrows
INSERT INTO second_factors (id, user_id, staff_id, secret_sealed, last_step, recovery_hashes)
VALUES (@id, @user_id, @staff_id, @secret_sealed, @last_step, @recovery_hashes)
ON CONFLICT DO NOTHING;

-- name: GetSecondFactor :one
SELECT * FROM second_factors WHERE user_id = @login_id::text OR staff_id = @login_id::text;

-- name: LockSecondFactor :one
SELECT * FROM second_factors WHERE user_id = @login_id::text OR staff_id = @login_id::text FOR UPDATE;

-- name: UpdateSecondFactor :exec
UPDATE second_factors SET user_id = @user_id, secret_sealed = @secret_sealed, last_step = @last_step, recovery_hashes = @recovery_hashes WHERE id = @id;

-- name: DeleteSecondFactor :exec
DELETE FROM second_factors WHERE user_id = @login_id::text OR staff_id = @login_id::text;

-- name: ListLoginsWithSecondFactor :many
SELECT u.id::text FROM users u JOIN second_factors f ON f.user_id = u.id WHERE u.email = @email
UNION ALL
SELECT s.id FROM staff s JOIN second_factors f ON f.staff_id = s.id WHERE s.email = @email;

-- name: ListSecondFactorsOfUsers :many
SELECT f.id FROM users u JOIN second_factors f ON f.user_id = u.id WHERE u.email = @email ORDER BY f.id;

-- name: LockSecondFactors :many
SELECT * FROM second_factors WHERE id > @after ORDER BY id LIMIT 500 FOR UPDATE;

-- name: SetAccountRequiresTOTP :execrows
UPDATE accounts SET require_totp = @required WHERE id = @id AND require_totp <> @required;

-- name: SetStaffRequireTOTP :execrows
UPDATE installation SET staff_require_totp = @required WHERE staff_require_totp <> @required;
