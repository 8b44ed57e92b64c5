-- Each Span query reads the rows between two keys, in either direction. It must run in DB.Read,
-- which plans it with its parameters. The CASEs then fold away, and an index gives the order.

-- name: SpanAccounts :many
SELECT * FROM accounts
WHERE NOT deleting AND id <> '_operator' AND starts_with(id, @prefix::text)
  AND (created_at, id) > (@after_time::timestamptz, @after_id::text) AND (created_at, id) < (@before_time::timestamptz, @before_id::text)
ORDER BY CASE WHEN @ascending::boolean THEN created_at END, CASE WHEN @ascending::boolean THEN id END,
         CASE WHEN NOT @ascending::boolean THEN created_at END DESC, CASE WHEN NOT @ascending::boolean THEN id END DESC
LIMIT @row_limit;

-- name: SpanEndpoints :many
SELECT * FROM endpoints
WHERE account_id = @account_id AND status <> 'deleted' AND callback_host IS NULL
  AND (created_at, id) > (@after_time::timestamptz, @after_id::text) AND (created_at, id) < (@before_time::timestamptz, @before_id::text)
ORDER BY CASE WHEN @ascending::boolean THEN created_at END, CASE WHEN @ascending::boolean THEN id END,
         CASE WHEN NOT @ascending::boolean THEN created_at END DESC, CASE WHEN NOT @ascending::boolean THEN id END DESC
LIMIT @row_limit;

-- name: SpanEventTypes :many
SELECT * FROM event_types
WHERE lower(name) > lower(@after_name::text) AND (@before_name::text = '' OR lower(name) < lower(@before_name::text))
ORDER BY CASE WHEN @ascending::boolean THEN lower(name) END, CASE WHEN NOT @ascending::boolean THEN lower(name) END DESC
LIMIT @row_limit;

-- name: SpanEvents :many
SELECT e.id, e.sequence, e.type, e.webhook_id, e.svix_event_id, e.channels, e.created_at, payload_size(e)::bigint AS size FROM events e
WHERE e.account_id = @account_id AND NOT e.alert AND (@type::text = '' OR lower(e.type) = lower(@type))
  AND (e.created_at, e.sequence) > (@after_time::timestamptz, @after_sequence::bigint)
  AND (e.created_at, e.sequence) < (@before_time::timestamptz, @before_sequence::bigint)
ORDER BY CASE WHEN @ascending::boolean THEN e.created_at END, CASE WHEN @ascending::boolean THEN e.sequence END,
         CASE WHEN NOT @ascending::boolean THEN e.created_at END DESC, CASE WHEN NOT @ascending::boolean THEN e.sequence END DESC
LIMIT @row_limit;

-- name: SpanDeliveries :many
SELECT sqlc.embed(d), e.webhook_id, e.svix_event_id, e.channels, payload_size(e)::bigint AS size,
       coalesce((SELECT octet_length(concat(p.url, p.description, p.event_types, p.channels, p.metadata, p.filter, p.transform))
                 FROM endpoints p WHERE p.id = d.endpoint_id AND @with_endpoints::boolean), 0)::bigint AS endpoint_size
FROM delivery_states d JOIN events e ON e.id = d.event_id AND e.account_id = d.account_id
WHERE d.account_id = @account_id AND d.id = ANY(ARRAY(
    SELECT k.id FROM deliveries k
    WHERE k.account_id = @account_id
      AND (@endpoint_id::text = '' OR k.endpoint_id = @endpoint_id) AND (@event_id::text = '' OR k.event_id = @event_id)
      AND (@type::text = '' OR lower(k.event_type) = lower(@type))
      AND (k.created_at, k.id) > (@after_time::timestamptz, @after_id::text) AND (k.created_at, k.id) < (@before_time::timestamptz, @before_id::text)
    ORDER BY CASE WHEN @ascending::boolean THEN k.created_at END, CASE WHEN @ascending::boolean THEN k.id END,
             CASE WHEN NOT @ascending::boolean THEN k.created_at END DESC, CASE WHEN NOT @ascending::boolean THEN k.id END DESC
    LIMIT @row_limit))
