-- name: GetHealthFacts :many
-- Each endpoint is paired with its account.
SELECT e.id, e.account_id, e.status, e.disabled_for, e.callback_host, e.alerts, e.created_at, e.enabled_at,
       ok.sent_at AS last_success_at,
       first_bad.sent_at AS failing_since,
       last_bad.sent_at AS last_failure_at,
       test.sent_at AS tested_at, test.status AS test_status, test.refusal AS test_refusal,
       seen.certificate_expires_at,
       hour.successes::bigint AS hour_successes, hour.slow::bigint AS hour_slow, hour.failures::bigint AS hour_failures,
       i.history_pruned_before, account.events_deleted_until, told.warned_at,
       EXISTS (SELECT FROM alert_mails o WHERE o.warns_of = e.id OFFSET 0) AS warning_unsent,
       coalesce(failing_throughout_since(e.id, first_bad.sent_at, last_bad.sent_at, make_interval(secs => @max_gap_seconds::float8)),
                '0001-01-01Z')::timestamptz AS failing_throughout_since
FROM (SELECT unnest(@account_ids::text[]) AS account_id, unnest(@endpoint_ids::text[]) AS id) asked
JOIN endpoints e ON e.id = asked.id AND e.account_id = asked.account_id
JOIN accounts account ON account.id = e.account_id
CROSS JOIN installation i
LEFT JOIN alert_states told ON told.endpoint_id = e.id
LEFT JOIN attempts ok ON ok.id = (
    SELECT s.id FROM successes s WHERE s.endpoint_id = e.id ORDER BY s.sent_at DESC LIMIT 1)
LEFT JOIN attempts first_bad ON first_bad.id = (
    SELECT f.id FROM failures f WHERE f.endpoint_id = e.id AND f.sent_at > coalesce(ok.sent_at, '-infinity')
    ORDER BY f.sent_at LIMIT 1)
LEFT JOIN attempts last_bad ON last_bad.id = (
    SELECT f.id FROM failures f WHERE f.endpoint_id = e.id ORDER BY f.sent_at DESC LIMIT 1)
LEFT JOIN attempts test ON test.id = (
    SELECT a.id FROM attempts a WHERE a.delivery_id = ANY(ARRAY(
        -- The latest test may still be on its way.
        SELECT d.id FROM deliveries d WHERE d.endpoint_id = e.id AND d.test ORDER BY d.created_at DESC LIMIT 2))
    ORDER BY a.sent_at DESC LIMIT 1)
-- The latest answer from the present URL has the receiver's certificate.
LEFT JOIN attempts seen ON seen.id = (
    SELECT latest.id FROM attempts latest
    WHERE latest.id IN (ok.id, last_bad.id, test.id) AND latest.status IS NOT NULL AND attempt_url(latest.url, latest.revision_id, latest.delivery_id) = e.url AND NOT EXISTS (
        SELECT FROM endpoint_revisions r
        WHERE r.endpoint_id = e.id AND (r.ended_at IS NULL OR r.ended_at > latest.sent_at) AND r.began_at > latest.sent_at AND r.new_url)
    ORDER BY latest.sent_at DESC LIMIT 1)
CROSS JOIN LATERAL (
    SELECT coalesce(sum(t.successes), 0) AS successes, coalesce(sum(t.slow), 0) AS slow,
           coalesce(sum(t.error_statuses + t.no_responses), 0) AS failures
    FROM attempt_tallies t
    WHERE t.endpoint_id = e.id AND t.starts_at > sqlc.arg(now)::timestamptz - interval '61 minutes'
) hour;

-- name: CountFailureCauses :many
-- Counts each endpoint's latest failures since its time by their cause, commonest first.
SELECT asked.id::text AS endpoint_id, latest.status, latest.failure_kind, latest.refusal, count(*) AS attempts
FROM (SELECT unnest(@endpoint_ids::text[]) AS id, unnest(@since::timestamptz[]) AS since) asked
CROSS JOIN LATERAL (
    SELECT f.status, f.failure_kind, f.refusal, f.sent_at FROM failures f
    WHERE f.account_id = @account_id AND f.endpoint_id = asked.id AND f.sent_at >= asked.since
    ORDER BY f.sent_at DESC LIMIT @row_limit
) latest
GROUP BY asked.id, latest.status, latest.failure_kind, latest.refusal
ORDER BY count(*) DESC, max(latest.sent_at) DESC;

