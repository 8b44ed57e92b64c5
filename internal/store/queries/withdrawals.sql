-- name: InsertWithdrawals :execrows
-- An event keeps its first reason. It counts the events that this changes.
INSERT INTO withdrawals AS w (event_id, account_id, published_at, reason, erased_at)
SELECT e.id, e.account_id, e.created_at, @reason::text, CASE WHEN @erase::boolean THEN now() END
FROM (SELECT unnest(@event_ids::text[]) AS id) asked
CROSS JOIN LATERAL (SELECT id, account_id, created_at FROM events WHERE id = asked.id LIMIT 1) e
ON CONFLICT (event_id) DO UPDATE SET erased_at = excluded.erased_at WHERE w.erased_at IS NULL AND excluded.erased_at IS NOT NULL;

-- name: ListWithdrawals :many
SELECT * FROM withdrawals WHERE event_id = ANY(@event_ids::text[]);

-- name: BeginRedacting :exec
-- Lets this transaction past the triggers that keep history immutable.
SELECT set_config('waybill.redacting', 'on', true);

-- name: EraseSubjectsFromReasons :exec
UPDATE withdrawals w SET reason = replace(w.reason, e.subject, '[erased]')
FROM events e WHERE w.event_id = ANY(@event_ids::text[]) AND e.id = w.event_id AND octet_length(e.subject) >= @shortest::int AND strpos(w.reason, e.subject) > 0;

-- name: EraseEvents :exec
-- A schema's mismatch may name the payload's keys.
WITH mismatches AS (DELETE FROM schema_mismatches WHERE event_id = ANY(@event_ids::text[]))
UPDATE events e SET payload = 'null', payload_sealed = NULL, payload_bytes = NULL, request_hash = NULL, subject = NULL, ordering_key = NULL, filtered_out = (
    SELECT jsonb_object_agg(v.key, CASE WHEN v.value ->> 'error' <> '' THEN jsonb_set(v.value, '{error}', '"[erased]"') ELSE v.value END)
    FROM jsonb_each(e.filtered_out) v)
WHERE e.id = ANY(@event_ids::text[]);

-- name: EraseReplies :exec
-- Like the trigger redact_late_attempt.
UPDATE attempts SET response_prefix = NULL, location = NULL,
    error = CASE WHEN failure_kind IN ('transform', 'invalid_response') THEN '[erased]' ELSE error END
WHERE delivery_id = ANY(@delivery_ids::text[])
  AND (response_prefix IS NOT NULL OR location IS NOT NULL OR failure_kind IN ('transform', 'invalid_response'));

-- name: ListLastSubjects :many
-- The subjects of these events that no other event of their account has.
SELECT DISTINCT e.account_id, e.subject::text AS subject FROM events e
WHERE e.id = ANY(@event_ids::text[]) AND e.subject IS NOT NULL AND NOT EXISTS (
    SELECT FROM events o WHERE o.subject = e.subject AND o.account_id = e.account_id AND o.id <> ALL(@event_ids::text[]) OFFSET 0);

-- name: EraseMentionsInAccount :exec
-- Removes the subjects from an account's texts. starts is a regular expression for their first characters, which rules out
-- most rows cheaply. An account may have millions of withdrawals, so all of their reasons are read only on request.
WITH entries AS (
    UPDATE audit_log l SET reason = without_mentions(l.reason, @subjects::text[]),
        subject_name = without_mentions(l.subject_name, @subjects::text[]), detail = without_mentions(l.detail, @subjects::text[])
    WHERE l.account_id = @account_id::text AND mentions(l.reason || E'\n' || l.subject_name || E'\n' || l.detail, @starts::text, @subjects::text[])
), visits AS (
    UPDATE impersonations i SET reason = without_mentions(i.reason, @subjects::text[])
    WHERE i.account_id = @account_id::text AND mentions(i.reason, @starts::text, @subjects::text[])
), requests AS (
    UPDATE access_requests r SET reason = without_mentions(r.reason, @subjects::text[])
    WHERE r.account_id = @account_id::text AND mentions(r.reason, @starts::text, @subjects::text[])
)
UPDATE withdrawals w SET reason = without_mentions(w.reason, @subjects::text[])
WHERE @all_withdrawals::boolean AND w.account_id = @account_id::text AND mentions(w.reason, @starts::text, @subjects::text[]);

-- name: EraseSharedMentions :exec
-- EraseMentionsInAccount for the texts that belong to no account.
WITH entries AS (
    UPDATE audit_log l SET reason = without_mentions(l.reason, @subjects::text[]),
        subject_name = without_mentions(l.subject_name, @subjects::text[]), detail = without_mentions(l.detail, @subjects::text[])
    WHERE l.account_id IS NULL AND mentions(l.reason || E'\n' || l.subject_name || E'\n' || l.detail, @starts::text, @subjects::text[])
), held AS (
    UPDATE holds h SET reason = without_mentions(h.reason, @subjects::text[]) WHERE mentions(h.reason, @starts::text, @subjects::text[])
)
UPDATE actions b SET reason = without_mentions(b.reason, @subjects::text[]) WHERE mentions(b.reason, @starts::text, @subjects::text[]);

-- name: ListWithdrawnKeys :many
SELECT d.id, d.created_at FROM withdrawals w JOIN deliveries d ON d.event_id = w.event_id
WHERE w.account_id = @account_id AND w.published_at <= @before_time::timestamptz AND w.published_at >= @since
  AND (d.created_at, d.id) < (@before_time::timestamptz, @before_id::text)
ORDER BY w.published_at DESC, d.id DESC
LIMIT @row_limit;

-- name: IsWithdrawn :one
-- Also true if a running withdrawal has yet to reach the event.
SELECT (EXISTS (SELECT FROM withdrawals w WHERE w.event_id = @event_id) OR EXISTS (SELECT FROM events_being_withdrawn s WHERE s.event_id = @event_id))::boolean;
