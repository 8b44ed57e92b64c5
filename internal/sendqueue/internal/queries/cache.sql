-- name: RefreshUndelivered :exec
WITH fresh AS (
    SELECT s.* FROM (SELECT DISTINCT unnest(@delivery_ids::text[]) AS id) asked
    CROSS JOIN LATERAL (SELECT * FROM undelivered_source WHERE delivery_id = asked.id LIMIT 1) s
), resolved AS (
    DELETE FROM undelivered
    WHERE delivery_id = ANY(ARRAY(SELECT unnest(@delivery_ids::text[]) EXCEPT SELECT delivery_id FROM fresh))
)
INSERT INTO undelivered SELECT * FROM fresh
ON CONFLICT (delivery_id) DO UPDATE SET kind = excluded.kind, test = excluded.test, stale_at = excluded.stale_at WHERE undelivered.kind <> excluded.kind;

-- name: DeleteUndelivered :exec
DELETE FROM undelivered WHERE delivery_id = ANY(@delivery_ids::text[]);

-- name: DeleteExpiredSkips :execrows
DELETE FROM undelivered WHERE delivery_id = ANY(ARRAY(
    SELECT u.delivery_id FROM undelivered u WHERE u.kind IN ('skipped', 'stale') AND u.created_at < @before
      AND NOT EXISTS (SELECT FROM attempts a WHERE a.delivery_id = u.delivery_id OFFSET 0)
    ORDER BY u.created_at LIMIT @row_limit));

-- name: EmptyCaches :exec
-- TRUNCATE's locks block every writer of a cache until the rebuild commits. The
-- tables are listed in the order in which a worker writes them, to avoid a deadlock.
TRUNCATE attempt_tallies, delivery_causes, failing_endpoints, undelivered;

-- name: FillUndelivered :exec
INSERT INTO undelivered SELECT * FROM undelivered_source;
