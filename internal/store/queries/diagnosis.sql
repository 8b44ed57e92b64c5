-- name: ListEndpointLoads :many
-- What keeps each endpoint's sends waiting. blocked_key is the ordering key that has been blocked longest.
SELECT e.id, (CASE WHEN e.ordered AND NOT e.by_key THEN 1 ELSE least(e.max_in_flight, nullif(a.max_in_flight, 0)) END)::int AS max_in_flight,
       coalesce(least(e.rate_limit, nullif(a.rate_limit, 0)), 0)::int AS rate_limit,
       e.dismissed_at, e.reduced_in_flight, e.retry_after_until, coalesce(e.retry_after_until > now(), false)::boolean AS asked_to_wait,
       (SELECT count(*) FROM owed_sends o WHERE o.endpoint_id = e.id AND o.leased_until > now()) AS in_flight,
       blocked.sends::bigint AS blocked,
       coalesce((SELECT k.ordering_key FROM owed_sends k
                 WHERE e.by_key AND k.endpoint_id = e.id AND k.leased_until IS NULL AND k.state = 'blocked' ORDER BY k.due_at LIMIT 1), '')::text AS blocked_key,
       r.id AS recovery_id, expiry.expires_at,
       EXISTS (SELECT FROM failing_endpoints f WHERE f.endpoint_id = e.id) AS failing,
       (SELECT count(*) FROM (
           SELECT FROM owed_sends u WHERE u.held_by = downgrade_hold(CASE WHEN e.callback_host IS NULL THEN e.version ELSE a.version END) AND u.endpoint_id = e.id
           LIMIT @row_limit) some_sends) AS unconverted
FROM endpoints e
JOIN accounts a ON a.id = e.account_id
LEFT JOIN expiry_warnings expiry ON expiry.subject_id = e.id
CROSS JOIN LATERAL (
    SELECT count(*) AS sends FROM (
        SELECT FROM owed_sends p WHERE p.endpoint_id = e.id AND p.leased_until IS NULL AND p.state = 'blocked' LIMIT @row_limit) some_sends
) blocked
LEFT JOIN running_recoveries r ON r.endpoint_id = e.id
WHERE e.account_id = @account_id AND e.id = ANY(@endpoint_ids::text[]);

-- name: ListQueueHeads :many
-- The head of each ordered queue, with its latest failure and the count of the blocked sends. An empty key stands for the whole endpoint.
SELECT asked.endpoint_id::text AS endpoint_id, asked.key::text AS key, head.delivery_id, head.event_id, head.number, d.event_type,
       coalesce(starts_with(head.held_by, 'downgrade '), false)::boolean AS unconverted,
       failed.sent_at AS failed_at, attempt_url(failed.url, failed.revision_id, failed.delivery_id)::text AS url, failed.status, failed.refusal, failed.failure_kind,
       (SELECT count(*) FROM (
           SELECT FROM owed_sends p WHERE asked.key = '' AND p.endpoint_id = asked.endpoint_id AND p.leased_until IS NULL AND p.state = 'blocked'
           UNION ALL
           SELECT FROM owed_sends k WHERE k.endpoint_id = asked.endpoint_id AND k.ordering_key = asked.key AND k.id <> head.id
           LIMIT @row_limit) some_sends) AS behind
FROM (SELECT unnest(@endpoint_ids::text[]) AS endpoint_id, unnest(@keys::text[]) AS key) asked
JOIN owed_sends head ON head.id = (SELECT id FROM head_of_queue(asked.endpoint_id, asked.key) AS id)
JOIN deliveries d ON d.id = head.delivery_id
LEFT JOIN attempts failed ON failed.id = (
    SELECT t.id FROM attempts t WHERE t.delivery_id = head.delivery_id AND (t.failure_kind IN ('interrupted', 'proxy')) IS NOT TRUE
    ORDER BY t.sent_at DESC LIMIT 1)
WHERE head.account_id = @account_id;

-- name: HasOrderingKeys :one
SELECT count(latest.ordering_key) > 0 FROM (SELECT e.ordering_key FROM events e WHERE e.account_id = @account_id ORDER BY e.sequence DESC LIMIT 500) latest;

