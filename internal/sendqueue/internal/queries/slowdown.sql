-- name: SetSlowdowns :exec
-- sqlc's arrays cannot hold nulls, so zero values stand for them.
UPDATE endpoints e SET retry_after_until = nullif(slowdown.retry_after_until, '0001-01-01Z'), reduced_in_flight = nullif(slowdown.in_flight, 0)
FROM (SELECT unnest(@ids::text[]) AS id, unnest(@retry_after_until::timestamptz[]) AS retry_after_until, unnest(@in_flight::float8[]) AS in_flight) slowdown
WHERE e.id = ANY(ARRAY[slowdown.id]);
