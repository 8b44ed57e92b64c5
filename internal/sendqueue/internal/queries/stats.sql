-- name: ListWaitingEndpoints :many
-- For each endpoint with a ready send that is due within the horizon: whether
-- one is due now, and the seconds until the next falls due, at most the horizon.
-- Each step of the recursion reads 64 index entries, and goes on after the last
-- endpoint among them. So a long backlog costs one step, and so do 64 endpoints
-- that each wait for a later retry. If the steps run out, a last row has "more" and the id to go on after.
WITH RECURSIVE steps AS (
    SELECT sqlc.arg(after)::text COLLATE "C" AS last, NULL::text[] COLLATE "C" AS soon, 0 AS number
    UNION ALL
    SELECT step.last, step.soon, steps.number + 1 FROM steps CROSS JOIN LATERAL (
        SELECT max(entries.endpoint_id) AS last, array_agg(entries.endpoint_id) FILTER (WHERE entries.state = 'ready' AND entries.due_at < (
                   SELECT statement_timestamp() + make_interval(secs => @horizon_seconds::float8))) AS soon
        FROM (SELECT o.endpoint_id, o.state, o.due_at FROM owed_sends o
              WHERE o.leased_until IS NULL AND o.endpoint_id > steps.last ORDER BY o.endpoint_id, o.state, o.due_at LIMIT 64) entries
    ) step
    WHERE steps.last IS NOT NULL AND steps.number < sqlc.arg(most_steps)::int
)
SELECT s.id::text AS endpoint_id,
       coalesce(CASE WHEN e.retry_after_until IS NULL
           THEN (SELECT min(o.due_at) FROM owed_sends o WHERE o.endpoint_id = s.id AND o.leased_until IS NULL AND o.state = 'ready')
           ELSE (SELECT min(o.due_at) FROM owed_sends o WHERE o.endpoint_id = s.id AND o.leased_until IS NULL AND o.state = 'ready' AND (o.trigger = 'replay' OR o.test))
       END <= statement_timestamp(), false)::boolean AS due,
       least(@horizon_seconds::float8, extract(epoch FROM e.retry_after_until - statement_timestamp()), extract(epoch FROM (
           SELECT min(o.due_at) FROM owed_sends o
           WHERE o.endpoint_id = s.id AND o.leased_until IS NULL AND o.state = 'ready' AND o.due_at > statement_timestamp()
       ) - statement_timestamp()))::float8 AS next_in_seconds, false AS more
FROM (SELECT DISTINCT unnest(soon) AS id FROM steps) s
CROSS JOIN LATERAL (
    SELECT status, CASE WHEN retry_after_until > statement_timestamp() AND status = 'active' THEN retry_after_until END AS retry_after_until
    FROM endpoints WHERE id = s.id LIMIT 1) e
WHERE e.status <> 'paused'
UNION ALL
SELECT steps.last, false, @horizon_seconds::float8, true FROM steps WHERE steps.number = sqlc.arg(most_steps)::int AND steps.last IS NOT NULL;

-- name: ListLateEndpoints :many
-- Those of the endpoints with a send overdue and nothing in flight, so that nothing
-- of the customer's explains the wait.
SELECT e.id, e.account_id, extract(epoch FROM now() - late.since)::float8 AS late_seconds,
       EXISTS (SELECT FROM failing_endpoints f WHERE f.endpoint_id = e.id) AS failing
FROM endpoints e
CROSS JOIN LATERAL (SELECT min(o.due_at) AS due_at FROM owed_sends o WHERE o.endpoint_id = e.id AND o.leased_until IS NULL AND o.state = 'ready') h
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
       count(*) FILTER (WHERE leased_until IS NULL AND state = 'ready' AND due_at <= now()) AS due,
       count(*) FILTER (WHERE proxy_failures > 0) AS behind_proxy
FROM owed_sends;

-- name: ReportFull :exec
WITH forgotten AS (DELETE FROM full_workers f WHERE f.reported_at < now() - interval '1 minute' AND f.worker <> @worker)
INSERT INTO full_workers (worker, crowd) SELECT @worker::text, unnest(@crowds::text[])
ON CONFLICT (worker, crowd) DO UPDATE SET reported_at = excluded.reported_at;

-- name: CountFullWorkers :many
SELECT f.crowd, count(*) AS workers FROM full_workers f WHERE f.reported_at BETWEEN now() - interval '5 seconds' AND now() + interval '5 seconds' GROUP BY f.crowd;
