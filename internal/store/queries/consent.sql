-- name: SetSupportAccess :exec
UPDATE accounts SET support_access = @support_access WHERE id = @id;

-- name: LockSupportAccess :one
SELECT name, support_access FROM accounts WHERE id = @id AND NOT deleting FOR NO KEY UPDATE;

-- name: ListAccountsClosedToStaff :many
SELECT asked.id::text FROM (SELECT unnest(@account_ids::text[]) AS id) asked WHERE closed_to_staff(asked.id, @staff_id::text);

-- name: ListAccessRequests :many
SELECT r.*, s.name AS staff_name, s.email AS staff_email FROM access_requests r JOIN staff s ON s.id = r.staff_id
WHERE r.account_id = @account_id AND r.expires_at > clock_timestamp()
ORDER BY r.id;

-- name: PutAccessRequest :one
INSERT INTO access_requests (id, account_id, staff_id, mode, reason, state, answered_by, expires_at)
VALUES (@id, @account_id, @staff_id, @mode, @reason, @state, @answered_by, now() + make_interval(secs => @lifetime_seconds::float8))
ON CONFLICT (account_id, staff_id) DO UPDATE SET id = excluded.id, mode = excluded.mode, reason = excluded.reason, state = excluded.state,
    answered_by = excluded.answered_by, expires_at = excluded.expires_at
RETURNING expires_at;

-- name: DeleteAccessRequests :exec
DELETE FROM access_requests WHERE id = ANY(@ids::text[]);

-- name: ListAccountsWithExpiredRequests :many
SELECT DISTINCT r.account_id FROM access_requests r JOIN accounts a ON a.id = r.account_id WHERE r.expires_at <= now() AND NOT a.deleting;

-- name: TakeExpiredRequests :many
WITH expired AS (DELETE FROM access_requests WHERE account_id = @account_id AND expires_at <= clock_timestamp() RETURNING *)
SELECT r.id, r.state, r.expires_at, s.name AS staff_name FROM expired r JOIN staff s ON s.id = r.staff_id;

-- name: EndImpersonationsOfAccount :many
-- One staff member's or, if that is empty, everybody's. EndImpersonations takes the expired ones.
WITH ended AS (
    DELETE FROM impersonations i WHERE i.account_id = @account_id AND i.expires_at > now() AND @staff_id::text IN ('', i.staff_id) RETURNING i.*)
SELECT i.id, i.reason, s.name, s.email FROM ended i JOIN staff s ON s.id = i.staff_id;

-- name: ListOwnerAddresses :many
-- Those with a password come first, and then those who came last.
SELECT email FROM account_people WHERE account_id = @account_id AND role = 'owner' AND email NOT LIKE '%.invalid'
GROUP BY email ORDER BY bool_or(has_login) DESC, max(since) DESC, email LIMIT 20;

-- name: QueueUrgentMail :exec
-- It is dated back, to go before the alerts that an outage may have queued by the thousand.
INSERT INTO alert_mails (account_id, recipient, subject, body, due_at)
SELECT @account_id::text, unnest(@recipients::text[]), @subject::text, @body::text, now() - interval '1 year';
