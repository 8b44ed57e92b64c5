-- name: QueueAllAlertChecks :exec
INSERT INTO alert_checks (endpoint_id)
SELECT e.id FROM endpoints e
WHERE e.status <> 'deleted' AND e.callback_host IS NULL AND (
    e.disabled_for IS NOT NULL OR e.id IN (SELECT endpoint_id FROM alert_states) OR e.id IN (SELECT endpoint_id FROM failing_endpoints_source))
ON CONFLICT DO NOTHING;

-- name: TakeAlertChecks :many
-- One row for each check that was due, so an endpoint may come more than once.
WITH due AS (
    SELECT c.endpoint_id, c.due_at FROM alert_checks c WHERE c.due_at <= now() ORDER BY c.due_at LIMIT @row_limit FOR UPDATE SKIP LOCKED
)
DELETE FROM alert_checks taken USING due WHERE taken.endpoint_id = due.endpoint_id AND taken.due_at = due.due_at
RETURNING taken.endpoint_id, (SELECT e.account_id FROM endpoints e WHERE e.id = taken.endpoint_id)::text AS account_id;

-- name: QueueAlertChecks :exec
-- An earlier check that is still to come makes a later one needless.
INSERT INTO alert_checks (endpoint_id, due_at)
SELECT asked.id, asked.due_at FROM (SELECT unnest(@endpoint_ids::text[]) AS id, unnest(@due_at::timestamptz[]) AS due_at) asked
WHERE NOT EXISTS (
    SELECT FROM alert_checks c WHERE c.endpoint_id = asked.id AND c.due_at > clock_timestamp() AND c.due_at <= asked.due_at OFFSET 0)
ON CONFLICT DO NOTHING;

-- name: ListAlertStates :many
SELECT * FROM alert_states WHERE endpoint_id = ANY(@endpoint_ids::text[]);

-- name: PutAlertState :exec
-- warned_at never moves back, because MarkWarningSent does not take the endpoint's lock.
INSERT INTO alert_states (endpoint_id, failing_since, hours_told, disabled_told, warned_at)
VALUES (@endpoint_id, @failing_since, @hours_told, @disabled_told, @warned_at)
ON CONFLICT (endpoint_id) DO UPDATE SET hours_told = excluded.hours_told, disabled_told = excluded.disabled_told,
    warned_at = greatest(alert_states.warned_at, excluded.warned_at);

-- name: MarkWarningSent :exec
UPDATE alert_states SET warned_at = now() WHERE endpoint_id = @endpoint_id AND warned_at IS NOT NULL;

-- name: ReleaseWarningMails :exec
-- The endpoint's other warning mails no longer hold up its disabling.
UPDATE alert_mails SET warns_of = NULL WHERE warns_of = @endpoint_id::text;

-- name: DeleteAlertState :exec
DELETE FROM alert_states WHERE endpoint_id = @endpoint_id;

-- name: NoteExhausted :exec
-- Inserts nothing while _operator has no endpoint that could get the alert.
INSERT INTO exhausted_deliveries SELECT unnest(@delivery_ids::text[])
WHERE EXISTS (SELECT FROM endpoints WHERE account_id = '_operator' AND status <> 'deleted' AND callback_host IS NULL)
ON CONFLICT DO NOTHING;

-- name: TakeExhausted :many
WITH taken AS (
    DELETE FROM exhausted_deliveries
    WHERE delivery_id IN (SELECT delivery_id FROM exhausted_deliveries ORDER BY delivery_id LIMIT 500 FOR UPDATE SKIP LOCKED)
    RETURNING delivery_id
)
SELECT d.id, d.account_id, d.event_id, d.event_type, d.endpoint_id, d.callback_url, attempt_url(a.url, a.revision_id, a.delivery_id)::text AS url,
       a.number, a.status, a.failure_kind, a.refusal
FROM taken
JOIN deliveries d ON d.id = taken.delivery_id
JOIN endpoints e ON e.id = d.endpoint_id AND NOT e.alerts
JOIN attempts a ON a.id = (
    SELECT l.id FROM attempts l WHERE l.delivery_id = d.id AND l.trigger = 'automatic' ORDER BY l.sent_at DESC LIMIT 1)
ORDER BY d.id;

-- name: QueueAlertMail :exec
INSERT INTO alert_mails (account_id, recipient, subject, body, warns_of)
SELECT r.account_id, r.email, @subject, @body, sqlc.narg(warns_of) FROM alert_recipients r WHERE r.account_id = @account_id;

-- name: ListAccountsWithAlertEndpoints :many
SELECT DISTINCT account_id FROM endpoints WHERE account_id = ANY(@account_ids::text[]) AND alerts AND status <> 'deleted' AND callback_host IS NULL;

-- name: ListAlertRecipients :many
SELECT email, reason FROM alert_recipients WHERE account_id = @account_id ORDER BY email;

-- name: ListAccountsWithNobodyToAlert :many
-- The first few that have an endpoint, each with the count of them all. OFFSET 0 keeps the lookup by account.
SELECT a.id, count(*) OVER () AS total FROM accounts a
WHERE NOT a.deleting AND a.id <> '_operator'
  AND EXISTS (SELECT FROM endpoints e WHERE e.account_id = a.id AND e.status <> 'deleted' AND e.callback_host IS NULL)
  AND NOT EXISTS (SELECT FROM alert_recipients r WHERE r.account_id = a.id OFFSET 0)
  AND NOT EXISTS (SELECT FROM endpoints n WHERE n.account_id = a.id AND n.alerts AND n.status = 'active')
ORDER BY a.id LIMIT 5;

-- name: TakeMail :one
-- Moves the due time on, so that no other process takes it, and a failure is tried again
-- behind the mails that are waiting.
UPDATE alert_mails SET tries = tries + 1, due_at = now() + least(interval '1 hour', interval '1 minute' * 2 ^ least(tries, 6))
WHERE id = (SELECT id FROM alert_mails WHERE due_at <= now() ORDER BY due_at, id LIMIT 1 FOR UPDATE SKIP LOCKED)
RETURNING *;

-- name: DeleteMail :exec
DELETE FROM alert_mails WHERE id = @id;
