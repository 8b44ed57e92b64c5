-- name: PutEventType :exec
INSERT INTO event_types (name, description, example, retry_policy, schema, validation, deprecated, replaced_by, features, ttl_seconds)
VALUES (@name, @description, @example, @retry_policy, @schema, @validation, @deprecated, @replaced_by, @features, @ttl_seconds)
ON CONFLICT (lower(name)) DO UPDATE
    SET name = excluded.name, description = excluded.description, example = excluded.example, retry_policy = excluded.retry_policy,
        schema = excluded.schema, validation = excluded.validation, deprecated = excluded.deprecated, replaced_by = excluded.replaced_by,
        features = excluded.features, ttl_seconds = excluded.ttl_seconds;

-- name: ListEventTypes :many
SELECT * FROM event_types
WHERE (created_at, name) < (@before_time::timestamptz, @before_id::text)
ORDER BY created_at DESC, name DESC
LIMIT @row_limit;

-- name: ListEventTypeNames :many
-- Those that an account may see, or all of them.
SELECT name, description, retry_policy, deprecated, ttl_seconds FROM event_types
WHERE @everything::boolean OR features = '{}' OR NOT is_hidden(name, @account_id::text) ORDER BY lower(name);

-- name: ListNamedEventTypes :many
SELECT * FROM event_types WHERE lower(name) = ANY(ARRAY(SELECT lower(n) FROM unnest(@names::text[]) n)) ORDER BY lower(name);

-- name: ListHiddenTypes :many
SELECT asked.name::text FROM (SELECT DISTINCT unnest(@names::text[]) AS name) asked WHERE is_hidden(asked.name, @account_id::text);

-- name: DeleteEventType :exec
WITH unlinked AS (UPDATE event_types r SET replaced_by = NULL WHERE lower(r.replaced_by) = lower(@name))
DELETE FROM event_types t WHERE lower(t.name) = lower(@name);

-- name: ListKnownEventTypes :many
-- The types of an account's events, in lower case, and the catalogue's names unless published_only is set.
-- Each type costs one probe of events_by_type_time.
WITH RECURSIVE published (name) AS (
    SELECT min(lower(e.type)) FROM events e WHERE e.account_id = @account_id
    UNION ALL
    SELECT (SELECT min(lower(e.type)) FROM events e WHERE e.account_id = @account_id AND lower(e.type) > p.name)
    FROM published p WHERE p.name IS NOT NULL
)
SELECT lower(t.name)::text AS name FROM event_types t WHERE NOT @published_only::boolean AND (t.features = '{}' OR NOT is_hidden(t.name, @account_id))
UNION ALL
SELECT p.name::text FROM published p WHERE p.name IS NOT NULL
LIMIT @row_limit;
