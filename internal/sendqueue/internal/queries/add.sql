-- name: InsertFirstSends :exec
INSERT INTO owed_sends (account_id, event_id, endpoint_id, delivery_id, trigger, number, sequence, test, due_at)
SELECT unnest(@account_ids::text[]), unnest(@event_ids::text[]), unnest(@endpoint_ids::text[]), unnest(@delivery_ids::text[]),
       'automatic', 1, nullif(unnest(@sequences::bigint[]), 0), unnest(@tests::boolean[]), statement_timestamp();

-- name: InsertOwedSends :exec
-- sqlc's arrays cannot hold nulls, so zero values stand for them.
INSERT INTO owed_sends (account_id, event_id, endpoint_id, delivery_id, trigger, number, interruptions,
                        requested_by, recovery_id, sequence, due_at, known_success_at, test, proxy_failures)
SELECT unnest(@account_ids::text[]), unnest(@event_ids::text[]), unnest(@endpoint_ids::text[]), unnest(@delivery_ids::text[]),
       unnest(@triggers::text[]), nullif(unnest(@numbers::int[]), 0), unnest(@interruptions::int[]),
       nullif(unnest(@requested_by::text[]), ''), nullif(unnest(@recovery_ids::text[]), ''), nullif(unnest(@sequences::bigint[]), 0),
       unnest(@due_at::timestamptz[]), nullif(unnest(@known_success_at::timestamptz[]), '0001-01-01Z'),
       unnest(@tests::boolean[]), unnest(@proxy_failures::int[]);

-- name: InsertReplay :one
WITH last AS (
    SELECT max(a.sent_at) FILTER (WHERE succeeded(a.status)) AS success_at FROM attempts a WHERE a.delivery_id = @delivery_id
), added AS (
    INSERT INTO owed_sends (account_id, event_id, endpoint_id, delivery_id, trigger, requested_by, known_success_at, due_at)
    SELECT d.account_id, d.event_id, d.endpoint_id, d.id, 'replay', @requested_by::text, last.success_at, statement_timestamp()
    FROM deliveries d, last WHERE d.id = @delivery_id AND (last.success_at IS NULL OR @even_if_delivered::boolean)
    ON CONFLICT (delivery_id, trigger) DO NOTHING
    RETURNING owed_sends.id
)
SELECT EXISTS (SELECT FROM added) AS added, (last.success_at IS NOT NULL)::boolean AS delivered FROM last;