-- name: ListLatestFailures :many
-- Each endpoint's latest failures since its time, newest first.
SELECT asked.id::text AS endpoint_id, latest.sent_at, latest.url, latest.status, latest.failure_kind, latest.refusal,
       (SELECT d.event_type FROM deliveries d WHERE d.id = latest.delivery_id)::text AS event_type
FROM (SELECT unnest(@endpoint_ids::text[]) AS id, unnest(@since::timestamptz[]) AS since) asked
CROSS JOIN LATERAL (
    SELECT f.sent_at, f.url, f.status, f.failure_kind, f.refusal, f.delivery_id FROM failures f
    WHERE f.endpoint_id = asked.id AND f.sent_at >= asked.since
    ORDER BY f.sent_at DESC LIMIT @row_limit
) latest
ORDER BY latest.sent_at DESC;

-- name: ListOutageEnds :many
-- For each of an endpoint's outages, its last failure, and when the event of its first was published. Their places count from 1.
SELECT asked.place::int AS place, last.sent_at, last.url, last.status, last.failure_kind, last.refusal,
       (SELECT d.event_type FROM deliveries d WHERE d.id = last.delivery_id)::text AS event_type,
       (SELECT d.created_at FROM deliveries d WHERE d.id = (
            SELECT f.delivery_id FROM failures f WHERE f.endpoint_id = @endpoint_id AND f.sent_at >= (@began::timestamptz[])[asked.place] ORDER BY f.sent_at LIMIT 1)
       )::timestamptz AS first_published_at
FROM unnest(@ended::timestamptz[]) WITH ORDINALITY AS asked (at, place)
CROSS JOIN LATERAL (
    SELECT f.sent_at, f.url, f.status, f.failure_kind, f.refusal, f.delivery_id FROM failures f
    WHERE f.account_id = @account_id AND f.endpoint_id = @endpoint_id AND f.sent_at <= asked.at ORDER BY f.sent_at DESC LIMIT 1
) last
ORDER BY asked.place;

-- name: CountUndelivered :many
-- Each endpoint's oldest undelivered events that have not been dismissed. A dismissed
-- one counts again once an attempt fails later. No attempt lasts two minutes.
SELECT e.id, u.total::bigint AS total, u.retrying::bigint AS retrying, u.since::timestamptz AS since, u.until::timestamptz AS until,
       u.oldest_ids::text[] AS delivery_ids
FROM endpoints e
CROSS JOIN LATERAL (
    SELECT count(*) AS total, count(*) FILTER (WHERE oldest.kind = 'retrying') AS retrying,
           min(oldest.created_at) AS since, max(oldest.created_at) AS until,
           (array_agg(oldest.delivery_id))[1:sqlc.arg(sample_size)::int] AS oldest_ids
    FROM (
        (SELECT c.delivery_id, c.kind, c.created_at FROM undelivered c
         WHERE c.created_at <= e.dismissed_at AND c.delivery_id = ANY(ARRAY(
             SELECT f.delivery_id FROM failures f
             WHERE f.endpoint_id = e.id AND f.sent_at > e.dismissed_at - interval '2 minutes'
               AND f.sent_at + f.duration_ms * interval '1 millisecond' > e.dismissed_at
             ORDER BY f.sent_at LIMIT @row_limit))
         ORDER BY c.created_at)
        UNION ALL
        (SELECT c.delivery_id, c.kind, c.created_at FROM undelivered c
         WHERE c.endpoint_id = e.id AND NOT c.test AND c.created_at > coalesce(e.dismissed_at, '-infinity')
         ORDER BY c.created_at LIMIT @row_limit)
        LIMIT @row_limit
    ) oldest
) u
WHERE e.account_id = @account_id AND e.id = ANY(@endpoint_ids::text[]) AND u.total > 0;

