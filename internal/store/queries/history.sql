-- name: ListDeliveries :many
SELECT sqlc.embed(d), sqlc.embed(v)
FROM delivery_states d JOIN retry_policy_versions v ON v.id = d.policy_version_id
WHERE d.account_id = @account_id
  AND (d.created_at, d.id) < (@before_time::timestamptz, @before_id::text)
  AND (@endpoint_id::text = '' OR d.endpoint_id = @endpoint_id)
  AND (@event_id::text = '' OR d.event_id = @event_id)
  AND (@event_type::text = '' OR lower(d.event_type) = lower(@event_type))
  AND (@state::text = '' OR d.state = @state)
  AND (sqlc.narg(since)::timestamptz IS NULL OR d.created_at >= sqlc.narg(since))
  AND (sqlc.narg(until)::timestamptz IS NULL OR d.created_at < sqlc.narg(until))
  -- Cheap necessary conditions, so that the state is derived for few rows.
  AND (sqlc.arg(state) NOT IN ('held', 'pending', 'retrying')
       OR d.id IN (SELECT o.delivery_id FROM owed_sends o WHERE o.account_id = @account_id))
ORDER BY d.created_at DESC, d.id DESC
LIMIT @row_limit;

-- name: GetDelivery :one
SELECT sqlc.embed(d), sqlc.embed(v)
FROM delivery_states d JOIN retry_policy_versions v ON v.id = d.policy_version_id
WHERE d.account_id = @account_id AND d.id = @id;

-- name: ListAttempts :many
SELECT * FROM attempts
WHERE account_id = @account_id AND delivery_id = ANY(@delivery_ids::text[])
ORDER BY sent_at, id;

-- name: ListOwedReplays :many
SELECT * FROM owed_sends
WHERE account_id = @account_id AND delivery_id = ANY(@delivery_ids::text[]) AND trigger = 'replay';

-- name: GetEndpointLoad :one
SELECT e.max_in_flight,
       (SELECT count(*) FROM owed_sends o WHERE o.endpoint_id = e.id AND o.leased_until > now()) AS in_flight
FROM endpoints e WHERE e.account_id = @account_id AND e.id = @id;

-- name: GetEvent :one
SELECT * FROM events WHERE account_id = @account_id AND id = @id;

-- name: ListEvents :many
-- payload_budget ends a page early, after one event at least, so that a page
-- of large payloads stays small. "more" says whether any event follows a row.
WITH page AS (
    SELECT e.id, e.sequence, octet_length(e.payload) AS size FROM events e
    WHERE e.account_id = @account_id AND e.sequence < @before_sequence::bigint
      AND (@type::text = '' OR lower(e.type) = lower(@type))
      AND (sqlc.narg(since)::timestamptz IS NULL OR e.created_at >= sqlc.narg(since))
      AND (sqlc.narg(until)::timestamptz IS NULL OR e.created_at < sqlc.narg(until))
    ORDER BY e.sequence DESC
    LIMIT sqlc.arg(row_limit)::int + 1
), sized AS (
    SELECT id, sum(size) OVER newest - size AS spent, lead(id) OVER newest IS NOT NULL AS more
    FROM page WINDOW newest AS (ORDER BY sequence DESC)
)
SELECT sqlc.embed(e), sized.more::boolean AS more
FROM sized JOIN events e ON e.id = sized.id AND e.account_id = @account_id
WHERE sized.spent < @payload_budget::bigint
ORDER BY e.sequence DESC
LIMIT sqlc.arg(row_limit)::int;

-- name: ListFeed :many
-- ListEvents, oldest first. A sequence number becomes visible only after all
-- lower ones, so nothing can appear behind a reader.
WITH page AS (
    SELECT e.id, e.sequence, octet_length(e.payload) AS size FROM events e
    WHERE e.account_id = @account_id AND e.sequence > @after_sequence::bigint
    ORDER BY e.sequence
    LIMIT sqlc.arg(row_limit)::int + 1
), sized AS (
    SELECT id, sum(size) OVER oldest - size AS spent, lead(id) OVER oldest IS NOT NULL AS more
    FROM page WINDOW oldest AS (ORDER BY sequence)
)
SELECT sqlc.embed(e), sized.more::boolean AS more
FROM sized JOIN events e ON e.id = sized.id AND e.account_id = @account_id
WHERE sized.spent < @payload_budget::bigint
ORDER BY e.sequence
LIMIT sqlc.arg(row_limit)::int;