ORDER BY CASE WHEN @ascending::boolean THEN d.created_at END, CASE WHEN @ascending::boolean THEN d.id END, d.created_at DESC, d.id DESC;

-- name: SpanAttempts :many
-- Reads the attempts of an event or, if event_id is empty, of an endpoint. Those lie in three partial
-- indexes. Each is read with its own limit, because through attempts_by_time all would be sorted.
WITH candidates AS (
    (SELECT s.id FROM successes s
     WHERE @event_id::text = '' AND s.endpoint_id = @endpoint_id::text AND NOT @only_failed::boolean
       AND (s.sent_at, s.id) > (@after_time::timestamptz, @after_id::text) AND (s.sent_at, s.id) < (@before_time::timestamptz, @before_id::text)
     ORDER BY CASE WHEN @ascending::boolean THEN s.sent_at END, CASE WHEN @ascending::boolean THEN s.id END,
              CASE WHEN NOT @ascending::boolean THEN s.sent_at END DESC, CASE WHEN NOT @ascending::boolean THEN s.id END DESC
     LIMIT @row_limit)
    UNION ALL
    (SELECT f.id FROM failures f
     WHERE @event_id::text = '' AND f.endpoint_id = @endpoint_id::text
       AND (f.sent_at, f.id) > (@after_time::timestamptz, @after_id::text) AND (f.sent_at, f.id) < (@before_time::timestamptz, @before_id::text)
     ORDER BY CASE WHEN @ascending::boolean THEN f.sent_at END, CASE WHEN @ascending::boolean THEN f.id END,
              CASE WHEN NOT @ascending::boolean THEN f.sent_at END DESC, CASE WHEN NOT @ascending::boolean THEN f.id END DESC
     LIMIT @row_limit)
    UNION ALL
    (SELECT t.id FROM attempts t
     WHERE @event_id::text = '' AND t.endpoint_id = @endpoint_id::text AND (t.test OR t.failure_kind IN ('interrupted', 'proxy'))
       AND (t.sent_at, t.id) > (@after_time::timestamptz, @after_id::text) AND (t.sent_at, t.id) < (@before_time::timestamptz, @before_id::text)
     ORDER BY CASE WHEN @ascending::boolean THEN t.sent_at END, CASE WHEN @ascending::boolean THEN t.id END,
              CASE WHEN NOT @ascending::boolean THEN t.sent_at END DESC, CASE WHEN NOT @ascending::boolean THEN t.id END DESC
     LIMIT @row_limit)
    UNION ALL
    (SELECT o.id FROM deliveries d JOIN attempts o ON o.delivery_id = d.id
     WHERE @event_id::text <> '' AND d.event_id = @event_id AND (@endpoint_id::text = '' OR d.endpoint_id = @endpoint_id)
       AND (o.sent_at, o.id) > (@after_time::timestamptz, @after_id::text) AND (o.sent_at, o.id) < (@before_time::timestamptz, @before_id::text)
     ORDER BY CASE WHEN @ascending::boolean THEN o.sent_at END, CASE WHEN @ascending::boolean THEN o.id END,
              CASE WHEN NOT @ascending::boolean THEN o.sent_at END DESC, CASE WHEN NOT @ascending::boolean THEN o.id END DESC
     LIMIT @row_limit)
)
SELECT sqlc.embed(a), attempt_url(a.url, a.revision_id, a.delivery_id)::text AS url, e.type, e.webhook_id, e.svix_event_id, e.channels, e.created_at, payload_size(e)::bigint AS size
FROM attempts a JOIN events e ON e.id = a.event_id AND e.account_id = a.account_id
WHERE a.account_id = @account_id AND a.id = ANY(ARRAY(SELECT c.id FROM candidates c))
ORDER BY CASE WHEN @ascending::boolean THEN a.sent_at END, CASE WHEN @ascending::boolean THEN a.id END, a.sent_at DESC, a.id DESC
LIMIT @row_limit;
