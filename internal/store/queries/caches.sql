-- name: FoldTallies :exec
-- Merges minutes that are over two hours old into their hours, and drops what
-- no chart shows any more. Each DELETE matches one of the two partial indexes on starts_at.
WITH hours AS (
    DELETE FROM attempt_tallies
    WHERE starts_at = date_bin('1 hour', starts_at, 'epoch') AND starts_at < date_bin('1 hour', now(), 'epoch') - interval '4 days'
), minutes AS (
    DELETE FROM attempt_tallies
    WHERE starts_at <> date_bin('1 hour', starts_at, 'epoch') AND starts_at < now() - interval '2 hours'
    RETURNING *
)
INSERT INTO attempt_tallies AS t
SELECT endpoint_id, date_bin('1 hour', starts_at, 'epoch'),
       sum(successes), sum(slow), sum(error_statuses), sum(no_responses), sum(reply_ms), bit_or(good_minutes)
FROM minutes WHERE starts_at >= date_bin('1 hour', now(), 'epoch') - interval '4 days'
GROUP BY 1, 2
ON CONFLICT (endpoint_id, starts_at) DO UPDATE SET
    successes = t.successes + excluded.successes, slow = t.slow + excluded.slow,
    error_statuses = t.error_statuses + excluded.error_statuses,
    no_responses = t.no_responses + excluded.no_responses, reply_ms = t.reply_ms + excluded.reply_ms,
    good_minutes = t.good_minutes | excluded.good_minutes;

-- name: FillAttemptCaches :exec
-- Old successes are left out, because FoldTallies would drop their tallies at once.
SELECT cache_attempts(array_agg(a), false) FROM attempts a
WHERE a.sent_at > now() - interval '5 days' OR succeeded(a.status, a.refusal) IS NOT TRUE
GROUP BY date_bin('1 minute', a.sent_at, 'epoch');

-- name: FillFailingEndpoints :exec
INSERT INTO failing_endpoints SELECT * FROM failing_endpoints_source;
