-- name: InsertFirstSends :exec
INSERT INTO owed_sends (account_id, event_id, endpoint_id, delivery_id, trigger, number, sequence, test, due_at)
SELECT unnest(@account_ids::text[]), unnest(@event_ids::text[]), unnest(@endpoint_ids::text[]), unnest(@delivery_ids::text[]),
       'automatic', 1, nullif(unnest(@sequences::bigint[]), 0), unnest(@tests::boolean[]), statement_timestamp();

-- name: InsertOwedSends :exec
-- sqlc's arrays cannot hold nulls, so zero values stand for them.
INSERT INTO owed_sends (account_id, event_id, endpoint_id, delivery_id, trigger, number, interruptions,
                        requested_by, recovery_id, sequence, due_at, asked_at, test, proxy_failures)
SELECT unnest(@account_ids::text[]), unnest(@event_ids::text[]), unnest(@endpoint_ids::text[]), unnest(@delivery_ids::text[]),
       unnest(@triggers::text[]), nullif(unnest(@numbers::int[]), 0), unnest(@interruptions::int[]),
       nullif(unnest(@requested_by::text[]), ''), nullif(unnest(@recovery_ids::text[]), ''), nullif(unnest(@sequences::bigint[]), 0),
       unnest(@due_at::timestamptz[]), nullif(unnest(@asked_at::timestamptz[]), '0001-01-01Z'),
       unnest(@tests::boolean[]), unnest(@proxy_failures::int[]);

-- name: InsertReplays :many
-- A worker's times may run a few milliseconds ahead, so asked_at is never before a 2xx that is already recorded.
INSERT INTO owed_sends (account_id, event_id, endpoint_id, delivery_id, trigger, requested_by, asked_at, due_at)
SELECT @account_id::text, asked.event_id, asked.endpoint_id, asked.delivery_id, 'replay', @requested_by::text,
       greatest(statement_timestamp(), (
           SELECT min(a.sent_at + a.duration_ms * interval '1 millisecond') FILTER (WHERE succeeded(a.status))
           FROM attempts a WHERE a.delivery_id = asked.delivery_id)),
       statement_timestamp() + asked.wait_ms * interval '1 millisecond'
FROM (SELECT unnest(@event_ids::text[]) AS event_id, unnest(@endpoint_ids::text[]) AS endpoint_id,
             unnest(@delivery_ids::text[]) AS delivery_id, unnest(@waits_ms::bigint[]) AS wait_ms) asked
ON CONFLICT (delivery_id, trigger) DO NOTHING
RETURNING owed_sends.delivery_id;
