-- name: PutEventType :one
INSERT INTO event_types (name, description, example, retry_policy) VALUES (@name, @description, @example, @retry_policy)
ON CONFLICT (lower(name)) DO UPDATE
    SET name = excluded.name, description = excluded.description, example = excluded.example, retry_policy = excluded.retry_policy
RETURNING sqlc.embed(event_types), (created_at = now())::boolean AS created;

-- name: GetEventType :one
SELECT * FROM event_types WHERE lower(name) = lower(@name);

-- name: ListEventTypes :many
SELECT * FROM event_types
WHERE (created_at, name) < (@before_time::timestamptz, @before_id::text)
ORDER BY created_at DESC, name DESC
LIMIT @row_limit;

-- name: ListEventTypeNames :many
SELECT name, description, retry_policy FROM event_types ORDER BY lower(name);

-- name: DeleteEventType :one
DELETE FROM event_types WHERE lower(name) = lower(@name) RETURNING name;
