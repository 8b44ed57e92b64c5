-- name: SetEndpointImported :exec
UPDATE endpoints SET imported_sealed = @imported_sealed WHERE account_id = @account_id AND id = @id;

-- name: ListImportedEndpoints :many
SELECT * FROM endpoints
WHERE account_id = @account_id AND status <> 'deleted' AND starts_with(idempotency_key, @key_prefix::text)
ORDER BY id;

-- name: ListAccountsWithImportedEndpoints :many
SELECT DISTINCT account_id FROM endpoints WHERE status <> 'deleted' AND starts_with(idempotency_key, @key_prefix::text) ORDER BY account_id;

-- name: AddPolicyUnlessPresent :exec
WITH version AS (
    INSERT INTO retry_policy_versions (name, delays_ms, max_attempts, jitter, max_gap_ms, honor_retry_after, timeout_ms)
    SELECT @name::text, @delays_ms::bigint[], @max_attempts::int, @jitter::float8, @max_gap_ms::bigint, @honor_retry_after::boolean, @timeout_ms::bigint
    WHERE NOT EXISTS (SELECT FROM retry_policies WHERE name = @name::text)
    RETURNING id, name
)
INSERT INTO retry_policies (name, version_id) SELECT name, id FROM version ON CONFLICT (name) DO NOTHING;
