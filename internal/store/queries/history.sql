-- name: MatchDeliveries :many
-- Derives the state of each candidate, in their order, until enough have matched.
SELECT sqlc.embed(d), sqlc.embed(v)
FROM delivery_states d JOIN retry_policy_versions v ON v.id = d.policy_version_id
WHERE d.account_id = @account_id AND d.id = ANY(@ids::text[])
  AND (@integration_id::text = '' OR d.endpoint_id IN (SELECT own.id FROM endpoints own WHERE own.integration_id = @integration_id))
  AND (@endpoint_id::text = '' OR d.endpoint_id = @endpoint_id)
  AND is_of_type(d.event_type, @event_type::text)
  AND (@state::text = '' OR d.state = @state)
  AND (@cause::text = '' OR EXISTS (
      SELECT FROM attempts a WHERE a.delivery_id = d.id AND cause_of(a.status, a.failure_kind, a.refusal) = @cause OFFSET 0))
ORDER BY d.created_at DESC, d.id DESC
LIMIT @row_limit;

-- name: MatchDeliveryIDs :many
-- MatchDeliveries with only the ids, for a count or a replay.
SELECT d.id FROM delivery_states d
WHERE d.account_id = @account_id AND d.id = ANY(@ids::text[])
  AND (@integration_id::text = '' OR d.endpoint_id IN (SELECT own.id FROM endpoints own WHERE own.integration_id = @integration_id))
  AND (@endpoint_id::text = '' OR d.endpoint_id = @endpoint_id)
  AND is_of_type(d.event_type, @event_type::text)
  AND (@state::text = '' OR d.state = @state)
  AND (@cause::text = '' OR EXISTS (
      SELECT FROM attempts a WHERE a.delivery_id = d.id AND cause_of(a.status, a.failure_kind, a.refusal) = @cause OFFSET 0))
ORDER BY d.created_at DESC, d.id DESC
LIMIT @row_limit;

-- name: GetDelivery :one
SELECT sqlc.embed(d), sqlc.embed(v)
FROM delivery_states d JOIN retry_policy_versions v ON v.id = d.policy_version_id
WHERE d.account_id = @account_id AND d.id = @id;

-- name: GetLatestTest :one
SELECT id FROM deliveries
WHERE account_id = @account_id AND endpoint_id = @endpoint_id AND test AND created_at > now() - interval '1 hour'
ORDER BY created_at DESC LIMIT 1;

-- name: ListCauses :many
-- A loose index scan: each step jumps to the next distinct cause.
WITH RECURSIVE met AS (
    SELECT min(c.cause) AS cause FROM delivery_causes c WHERE c.account_id = @account_id
    UNION ALL
    SELECT (SELECT min(c.cause) FROM delivery_causes c WHERE c.account_id = @account_id AND c.cause > met.cause)
    FROM met WHERE met.cause IS NOT NULL
)
SELECT cause::text FROM met WHERE cause IS NOT NULL;

-- name: FindByID :many
-- What the ids in a range lead to. An attempt leads to its delivery.
SELECT e.id::text AS id, false AS callback FROM events e WHERE e.account_id = @account_id AND e.id BETWEEN @first AND @last
UNION ALL SELECT d.id, false FROM deliveries d WHERE d.account_id = @account_id AND d.id BETWEEN @first AND @last
UNION ALL SELECT a.delivery_id, false FROM attempts a WHERE a.account_id = @account_id AND a.id BETWEEN @first AND @last
UNION ALL SELECT r.id, false FROM recoveries r WHERE r.account_id = @account_id AND r.id BETWEEN @first AND @last
UNION ALL SELECT p.id, p.callback_host IS NOT NULL FROM endpoints p
          WHERE p.account_id = @account_id AND p.id BETWEEN @first AND @last AND p.status <> 'deleted'
LIMIT @row_limit;

