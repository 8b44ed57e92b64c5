-- name: FoldTallies :exec
-- Merges minutes that are over two hours old into their hours, and hours that are over four days old into their days.
-- It drops the days that no chart shows. Each of the first two DELETEs matches one of the two partial indexes on starts_at.
WITH hours AS (
    DELETE FROM attempt_tallies
    WHERE starts_at = date_bin('1 hour', starts_at, 'epoch') AND starts_at < date_bin('1 hour', now(), 'epoch') - interval '96 hours'
    RETURNING *
), minutes AS (
    DELETE FROM attempt_tallies
    WHERE starts_at <> date_bin('1 hour', starts_at, 'epoch') AND starts_at < now() - interval '2 hours'
    RETURNING *
), past AS (
    DELETE FROM daily_tallies WHERE starts_at < date_bin('1 day', now(), 'epoch') - interval '720 hours'
), days AS (
    INSERT INTO daily_tallies AS d
    SELECT old.endpoint_id, date_bin('1 day', old.starts_at, 'epoch'), sum(old.successes), sum(old.error_statuses), sum(old.no_responses), sum(old.reply_ms)
    FROM (SELECT * FROM hours UNION ALL SELECT * FROM minutes) old
    WHERE old.starts_at < date_bin('1 hour', now(), 'epoch') - interval '96 hours' AND old.starts_at >= date_bin('1 day', now(), 'epoch') - interval '720 hours'
    GROUP BY 1, 2
    ON CONFLICT (endpoint_id, starts_at) DO UPDATE SET
        successes = d.successes + excluded.successes, error_statuses = d.error_statuses + excluded.error_statuses,
        no_responses = d.no_responses + excluded.no_responses, reply_ms = d.reply_ms + excluded.reply_ms
)
INSERT INTO attempt_tallies AS t
SELECT endpoint_id, date_bin('1 hour', starts_at, 'epoch'),
       sum(successes), sum(slow), sum(error_statuses), sum(no_responses), sum(reply_ms), bit_or(good_minutes)
FROM minutes WHERE starts_at >= date_bin('1 hour', now(), 'epoch') - interval '96 hours'
GROUP BY 1, 2
ON CONFLICT (endpoint_id, starts_at) DO UPDATE SET
    successes = t.successes + excluded.successes, slow = t.slow + excluded.slow,
    error_statuses = t.error_statuses + excluded.error_statuses,
    no_responses = t.no_responses + excluded.no_responses, reply_ms = t.reply_ms + excluded.reply_ms,
    good_minutes = t.good_minutes | excluded.good_minutes;

-- name: FillAttemptCaches :exec
-- Old successes are left out, because FillDailyTallies counts them.
SELECT cache_attempts(array_agg(a), false) FROM attempts a
WHERE a.sent_at > now() - interval '5 days' OR succeeded(a.status, a.refusal) IS NOT TRUE
GROUP BY date_bin('1 minute', a.sent_at, 'epoch');

-- name: FillFailingEndpoints :exec
INSERT INTO failing_endpoints SELECT * FROM failing_endpoints_source;

-- name: EmptyDailyTallies :exec
DELETE FROM daily_tallies;

-- name: FillDailyTallies :exec
INSERT INTO daily_tallies SELECT * FROM daily_tallies_source;

-- name: CountAttemptsByDay :many
SELECT floor(date_part('epoch', t.starts_at - sqlc.arg(since)::timestamptz) / 86400)::int AS day,
       sum(t.successes)::bigint AS successes, sum(t.error_statuses)::bigint AS error_statuses,
       sum(t.no_responses)::bigint AS no_responses, sum(t.reply_ms)::bigint AS reply_ms
FROM (
    SELECT d.endpoint_id, d.starts_at, d.successes, d.error_statuses, d.no_responses, d.reply_ms FROM daily_tallies d
    UNION ALL
    SELECT h.endpoint_id, h.starts_at, h.successes, h.error_statuses, h.no_responses, h.reply_ms FROM attempt_tallies h
) t JOIN endpoints e ON e.id = t.endpoint_id
WHERE e.account_id = @account_id AND t.endpoint_id = @endpoint_id::text AND t.starts_at >= sqlc.arg(since)::timestamptz
GROUP BY 1;
