-- A send takes its account, event and endpoint from its delivery. Unless that is the transaction's own, it is
-- locked, so that DeleteEvents either sees the send or has already removed the delivery.

-- name: InsertFirstSends :exec
INSERT INTO owed_sends (account_id, event_id, endpoint_id, delivery_id, trigger, number, sequence, ordering_key, test, stale_at, due_at)
SELECT d.account_id, d.event_id, d.endpoint_id, s.delivery_id, 'automatic', 1, nullif(s.sequence, 0), nullif(s.ordering_key, ''), d.test, d.stale_at, statement_timestamp()
FROM (SELECT unnest(@delivery_ids::text[]) AS delivery_id, unnest(@sequences::bigint[]) AS sequence, unnest(@ordering_keys::text[]) AS ordering_key) s
CROSS JOIN LATERAL (SELECT account_id, event_id, endpoint_id, test, stale_at FROM deliveries WHERE id = s.delivery_id LIMIT 1) d;

-- name: InsertOwedSends :exec
-- sqlc's arrays cannot hold nulls, so zero values stand for them.
INSERT INTO owed_sends (account_id, event_id, endpoint_id, delivery_id, trigger, number, interruptions,
                        requested_by, recovery_id, sequence, due_at, known_success_at, test, proxy_failures, held_by, state, ordering_key, stale_at)
SELECT d.account_id, d.event_id, d.endpoint_id, s.delivery_id, s.trigger, nullif(s.number, 0), s.interruptions,
       nullif(s.requested_by, ''), nullif(s.recovery_id, ''), nullif(s.sequence, 0), s.due_at, nullif(s.known_success_at, '0001-01-01Z'), d.test, s.proxy_failures,
       nullif(s.held_by, ''), (CASE WHEN s.held_by = '' THEN 'ready' ELSE 'held' END)::send_state,
       nullif(s.ordering_key, ''), CASE WHEN NOT s.even_if_stale THEN d.stale_at END
FROM (SELECT unnest(@delivery_ids::text[]) AS delivery_id, unnest(@triggers::text[]) AS trigger, unnest(@numbers::int[]) AS number,
             unnest(@interruptions::int[]) AS interruptions, unnest(@requested_by::text[]) AS requested_by, unnest(@recovery_ids::text[]) AS recovery_id,
             unnest(@sequences::bigint[]) AS sequence, unnest(@due_at::timestamptz[]) AS due_at,
             unnest(@known_success_at::timestamptz[]) AS known_success_at, unnest(@proxy_failures::int[]) AS proxy_failures, unnest(@held_by::text[]) AS held_by,
             unnest(@ordering_keys::text[]) AS ordering_key, unnest(@even_if_stale::boolean[]) AS even_if_stale) s
CROSS JOIN LATERAL (SELECT account_id, event_id, endpoint_id, test, stale_at FROM deliveries WHERE id = s.delivery_id LIMIT 1 FOR KEY SHARE) d;

-- name: InsertReplay :one
WITH last AS (
    SELECT max(a.sent_at) FILTER (WHERE succeeded(a.status, a.refusal)) AS success_at FROM attempts a WHERE a.delivery_id = @delivery_id
), added AS (
    INSERT INTO owed_sends (account_id, event_id, endpoint_id, delivery_id, trigger, requested_by, known_success_at, due_at, stale_at)
    SELECT d.account_id, d.event_id, d.endpoint_id, d.id, 'replay', @requested_by::text, last.success_at, statement_timestamp(), CASE WHEN d.stale_at > now() THEN d.stale_at END
    FROM deliveries d, last WHERE d.id = @delivery_id AND (last.success_at IS NULL OR @even_if_delivered::boolean)
    FOR KEY SHARE OF d
    ON CONFLICT (delivery_id, trigger) DO NOTHING
    RETURNING owed_sends.id
)
SELECT EXISTS (SELECT FROM added) AS added, (last.success_at IS NOT NULL)::boolean AS delivered FROM last;