-- name: FindEventNames :many
-- Those of the names that are the id, the webhook id, the eventId, the idempotency key or the subject of an event. is_key is false for a subject.
SELECT n.name::text AS name, n.is_key::boolean AS is_key FROM (
    SELECT asked.name, EXISTS (SELECT FROM events e WHERE e.account_id = @account_id AND e.id = asked.name OFFSET 0)
        OR EXISTS (SELECT FROM events w WHERE w.account_id = @account_id AND w.webhook_id = asked.name OFFSET 0)
        OR EXISTS (SELECT FROM events x WHERE x.account_id = @account_id AND x.svix_event_id = asked.name OFFSET 0)
        OR EXISTS (SELECT FROM events k WHERE k.account_id = @account_id AND k.idempotency_key = asked.name OFFSET 0) AS is_key
    FROM (SELECT unnest(@names::text[]) AS name) asked OFFSET 0
) n
WHERE n.is_key OR EXISTS (SELECT FROM events s WHERE s.account_id = @account_id AND s.subject = n.name OFFSET 0);

-- name: ListWebhookIDs :many
SELECT id, webhook_id::text AS webhook_id FROM events WHERE account_id = @account_id AND id = ANY(@event_ids::text[]) AND webhook_id IS NOT NULL;

-- name: ListEventsByName :many
-- The newest events, with the start of their payloads, that an index finds by an id, an idempotency key, a webhook id, an eventId, a subject or a type.
SELECT named.id, named.type, named.idempotency_key, named.webhook_id, named.svix_event_id, named.subject, named.test, named.created_at,
       substring(named.payload FOR @start_bytes::int)::bytea AS payload, substring(named.payload_sealed FOR @start_bytes::int)::bytea AS payload_sealed
FROM events named
WHERE named.account_id = @account_id AND named.id = ANY(ARRAY(
    SELECT i.id FROM events i WHERE i.account_id = @account_id AND i.id = ANY(@keys::text[])
    UNION ALL
    SELECT k.id FROM events k WHERE k.account_id = @account_id AND k.idempotency_key = ANY(@keys::text[])
    UNION ALL
    (SELECT s.id FROM (
         -- OFFSET 0 keeps Postgres from walking the account's events by time, in search of a rare subject.
         SELECT o.id, o.type, o.created_at, o.sequence FROM events o WHERE o.account_id = @account_id AND o.subject = ANY(@keys::text[]) OFFSET 0) s
     WHERE (s.created_at, s.sequence) < (@before_time::timestamptz, @before_sequence::bigint) AND is_of_type(s.type, @type::text)
     ORDER BY s.created_at DESC, s.sequence DESC LIMIT @row_limit)
    UNION ALL
    SELECT w.id FROM events w WHERE w.account_id = @account_id AND w.webhook_id = ANY(@keys::text[])
    UNION ALL
    SELECT x.id FROM events x WHERE x.account_id = @account_id AND x.svix_event_id = ANY(@keys::text[])
    UNION ALL
    (SELECT t.id FROM events t
     WHERE t.account_id = @account_id AND lower(t.type) = lower(@named_type) AND t.created_at >= @since
       AND (t.created_at, t.sequence) < (@before_time::timestamptz, @before_sequence::bigint)
     ORDER BY t.created_at DESC, t.sequence DESC LIMIT @row_limit)))
  AND (named.created_at, named.sequence) < (@before_time::timestamptz, @before_sequence::bigint) AND named.created_at >= @since
  AND is_of_type(named.type, @type::text)
ORDER BY named.created_at DESC, named.sequence DESC;

-- name: ListPayloadStarts :many
SELECT e.id, substring(e.payload FOR @start_bytes::int)::bytea AS payload, substring(e.payload_sealed FOR @start_bytes::int)::bytea AS payload_sealed
FROM events e
WHERE e.account_id = @account_id AND e.id = ANY(@event_ids::text[])
  AND NOT EXISTS (SELECT FROM withdrawals w WHERE w.event_id = e.id AND w.erased_at IS NOT NULL OFFSET 0);

-- name: CountStatesOfEvents :many
SELECT d.event_id, d.state, count(*) AS deliveries FROM delivery_states d
WHERE d.account_id = @account_id AND d.event_id = ANY(@event_ids::text[])
GROUP BY d.event_id, d.state;

-- name: ListAttempts :many
-- The join spares a list hundreds of calls.
SELECT sqlc.embed(a), coalesce(a.url, r.url, attempt_url(a.url, a.revision_id, a.delivery_id))::text AS url
FROM attempts a LEFT JOIN endpoint_revisions r ON r.id = a.revision_id
WHERE a.account_id = @account_id AND a.delivery_id = ANY(@delivery_ids::text[])
ORDER BY a.sent_at, a.id;

