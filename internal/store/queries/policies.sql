-- name: PutPolicy :one
-- Returns no row for a built-in policy.
WITH version AS (
    INSERT INTO retry_policy_versions (name, delays_ms, max_attempts, jitter, max_gap_ms, honor_retry_after, timeout_ms)
    SELECT @name::text, @delays_ms::bigint[], @max_attempts::int, @jitter::float8, @max_gap_ms::bigint,
           @honor_retry_after::boolean, @timeout_ms::bigint
    WHERE NOT EXISTS (SELECT FROM retry_policies WHERE name = @name::text AND built_in)
    RETURNING id, name
)
INSERT INTO retry_policies (name, version_id, public) SELECT name, id, coalesce(sqlc.narg(public)::boolean, false) FROM version
ON CONFLICT (name) DO UPDATE SET version_id = excluded.version_id, public = coalesce(sqlc.narg(public)::boolean, retry_policies.public)
RETURNING public, (created_at = now())::boolean AS created;

-- name: GetPolicy :one
SELECT sqlc.embed(v), p.built_in, p.public, p.created_at
FROM retry_policies p JOIN retry_policy_versions v ON v.id = p.version_id
WHERE p.name = @name;

-- name: ListPolicies :many
SELECT sqlc.embed(v), p.built_in, p.public, p.created_at
FROM retry_policies p JOIN retry_policy_versions v ON v.id = p.version_id
WHERE (p.created_at, p.name) < (@before_time::timestamptz, @before_id::text)
ORDER BY p.created_at DESC, p.name DESC
LIMIT @row_limit;

-- name: ListPolicyChoices :many
SELECT sqlc.embed(v) FROM retry_policies p JOIN retry_policy_versions v ON v.id = p.version_id
WHERE p.public OR p.name = (SELECT e.retry_policy FROM endpoints e WHERE e.account_id = @account_id AND e.id = @endpoint_id)
ORDER BY p.created_at DESC, p.name DESC;

-- name: DeletePolicy :exec
DELETE FROM retry_policies WHERE name = @name;

-- name: ListPoliciesInForce :many
SELECT sqlc.embed(v), used.endpoint_ids::text[] AS endpoint_ids, used.event_types::text[] AS event_types
FROM retry_policies p JOIN retry_policy_versions v ON v.id = p.version_id
CROSS JOIN LATERAL (
    SELECT ARRAY(SELECT e.id FROM endpoints e
                 WHERE e.account_id = @account_id AND e.retry_policy = p.name
                   AND e.status <> 'deleted' AND e.callback_host IS NULL ORDER BY e.id) AS endpoint_ids,
           ARRAY(SELECT t.name FROM event_types t WHERE t.retry_policy = p.name AND NOT is_hidden(t.name, @account_id) ORDER BY t.name) AS event_types
) used
WHERE p.name = @default_name::text OR cardinality(used.endpoint_ids) + cardinality(used.event_types) > 0
ORDER BY p.name <> @default_name::text, p.name;

-- name: ListPolicyVersions :many
SELECT * FROM retry_policy_versions WHERE id = ANY(@ids::bigint[]);
