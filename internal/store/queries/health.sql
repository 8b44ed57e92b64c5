-- name: GetHealthFacts :many
SELECT e.id, e.status, e.callback_host, e.created_at,
       ok.sent_at AS last_success_at,
       first_bad.sent_at AS failing_since,
       last_bad.sent_at AS last_failure_at, last_bad.status AS last_status, last_bad.failure_kind,
       hour_ok.total::bigint AS hour_successes, hour_ok.slow::bigint AS hour_slow,
       (SELECT count(*) FROM failures f
        WHERE f.endpoint_id = e.id AND f.sent_at > sqlc.arg(now)::timestamptz - interval '1 hour') AS hour_failures,
       i.history_pruned_before
FROM endpoints e
CROSS JOIN installation i
LEFT JOIN attempts ok ON ok.id = (
    SELECT s.id FROM successes s WHERE s.endpoint_id = e.id ORDER BY s.sent_at DESC LIMIT 1)
LEFT JOIN attempts first_bad ON first_bad.id = (
    SELECT f.id FROM failures f WHERE f.endpoint_id = e.id AND f.sent_at > coalesce(ok.sent_at, '-infinity')
    ORDER BY f.sent_at LIMIT 1)
LEFT JOIN attempts last_bad ON last_bad.id = (
    SELECT f.id FROM failures f WHERE f.endpoint_id = e.id ORDER BY f.sent_at DESC LIMIT 1)
CROSS JOIN LATERAL (
    -- No timeout is under a second, so most successes need no policy looked up.
    SELECT count(*) AS total,
           count(*) FILTER (WHERE s.duration_ms > 500 AND s.duration_ms * 2 > (
               SELECT v.timeout_ms FROM deliveries d JOIN retry_policy_versions v ON v.id = d.policy_version_id
               WHERE d.id = s.delivery_id)) AS slow
    FROM successes s WHERE s.endpoint_id = e.id AND s.sent_at > sqlc.arg(now)::timestamptz - interval '1 hour'
) hour_ok
WHERE e.account_id = @account_id AND e.id = ANY(@endpoint_ids::text[]);

-- name: CountFailureCauses :many
-- The commonest cause comes first.
SELECT f.status, f.failure_kind, count(*) AS attempts
FROM failures f
WHERE f.account_id = @account_id AND f.endpoint_id = @endpoint_id AND f.sent_at >= @since
GROUP BY f.status, f.failure_kind
ORDER BY count(*) DESC, max(f.sent_at) DESC;

-- name: CountUndelivered :one
SELECT count(DISTINCT f.delivery_id) FROM failures f
WHERE f.account_id = @account_id AND f.endpoint_id = @endpoint_id AND f.sent_at >= @since
  AND NOT EXISTS (SELECT FROM successes s WHERE s.delivery_id = f.delivery_id);

-- name: CountAttemptsByHour :many
SELECT endpoint_id::text AS endpoint_id, floor(extract(epoch FROM sent_at - sqlc.arg(since)::timestamptz) / 3600)::int AS hour,
       count(*) FILTER (WHERE status BETWEEN 200 AND 299) AS successes,
       count(*) FILTER (WHERE status NOT BETWEEN 200 AND 299) AS error_statuses,
       count(*) FILTER (WHERE status IS NULL) AS no_responses
FROM (
    SELECT s.endpoint_id, s.sent_at, s.status FROM successes s
    WHERE s.account_id = @account_id AND s.endpoint_id = ANY(@endpoint_ids::text[]) AND s.sent_at >= @since
    UNION ALL
    SELECT f.endpoint_id, f.sent_at, f.status FROM failures f
    WHERE f.account_id = @account_id AND f.endpoint_id = ANY(@endpoint_ids::text[]) AND f.sent_at >= @since
) counted
GROUP BY 1, 2;

-- name: ListRecentEventTypes :many
-- The types of the account's latest events since a time.
SELECT DISTINCT recent.type FROM (
    SELECT e.type, e.created_at FROM events e WHERE e.account_id = @account_id ORDER BY e.sequence DESC LIMIT 500
) recent
WHERE recent.created_at >= @since::timestamptz
ORDER BY recent.type
LIMIT 12;