-- name: CountFilterFailures :many
-- Like CountUndelivered, for the events that got no delivery because a filter failed on them.
-- It passes over an endpoint that is known never to have had a filter.
SELECT e.id, f.total::bigint AS total, f.since::timestamptz AS since, f.until::timestamptz AS until, f.event_types::text[] AS event_types
FROM (SELECT n.id, n.dismissed_at FROM endpoints n
      WHERE n.account_id = @account_id AND n.id = ANY(@endpoint_ids::text[]) AND n.callback_host IS NULL
        AND (EXISTS (SELECT FROM endpoint_revisions r WHERE r.endpoint_id = n.id AND r.filter <> '')
             OR NOT EXISTS (SELECT FROM endpoint_revisions r WHERE r.endpoint_id = n.id AND r.began_at <= n.created_at))
      OFFSET 0) e
CROSS JOIN LATERAL (
    SELECT count(*) AS total, min(oldest.created_at) AS since, max(oldest.created_at) AS until, array_agg(DISTINCT oldest.event_type) AS event_types
    FROM (SELECT c.created_at, c.event_type FROM filter_failures c
          WHERE c.account_id = @account_id AND c.endpoint_id = e.id AND c.created_at > coalesce(e.dismissed_at, '-infinity')
          ORDER BY c.created_at LIMIT @row_limit) oldest
) f
WHERE f.total > 0;

-- name: ListLastOutcomes :many
-- How each delivery's last attempt ended, newest first. A failure of ours counts
-- only where there was nothing else. With no attempt, its columns are null.
SELECT d.endpoint_id, d.event_type, last.sent_at, attempt_url(last.url, last.revision_id, last.delivery_id)::text AS url, last.status, last.failure_kind, last.refusal, last.error,
       (last.id IS NULL AND EXISTS (SELECT FROM audit_log l WHERE l.subject_id = d.id AND l.action = @skip_action OFFSET 0))::boolean AS skipped_in_queue
FROM deliveries d
LEFT JOIN attempts last ON last.id = (
    SELECT a.id FROM attempts a WHERE a.delivery_id = d.id
    ORDER BY (a.failure_kind IN ('interrupted', 'proxy')) IS TRUE, a.sent_at DESC LIMIT 1)
WHERE d.account_id = @account_id AND d.id = ANY(@delivery_ids::text[])
ORDER BY d.created_at DESC;

-- name: CountFilterErrors :many
-- For each endpoint, the latest events that its present filter dropped with an error,
-- and that are still undelivered.
SELECT e.id, count(*) AS events, min(dropped.created_at)::timestamptz AS since,
       (array_agg(dropped.id ORDER BY dropped.sequence DESC))[1]::text AS event_id,
       (array_agg(dropped.type ORDER BY dropped.sequence DESC))[1]::text AS event_type,
       (array_agg(verdict.value ->> 'error' ORDER BY dropped.sequence DESC))[1]::text AS error
FROM (
    SELECT ev.id, ev.type, ev.sequence, ev.created_at, ev.filtered_out FROM events ev
    WHERE ev.account_id = @account_id AND ev.filtered_out @? '$.*.error' AND ev.created_at >= @since
    ORDER BY ev.created_at DESC LIMIT @row_limit
) dropped
CROSS JOIN LATERAL jsonb_each(dropped.filtered_out) AS verdict
JOIN endpoints e ON e.id = verdict.key COLLATE "C" AND e.filter = verdict.value ->> 'filter'
WHERE e.id = ANY(@endpoint_ids::text[]) AND verdict.value ->> 'error' IS NOT NULL
  AND EXISTS (SELECT FROM filter_failures c WHERE c.account_id = @account_id AND c.event_id = dropped.id AND c.endpoint_id = e.id OFFSET 0)
GROUP BY e.id;

-- name: CountAttemptsOfAccount :one
SELECT coalesce(sum(t.successes), 0)::bigint AS successes, coalesce(sum(t.error_statuses), 0)::bigint AS error_statuses,
       coalesce(sum(t.no_responses), 0)::bigint AS no_responses
FROM attempt_tallies t
WHERE t.endpoint_id = ANY(ARRAY(SELECT e.id FROM endpoints e WHERE e.account_id = @account_id)) AND t.starts_at >= @since;

