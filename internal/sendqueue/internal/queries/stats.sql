-- name: ListWaitingEndpoints :many
-- For each endpoint with an unleased send that is due within the horizon: whether
-- one is due now, and the seconds until the next falls due, at most the horizon.
-- Each step of the recursion reads 64 index entries, and goes on after the last
-- endpoint among them. So a long backlog costs one step, and so do 64 endpoints
-- that each wait for a later retry.
WITH RECURSIVE steps AS (
    SELECT ''::text COLLATE "C" AS last, NULL::text[] COLLATE "C" AS soon
    UNION ALL
    SELECT step.last, step.soon FROM steps CROSS JOIN LATERAL (
        SELECT max(entries.endpoint_id) AS last, array_agg(entries.endpoint_id) FILTER (WHERE entries.due_at < (
                   SELECT statement_timestamp() + make_interval(secs => @horizon_seconds::float8))) AS soon
        FROM (SELECT o.endpoint_id, o.due_at FROM owed_sends o
              WHERE o.leased_until IS NULL AND o.endpoint_id > steps.last ORDER BY o.endpoint_id, o.due_at LIMIT 64) entries
    ) step
    WHERE steps.last IS NOT NULL
)
SELECT s.id::text AS endpoint_id,
       coalesce(CASE WHEN e.retry_after_until IS NULL
           THEN (SELECT min(o.due_at) FROM owed_sends o WHERE o.endpoint_id = s.id AND o.leased_until IS NULL)
           ELSE (SELECT min(o.due_at) FROM owed_sends o WHERE o.endpoint_id = s.id AND o.leased_until IS NULL AND (o.trigger = 'replay' OR o.test))
       END <= statement_timestamp(), false)::boolean AS due,
       least(@horizon_seconds::float8, extract(epoch FROM e.retry_after_until - statement_timestamp()), extract(epoch FROM (
           SELECT min(o.due_at) FROM owed_sends o
           WHERE o.endpoint_id = s.id AND o.leased_until IS NULL AND o.due_at > statement_timestamp()
       ) - statement_timestamp()))::float8 AS next_in_seconds
FROM (SELECT DISTINCT unnest(soon) AS id FROM steps) s
CROSS JOIN LATERAL (
    SELECT status, CASE WHEN retry_after_until > statement_timestamp() AND status = 'active' THEN retry_after_until END AS retry_after_until
    FROM endpoints WHERE id = s.id LIMIT 1) e
WHERE e.status <> 'paused';

-- name: ListLateEndpoints :many
-- Those of the endpoints with a send overdue and nothing in flight, so that nothing
-- of the customer's explains the wait.
SELECT e.id, e.account_id, extract(epoch FROM now() - late.since)::float8 AS late_seconds
FROM endpoints e
CROSS JOIN LATERAL (SELECT min(o.due_at) AS due_at FROM owed_sends o WHERE o.endpoint_id = e.id AND o.leased_until IS NULL) h
CROSS JOIN LATERAL (
    -- A send that waited for a pause, a hold or a free slot is late only from when that wait ended.
    SELECT greatest(h.due_at, e.enabled_at, e.retry_after_until,
                    (SELECT max(s.sent_at) FROM successes s WHERE s.endpoint_id = e.id),
                    (SELECT f.sent_at + f.duration_ms * interval '1 millisecond' FROM failures f
                     WHERE f.endpoint_id = e.id ORDER BY f.sent_at DESC LIMIT 1)) AS since
) late
WHERE e.id = ANY(@endpoint_ids::text[]) AND h.due_at < now() AND e.status = 'active' AND late.since < now()
  AND NOT EXISTS (SELECT FROM owed_sends l WHERE l.endpoint_id = e.id AND l.leased_until > now())
ORDER BY late.since;

-- name: CountOwedSends :one
SELECT count(*) AS queued, count(*) FILTER (WHERE leased_until IS NOT NULL) AS in_flight,
       count(*) FILTER (WHERE leased_until IS NULL AND due_at <= now()) AS due,
       count(*) FILTER (WHERE proxy_failures > 0) AS behind_proxy
FROM owed_sends;