-- name: ListWaitingTypes :many
-- The event types of each endpoint's sends that wait longest, which are the held ones, and of its recovery's.
SELECT DISTINCT e.id, d.event_type, (waiting.recovery_id IS NOT NULL)::boolean AS of_recovery
FROM endpoints e
CROSS JOIN LATERAL (
    (SELECT o.delivery_id, o.recovery_id FROM owed_sends o
     WHERE o.endpoint_id = e.id AND o.leased_until IS NULL AND o.state < 'blocked' ORDER BY o.state DESC, o.due_at DESC LIMIT @row_limit)
    UNION ALL
    SELECT o.delivery_id, o.recovery_id FROM owed_sends o
    WHERE o.recovery_id = ANY(ARRAY(SELECT r.id FROM recoveries r WHERE r.endpoint_id = e.id AND r.ending IS NULL)) AND o.leased_until IS NULL
) waiting
CROSS JOIN LATERAL (SELECT event_type FROM deliveries WHERE id = waiting.delivery_id LIMIT 1) d
WHERE e.account_id = @account_id AND e.id = ANY(@endpoint_ids::text[]);

-- name: ListEventsBeingWithdrawn :many
SELECT w.event_id::text FROM events_being_withdrawn w WHERE w.event_id = ANY(@event_ids::text[]);

-- name: ListCancellations :many
-- For each delivery, the audit entry that ended its schedule, which still stood at the
-- given time: a skip; or the switch that was off already; or the next that turned it off.
SELECT asked.id::text AS delivery_id, entry.action, entry.actor, entry.created_at
FROM (SELECT unnest(@delivery_ids::text[]) AS id, unnest(@endpoint_ids::text[]) AS endpoint_id, unnest(@times::timestamptz[]) AS at) asked
CROSS JOIN LATERAL (
    SELECT found.action, found.actor, found.created_at FROM (
        (SELECT 1 AS rank, s.action, s.actor, s.created_at FROM audit_log s
         WHERE s.account_id = @account_id::text AND s.subject_id = asked.id AND s.action = @skip_action LIMIT 1)
        UNION ALL
        (SELECT 2, b.action, b.actor, b.created_at FROM audit_log b
         WHERE b.account_id = @account_id::text AND b.subject_id = asked.endpoint_id AND b.created_at <= asked.at
           AND b.action = ANY(@off_actions::text[] || @on_actions::text[])
         ORDER BY b.created_at DESC LIMIT 1)
        UNION ALL
        (SELECT 3, a.action, a.actor, a.created_at FROM audit_log a
         WHERE a.account_id = @account_id::text AND a.subject_id = asked.endpoint_id AND a.created_at > asked.at
           AND a.action = ANY(@off_actions::text[])
         ORDER BY a.created_at LIMIT 1)
    ) found
    WHERE found.action <> ALL(@on_actions::text[])
    ORDER BY found.rank LIMIT 1
) entry;

-- name: ListSpansWithSuccess :many
-- The deliveries whose endpoint accepted something between the two times.
SELECT asked.id::text
FROM (SELECT unnest(@delivery_ids::text[]) AS id, unnest(@endpoint_ids::text[]) AS endpoint_id,
             unnest(@since::timestamptz[]) AS since, unnest(@until::timestamptz[]) AS until) asked
WHERE EXISTS (
    SELECT FROM successes s
    WHERE s.account_id = @account_id AND s.endpoint_id = asked.endpoint_id AND s.sent_at > asked.since AND s.sent_at < asked.until OFFSET 0);

-- name: ListUnsentEvents :many
-- Those of the account's latest events that have no delivery, newest first.
SELECT recent.id, recent.type, recent.created_at, (recent.filtered_out IS NOT NULL)::boolean AS filtered,
       coalesce(jsonb_path_query_first(recent.filtered_out, '$.*.error') #>> '{}', '')::text AS filter_error, recent.channels
FROM (
    SELECT e.id, e.type, e.sequence, e.created_at, e.filtered_out, e.channels FROM events e
    WHERE e.account_id = @account_id AND e.created_at >= @since AND NOT e.test AND NOT e.alert
    ORDER BY e.created_at DESC, e.sequence DESC LIMIT @row_limit
) recent
WHERE NOT EXISTS (SELECT FROM deliveries d WHERE d.event_id = recent.id OFFSET 0)
ORDER BY recent.sequence DESC;