-- name: CountAttemptsByHour :many
SELECT t.endpoint_id, floor(date_part('epoch', t.starts_at - sqlc.arg(since)::timestamptz) / 3600)::int AS hour,
       sum(t.successes)::bigint AS successes, sum(t.error_statuses)::bigint AS error_statuses,
       sum(t.no_responses)::bigint AS no_responses, sum(t.reply_ms)::bigint AS reply_ms
FROM attempt_tallies t JOIN endpoints e ON e.id = t.endpoint_id
WHERE e.account_id = @account_id AND t.endpoint_id = ANY(@endpoint_ids::text[]) AND t.starts_at >= @since
GROUP BY 1, 2;

-- name: ListOutages :many
-- Runs of failures with no success among them that last shortest_seconds or more,
-- newest first. "hops" steps back through the failures: for each it finds the
-- successes before ("worked") and after ("mended"), then moves back to "worked" or
-- by shortest_seconds, whichever is further, so it cannot miss a run. It skips the
-- hours with a success in every minute, which hold most of a busy endpoint's lone
-- failures. "broken" is the other hours, widened by the one minute that a run can
-- reach into a skipped hour.
WITH RECURSIVE broken AS MATERIALIZED (
    SELECT hour - interval '1 minute' AS since, hour + interval '61 minutes' AS until FROM (
        SELECT generate_series(date_bin('1 hour', @since::timestamptz, 'epoch') - interval '1 hour', now() + interval '1 hour', '1 hour') AS hour
        EXCEPT
        SELECT date_bin('1 hour', t.starts_at, 'epoch') FROM attempt_tallies t WHERE t.endpoint_id = @endpoint_id
        GROUP BY 1 HAVING bit_or(t.good_minutes) = (1::bigint << 60) - 1
    ) hours
), hops AS (
    SELECT NULL::timestamptz AS worked, NULL::timestamptz AS mended, 'infinity'::timestamptz AS before
    UNION ALL
    SELECT around.worked, around.mended, least(around.worked, seed.at - make_interval(secs => @shortest_seconds::float8))
    FROM hops
    CROSS JOIN LATERAL (
        SELECT f.sent_at AS at FROM failures f
        WHERE f.endpoint_id = @endpoint_id AND f.sent_at >= @since
          AND f.sent_at < (SELECT max(least(b.until, hops.before)) FROM broken b WHERE b.since < hops.before)
        ORDER BY f.sent_at DESC LIMIT 1
    ) seed
    CROSS JOIN LATERAL (
        SELECT (SELECT coalesce(max(s.sent_at), '-infinity') FROM successes s
                WHERE s.endpoint_id = @endpoint_id AND s.sent_at < seed.at) AS worked,
               (SELECT coalesce(min(s.sent_at), 'infinity') FROM successes s
                WHERE s.endpoint_id = @endpoint_id AND s.sent_at >= seed.at) AS mended
        OFFSET 0
    ) around
)
SELECT first.sent_at AS began_at, least(hops.mended, now())::timestamptz AS ended_at, (hops.mended = 'infinity')::boolean AS ongoing,
       first.status, first.failure_kind, first.refusal
FROM hops
CROSS JOIN LATERAL (
    SELECT f.sent_at, f.status, f.failure_kind, f.refusal FROM failures f
    WHERE f.account_id = @account_id AND f.endpoint_id = @endpoint_id AND f.sent_at > hops.worked ORDER BY f.sent_at LIMIT 1
) first
WHERE hops.mended > hops.worked + make_interval(secs => @shortest_seconds::float8)
  AND (SELECT max(f.sent_at) FROM failures f WHERE f.endpoint_id = @endpoint_id AND f.sent_at <= hops.mended)
      >= first.sent_at + make_interval(secs => @shortest_seconds::float8)
LIMIT @row_limit;

-- name: ListRecentEventTypes :many
-- The types and channels of the account's latest events, each pair with when it was last published.
SELECT recent.type, recent.channels, max(recent.created_at)::timestamptz AS last_at FROM (
    SELECT e.type, e.channels, e.created_at FROM events e WHERE e.account_id = @account_id AND NOT e.test AND NOT e.alert ORDER BY e.sequence DESC LIMIT 500
) recent
GROUP BY recent.type, recent.channels
ORDER BY recent.type;
