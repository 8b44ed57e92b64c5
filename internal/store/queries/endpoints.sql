-- name: CreateEndpoint :one
INSERT INTO endpoints (id, account_id, kind, resource, aws_sealed, url, url_sealed, secret_sealed, description, event_types, retry_policy,
                       max_in_flight, capture_bytes, rate_limit, ordered, by_key, filter, extras_sealed,
                       oauth2_sealed, tls_sealed, transform, format, transform_id, channels, external_id, metadata, version,
                       status, idempotency_key, request_hash, integration_id, alerts, created_at, updated_at)
VALUES (@id, @account_id, @kind, @resource, @aws_sealed, @url, @url_sealed, @secret_sealed, @description, @event_types, @retry_policy,
        @max_in_flight, @capture_bytes, @rate_limit, @ordered, @by_key, @filter, @extras_sealed,
        @oauth2_sealed, @tls_sealed, @transform, @format, @transform_id, @channels, @external_id, @metadata, @version,
        @status, @idempotency_key, @request_hash, @integration_id, @alerts, now(), now())
RETURNING *;

-- name: GetEndpointByIdempotencyKey :one
SELECT * FROM endpoints WHERE account_id = @account_id AND idempotency_key = @idempotency_key::text;

-- name: CountEndpoints :one
SELECT count(*) FROM endpoints WHERE account_id = @account_id AND status <> 'deleted' AND callback_host IS NULL;

-- name: GetEndpoint :one
SELECT * FROM endpoints WHERE account_id = @account_id AND id = @id AND status <> 'deleted' AND callback_host IS NULL;

-- name: GetDestination :one
-- An endpoint or a callback host.
SELECT * FROM endpoints WHERE account_id = @account_id AND id = @id AND status <> 'deleted';

-- name: LockDestination :one
SELECT * FROM endpoints WHERE account_id = @account_id AND id = @id AND status <> 'deleted' FOR NO KEY UPDATE;

-- name: ListEndpoints :many
SELECT * FROM endpoints
WHERE account_id = @account_id AND status <> 'deleted' AND callback_host IS NULL
  AND (@integration_id::text = '' OR integration_id = @integration_id)
  AND (created_at, id) < (@before_time::timestamptz, @before_id::text)
ORDER BY created_at DESC, id DESC
LIMIT @row_limit;

-- name: UpdateEndpoint :one
UPDATE endpoints
SET url = @url, url_sealed = @url_sealed, secret_sealed = @secret_sealed, description = @description,
    event_types = @event_types, retry_policy = @retry_policy, max_in_flight = @max_in_flight, status = @status,
    capture_bytes = @capture_bytes, rate_limit = @rate_limit, ordered = @ordered, filter = @filter,
    by_key = @by_key, unsorted_after = CASE WHEN by_key = @by_key THEN unsorted_after WHEN @by_key THEN 0 END,
    extras_sealed = @extras_sealed, oauth2_sealed = @oauth2_sealed, tls_sealed = @tls_sealed, aws_sealed = @aws_sealed, resource = @resource,
    transform = @transform, format = @format, transform_id = @transform_id,
    channels = @channels, external_id = @external_id, metadata = @metadata, version = @version, updated_at = now(),
    -- One receiver's 429 or Retry-After does not slow down the next.
    retry_after_until = CASE WHEN url_sealed = @url_sealed OR retry_after_until < now() THEN retry_after_until WHEN retry_after_until IS NOT NULL THEN now() END,
    reduced_in_flight = CASE WHEN url_sealed = @url_sealed AND max_in_flight = @max_in_flight THEN reduced_in_flight END,
    disabled_for = CASE WHEN status = @status THEN disabled_for END,
    enabled_at = CASE WHEN status = @status THEN enabled_at ELSE now() END
WHERE account_id = @account_id AND id = @id
RETURNING *;

-- name: DeleteEndpoint :exec
UPDATE endpoints
SET status = 'deleted', url_sealed = '', secret_sealed = '', extras_sealed = NULL, retry_policy = NULL,
    oauth2_sealed = NULL, tls_sealed = NULL, aws_sealed = NULL, metadata = NULL, imported_sealed = NULL, version = NULL,
    idempotency_key = CASE WHEN @keep_key::boolean THEN idempotency_key END, request_hash = NULL, updated_at = now()
WHERE account_id = @account_id AND id = @id AND status <> 'deleted' AND callback_host IS NULL;

-- name: DisableEndpoints :many
UPDATE endpoints SET status = 'disabled', disabled_for = @disabled_for::text, updated_at = now() WHERE id = ANY(@ids::text[]) RETURNING *;

-- name: DismissUndelivered :exec
UPDATE endpoints SET dismissed_at = greatest(dismissed_at, least(now(), sqlc.narg(seen)::timestamptz))
WHERE account_id = @account_id AND id = @id;

-- name: ListEndpointStandings :many
-- A row for each of an endpoint's latest failures since its last success, oldest first, or else one without a duration.
SELECT e.id, e.account_id, a.duration_ms, a.failure_kind FROM endpoints e
LEFT JOIN failing_endpoints failing ON failing.endpoint_id = e.id
LEFT JOIN attempts a ON a.id = ANY(CASE WHEN failing.endpoint_id IS NOT NULL THEN ARRAY(
    SELECT f.id FROM failures f
    WHERE f.endpoint_id = e.id AND f.sent_at > (SELECT coalesce(max(s.sent_at), '-infinity') FROM successes s WHERE s.endpoint_id = e.id)
    ORDER BY f.sent_at DESC LIMIT @row_limit) END)
WHERE e.id = ANY(@ids::text[])
ORDER BY a.sent_at;

-- name: KeepTransformVersion :exec
INSERT INTO transform_versions (account_id, id, expression, format) VALUES (@account_id, @id, @expression, @format)
ON CONFLICT DO NOTHING;

-- name: ListTransformVersions :many
SELECT * FROM transform_versions WHERE account_id = @account_id AND id = ANY(@ids::bigint[]);

-- name: ListSealedURLsOfDeliveries :many
SELECT d.id, d.endpoint_id, coalesce(d.callback_sealed, e.url_sealed)::bytea AS url_sealed
FROM deliveries d JOIN endpoints e ON e.id = d.endpoint_id
WHERE d.account_id = @account_id AND d.id = ANY(@ids::text[]) AND e.status <> 'deleted';
