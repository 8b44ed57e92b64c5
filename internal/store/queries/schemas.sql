-- name: ListSchemaRules :many
-- Each shape of the types that are checked, the newest first. The original's version is empty, and a shape without a schema has no digest.
SELECT t.name, t.validation, shape.since::text AS since, shape.digest::bytea AS schema_digest
FROM event_types t CROSS JOIN LATERAL (
    SELECT c.version AS since, c.schema_digest AS digest FROM version_changes c WHERE c.event_type = lower(t.name)
    UNION ALL
    SELECT '', t.schema_digest WHERE t.schema IS NOT NULL) shape
WHERE t.validation <> 'off' ORDER BY shape.since DESC;

-- name: GetSchema :one
SELECT t.schema FROM event_types t WHERE lower(t.name) = lower(@name) AND t.schema_digest = @digest
UNION ALL
SELECT c.schema FROM version_changes c WHERE c.event_type = lower(@name) AND c.schema_digest = @digest
LIMIT 1;

-- name: InsertUnfit :exec
-- Notes a group's publishes that did not fit their schemas. A rejected one has no event. It only appends, so no group waits for another.
WITH unfit AS (
    SELECT unnest(@event_ids::text[]) AS event_id, unnest(@account_ids::text[]) AS account_id,
           lower(unnest(@types::text[])) AS event_type, unnest(@problems::text[]) AS problem
), accepted AS (
    INSERT INTO schema_mismatches (event_id, account_id, event_type, problem, created_at)
    SELECT u.event_id, u.account_id, u.event_type, u.problem, @created_at FROM unfit u WHERE u.event_id <> ''
)
INSERT INTO count_log (account_id, first_at, last_at, event_type, mismatches, rejections)
SELECT u.account_id, @created_at, @created_at, u.event_type, count(*) FILTER (WHERE u.event_id <> ''), count(*) FILTER (WHERE u.event_id = '')
FROM unfit u GROUP BY u.account_id, u.event_type;

-- name: ListAccountMismatches :many
SELECT * FROM schema_mismatches WHERE account_id = @account_id AND created_at >= @since ORDER BY created_at DESC, event_id DESC LIMIT @row_limit;

-- name: ListEventMismatches :many
SELECT * FROM schema_mismatches WHERE account_id = @account_id AND event_id = @event_id;

-- name: ListAccountRejections :many
SELECT event_type, sum(rejections)::bigint AS rejections, max(last_at)::timestamptz AS last_at
FROM rejected_publishes WHERE account_id = @account_id AND last_at >= @since
GROUP BY event_type ORDER BY 3 DESC;

-- The two below look across accounts.

-- name: ListUnfitTypes :many
-- The sample is the latest mismatch whose event has been neither erased nor pruned.
SELECT p.name::text AS name, p.events::bigint AS events, p.mismatches::bigint AS mismatches, p.rejections::bigint AS rejections,
       p.last_at::timestamptz AS last_at, coalesce(s.event_id, '')::text AS event_id, coalesce(s.account_id, '')::text AS account_id,
       coalesce(s.problem, '')::text AS problem, coalesce(s.created_at, p.last_at)::timestamptz AS sampled_at
FROM (
    SELECT t.name, sum(t.events) AS events, sum(t.mismatches) AS mismatches, sum(t.rejections) AS rejections, max(t.last_unfit_at) AS last_at
    FROM published_types t WHERE t.day >= @since GROUP BY t.name HAVING sum(t.mismatches + t.rejections) > 0
    ORDER BY 5 DESC, 1 LIMIT @row_limit
) p
LEFT JOIN LATERAL (
    SELECT m.event_id, m.account_id, m.problem, m.created_at FROM schema_mismatches m
    WHERE m.event_type = p.name AND m.created_at >= @since ORDER BY m.created_at DESC LIMIT 1
) s ON true
ORDER BY p.last_at DESC, p.name;

-- name: ListUncataloguedTypes :many
SELECT p.name, sum(p.events)::bigint AS events, max(p.last_at)::timestamptz AS last_at, count(*) OVER () AS total
FROM published_types p
WHERE p.day >= @since AND p.events > 0 AND NOT EXISTS (SELECT FROM event_types t WHERE lower(t.name) = p.name)
GROUP BY p.name ORDER BY 2 DESC, 1 LIMIT @row_limit;