-- name: ListOwedReplays :many
SELECT * FROM owed_sends
WHERE account_id = @account_id AND delivery_id = ANY(@delivery_ids::text[]) AND trigger = 'replay';

-- name: GetEvent :one
SELECT * FROM events WHERE account_id = @account_id AND id = @id;

-- name: GetLatestPublished :one
SELECT * FROM events WHERE account_id = @account_id AND NOT test AND NOT alert ORDER BY sequence DESC LIMIT 1;

-- name: ListEvents :many
-- payload_budget ends a page early, after one event at least, so that a page
-- of large payloads stays small. "more" says whether any event follows a row.
WITH page AS (
    SELECT e.id, e.created_at, e.sequence, payload_size(e) AS size FROM events e
    WHERE e.account_id = @account_id AND (e.created_at, e.sequence) < (@before_time::timestamptz, @before_sequence::bigint)
      AND e.created_at >= @since AND is_of_type(e.type, @type::text) AND (NOT e.alert OR @with_alerts::boolean)
      AND (@among_types::text[] IS NULL OR lower(e.type) = ANY(@among_types::text[]))
    ORDER BY e.created_at DESC, e.sequence DESC
    LIMIT sqlc.arg(row_limit)::int + 1
), sized AS (
    SELECT id, sum(size) OVER newest - size AS spent, lead(id) OVER newest IS NOT NULL AS more
    FROM page WINDOW newest AS (ORDER BY created_at DESC, sequence DESC)
)
SELECT sqlc.embed(e), sized.more::boolean AS more
FROM sized JOIN events e ON e.id = sized.id AND e.account_id = @account_id
WHERE sized.spent < @payload_budget::bigint
ORDER BY e.created_at DESC, e.sequence DESC
LIMIT sqlc.arg(row_limit)::int;

-- name: GetFeedEnd :one
-- Every event to come will have a sequence number above "last".
SELECT a.created_at, sequence_floor(c.last_sequence, c.epoch)::bigint AS last, a.version, EXISTS (SELECT FROM event_versions) AS has_versions,
       downgrade_hold(NULL)::text AS downgrade_hold
FROM accounts a JOIN event_counters c ON c.account_id = a.id WHERE a.id = @account_id;

-- name: ListFeed :many
-- Like ListEvents, but oldest first. A sequence number is committed only after all
-- lower ones, so no event can appear behind a reader's cursor. A row with a hold is the last, and is not to be shown.
WITH page AS (
    SELECT e.id, e.sequence, payload_size(e) AS size,
           coalesce((SELECT hold_id FROM holds_on(e.account_id, e.id, e.type) AS hold_id LIMIT 1), '') AS hold_id
    FROM events e
    WHERE e.account_id = @account_id AND e.sequence > @after_sequence::bigint AND NOT e.test AND NOT e.alert
      AND (@include_withdrawn::boolean OR NOT EXISTS (SELECT FROM withdrawals w WHERE w.event_id = e.id OFFSET 0))
    ORDER BY e.sequence
    LIMIT sqlc.arg(row_limit)::int + 1
), sized AS (
    SELECT id, hold_id, sum(size) OVER oldest - size AS spent, coalesce(lead(hold_id) OVER oldest = '', false) AS more,
           count(*) FILTER (WHERE hold_id <> '') OVER (oldest ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS held_before
    FROM page WINDOW oldest AS (ORDER BY sequence)
)
SELECT sqlc.embed(e), sized.more::boolean AS more, sized.hold_id::text AS hold_id,
       (@include_withdrawn::boolean AND EXISTS (SELECT FROM withdrawals w WHERE w.event_id = e.id OFFSET 0))::boolean AS withdrawn
FROM sized JOIN events e ON e.id = sized.id AND e.account_id = @account_id
WHERE sized.spent < @payload_budget::bigint AND sized.held_before = 0
ORDER BY e.sequence
LIMIT sqlc.arg(row_limit)::int;

-- name: ListLastSequences :many
SELECT account_id, last_sequence FROM event_counters WHERE account_id = ANY(@account_ids::text[]);
