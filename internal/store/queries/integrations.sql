-- An integration is an integration key, those that replace it, and the endpoints that they made.

-- name: GetReplacedKey :one
SELECT k.name, k.integration_id FROM api_keys k WHERE k.account_id = @account_id::text AND k.id = @id
UNION ALL
SELECT r.name, r.integration_id FROM revoked_integration_keys r WHERE r.account_id = @account_id::text AND r.id = @id;

-- name: ListIntegrations :many
-- Each by its newest key. One whose keys are all revoked is listed while it has an endpoint.
SELECT newest.id, newest.integration_id::text AS integration_id, newest.name, newest.revoked, made.endpoints FROM (
    SELECT DISTINCT ON (every_key.integration_id) every_key.* FROM (
        SELECT k.id, k.integration_id, k.name, false AS revoked FROM api_keys k WHERE k.account_id = @account_id::text AND k.integration_id IS NOT NULL
        UNION ALL
        SELECT r.id, r.integration_id, r.name, true FROM revoked_integration_keys r WHERE r.account_id = @account_id::text
    ) every_key
    ORDER BY every_key.integration_id, every_key.revoked, every_key.id DESC
) newest
CROSS JOIN LATERAL (SELECT count(*) AS endpoints FROM endpoints e WHERE e.integration_id = newest.integration_id AND e.status <> 'deleted') made
WHERE NOT newest.revoked OR made.endpoints > 0
ORDER BY newest.name, newest.id;

-- name: IntegrationOwns :one
-- id names an endpoint, a delivery or a recovery. Each kind has its own prefix.
SELECT EXISTS (
    SELECT FROM endpoints e WHERE e.integration_id = @integration_id::text AND e.id = coalesce(
        (SELECT d.endpoint_id FROM deliveries d WHERE d.id = @id::text), (SELECT r.endpoint_id FROM recoveries r WHERE r.id = @id::text), @id::text));

-- name: ListDeliveryKeysOfIntegration :many
-- ListDeliveryKeys for an integration. It merges one index scan per endpoint, and so reads none of the account's other deliveries.
SELECT newest.id, newest.created_at FROM endpoints e CROSS JOIN LATERAL (
    SELECT d.id, d.created_at FROM deliveries d LEFT JOIN undelivered u ON u.delivery_id = d.id
    WHERE d.endpoint_id = e.id AND (d.created_at, d.id) < (@before_time::timestamptz, @before_id::text) AND d.created_at >= @since
      AND is_of_type(d.event_type, @event_type::text)
      AND (@state::text <> 'delivered' OR u.delivery_id IS NULL)
    ORDER BY d.created_at DESC, d.id DESC
    LIMIT @row_limit
) newest
WHERE e.integration_id = @integration_id::text AND (@endpoint_id::text = '' OR e.id = @endpoint_id)
ORDER BY newest.created_at DESC, newest.id DESC
LIMIT @row_limit;

-- name: IntegrationHasKey :one
-- One that works after a time, or else now.
SELECT EXISTS (
    SELECT FROM api_keys k WHERE k.account_id = @account_id::text AND k.integration_id = @integration_id::text
      AND (k.expires_at <= coalesce(sqlc.narg(after)::timestamptz, clock_timestamp())) IS NOT TRUE);

-- name: LockEndpointsOfIntegration :many
SELECT id, status FROM endpoints WHERE integration_id = @integration_id::text AND status <> 'deleted' ORDER BY id FOR NO KEY UPDATE;

-- name: TakeExpiredIntegrationKey :one
UPDATE api_keys SET cut_off_at = NULL WHERE id = (SELECT k.id FROM api_keys k WHERE k.cut_off_at <= now() LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED)
RETURNING account_id::text AS account_id, integration_id::text AS integration_id;
