-- The lateral subqueries with LIMIT 1 below fix the join order. owed_sends swings
-- between empty and millions of rows, so the planner cannot trust its statistics.
-- A delivery's 2xx is not read from the successes view: while attempts is small, the
-- planner would scan that view's whole partial index instead of probing by delivery.

-- name: LeaseDueSends :many
-- A delivery has one request in flight at most: a send waits while another of its
-- delivery is leased, or is due before it. An ordered endpoint has one in all, or one for each key.
-- During an endpoint's Retry-After only replays and tests leave, and they have an index of their own.
-- A send is "needless" once its delivery has a 2xx that its asker did not know of, or its event is
-- withdrawn or stale. hold_id names what holds a send, which then must not leave either.
WITH offer AS (
    SELECT unnest(@endpoint_ids::text[]) AS id, unnest(@shares::int[]) AS share, unnest(@ceilings::int[]) AS ceiling,
           nullif(unnest(@horizons::timestamptz[]), '0001-01-01Z') AS horizon, unnest(@max_bytes::int[]) AS max_bytes
), picked AS (
    SELECT due.id, e.revision_id, coalesce(d.callback_sealed, e.url_sealed) AS url_sealed,
           e.secret_sealed, e.extras_sealed, e.capture_bytes, d.policy_version_id, d.test, v.timeout_ms,
           e.kind, e.aws_sealed, e.oauth2_sealed, e.tls_sealed, e.transform, e.format, e.transform_id,
           ev.type, ev.payload, ev.payload_sealed, ev.size, ev.created_at, ev.webhook_id, ev.traceparent, ev.ordering_key,
           CASE WHEN d.late_filter = 'put_off' THEN e.filter END AS late_filter, ev.version AS published_version, e.alerts,
           -- The request's version is the event's or the endpoint's, whichever is older. A test is made in the version that was asked for.
           CASE WHEN ev.version IS NULL OR d.test THEN ev.version
                WHEN e.callback_host IS NULL THEN least(ev.version, coalesce(e.version, ''))
                ELSE least(ev.version, (SELECT coalesce(a.version, '') FROM accounts a WHERE a.id = e.account_id)) END AS version
    FROM offer
    CROSS JOIN LATERAL (SELECT * FROM endpoints WHERE id = offer.id LIMIT 1) e
    -- room: how many more requests the endpoint may have in flight.
    CROSS JOIN LATERAL (
        SELECT greatest(0, least(offer.share, least(offer.ceiling, CASE WHEN e.ordered AND NOT e.by_key THEN 1 ELSE e.max_in_flight END,
                                                    floor(e.reduced_in_flight)::int) - count(*))) AS sends,
               coalesce(e.retry_after_until > statement_timestamp(), false) AS asked_to_wait
        FROM owed_sends l WHERE l.endpoint_id = e.id AND l.leased_until > statement_timestamp()
    ) room
    -- due: that many sends, oldest first. The second branch runs during a Retry-After, and the first otherwise.
    CROSS JOIN LATERAL (
        (SELECT w.id, w.delivery_id, w.event_id FROM owed_sends w
         WHERE NOT room.asked_to_wait AND w.endpoint_id = e.id AND w.leased_until IS NULL AND w.state = 'ready' AND w.due_at <= coalesce(offer.horizon, statement_timestamp())
           AND (NOT e.ordered OR w.sequence IS NULL OR e.by_key AND w.ordering_key IS NULL OR w.id = ANY(@heads::bigint[]))
           AND NOT EXISTS (
               SELECT FROM owed_sends s WHERE s.delivery_id = w.delivery_id AND s.trigger <> w.trigger
                 AND (s.leased_until IS NOT NULL OR s.state = 'ready' AND (s.due_at, s.id) < (w.due_at, w.id)) OFFSET 0)
         ORDER BY w.due_at LIMIT room.sends)
        UNION ALL
        (SELECT w.id, w.delivery_id, w.event_id FROM owed_sends w
         WHERE room.asked_to_wait AND w.endpoint_id = e.id AND w.leased_until IS NULL AND w.state = 'ready' AND w.due_at <= statement_timestamp()
           AND (w.trigger = 'replay' OR w.test)
           AND NOT EXISTS (
               SELECT FROM owed_sends s WHERE s.delivery_id = w.delivery_id AND s.trigger <> w.trigger
                 AND (s.leased_until IS NOT NULL OR s.state = 'ready' AND (s.trigger = 'replay' OR s.test) AND (s.due_at, s.id) < (w.due_at, w.id)) OFFSET 0)
         ORDER BY w.due_at LIMIT room.sends)
    ) due
    -- The rest is what the request needs. LIMIT 1 keeps each a primary-key probe.
    CROSS JOIN LATERAL (
        SELECT policy_version_id, callback_sealed, test, late_filter FROM deliveries WHERE id = due.delivery_id LIMIT 1) d
    CROSS JOIN LATERAL (SELECT timeout_ms FROM retry_policy_versions WHERE id = d.policy_version_id LIMIT 1) v
    CROSS JOIN LATERAL (
        SELECT type, created_at, webhook_id, traceparent, ordering_key, version, payload_size(v) AS size,
               CASE WHEN payload_size(v) <= @inline_bytes::int THEN payload END AS payload,
               CASE WHEN payload_size(v) <= @inline_bytes::int THEN payload_sealed END AS payload_sealed
        FROM events v WHERE id = due.event_id LIMIT 1) ev
    WHERE ev.size <= greatest(@inline_bytes::int, offer.max_bytes) OR due.event_id = ANY(@loaded_event_ids::text[])
)
UPDATE owed_sends
SET lease_token = @lease_token::bigint,
    leased_at = statement_timestamp(),
    leased_until = statement_timestamp() + interval '1 millisecond' * (sqlc.arg(grace_ms)::bigint + picked.timeout_ms
        + CASE WHEN picked.oauth2_sealed IS NULL AND picked.aws_sealed IS NULL THEN 0 ELSE sqlc.arg(token_ms)::bigint END),
    leased_revision_id = picked.revision_id,
    leased_transform_id = picked.transform_id,
    leased_version = nullif(picked.version, ''),
    leased_downgrade_ids = CASE WHEN picked.version < picked.published_version THEN (
        SELECT array_agg(c.downgrade_id ORDER BY c.version DESC) FROM version_changes c
        WHERE c.event_type = lower(picked.type) AND c.version > picked.version AND c.version <= picked.published_version) END
FROM picked
-- The array keeps the planner from joining by anything but a primary-key probe.
WHERE owed_sends.id = ANY(ARRAY[picked.id])
RETURNING sqlc.embed(owed_sends), picked.policy_version_id, picked.url_sealed, picked.secret_sealed, picked.extras_sealed,
          picked.kind, picked.aws_sealed, picked.oauth2_sealed, picked.tls_sealed, picked.transform, picked.format,
          picked.capture_bytes, picked.test, picked.alerts, picked.type AS event_type, picked.created_at AS event_created_at,
          coalesce(picked.webhook_id, owed_sends.event_id)::text AS webhook_id, picked.traceparent, coalesce(picked.ordering_key, '')::text AS event_key,
          picked.payload::bytea AS payload, picked.payload_sealed::bytea AS payload_sealed, picked.size::int AS payload_size,
          coalesce(picked.late_filter, '')::text AS late_filter,
          (CASE WHEN owed_sends.leased_downgrade_ids IS NULL THEN '' ELSE downgrade_hold(picked.version) END)::text AS downgrade_hold,
          coalesce(
              (SELECT max(a.sent_at) FILTER (WHERE succeeded(a.status, a.refusal)) FROM attempts a WHERE a.delivery_id = owed_sends.delivery_id)
                  > coalesce(owed_sends.known_success_at, '-infinity')
              OR owed_sends.stale_at <= statement_timestamp()
              OR owed_sends.event_id <= (SELECT max(event_id) FROM withdrawals) AND (SELECT true FROM withdrawals x WHERE x.event_id = owed_sends.event_id),
              false)::boolean AS needless,
          coalesce((SELECT hold_id FROM holds_on(owed_sends.account_id, owed_sends.event_id, picked.type) AS hold_id LIMIT 1), '')::text AS hold_id;

-- name: ReturnLeases :exec
UPDATE owed_sends SET lease_token = NULL, leased_at = NULL, leased_until = NULL, leased_revision_id = NULL, leased_transform_id = NULL,
    leased_version = NULL, leased_downgrade_ids = NULL
WHERE id = ANY(@ids::bigint[]);

-- name: DeleteNeedlessSends :exec
-- A recovery counts each of its own as passed over.
WITH dropped AS (
    DELETE FROM owed_sends WHERE owed_sends.id = ANY(@ids::bigint[]) RETURNING recovery_id
)
UPDATE recoveries r SET passed = r.passed + (SELECT count(*) FROM dropped d WHERE d.recovery_id = r.id)
WHERE r.id = ANY(ARRAY(SELECT recovery_id FROM dropped));

-- name: ListSettled :many
-- Whether each delivery has a 2xx, and whether the event beside it is withdrawn.
SELECT asked.delivery_id::text AS delivery_id,
       (SELECT count(*) FILTER (WHERE succeeded(a.status, a.refusal)) > 0 FROM attempts a WHERE a.delivery_id = asked.delivery_id)::boolean AS delivered,
       coalesce((SELECT true FROM withdrawals w WHERE w.event_id = asked.event_id), false)::boolean AS withdrawn
FROM (SELECT unnest(@delivery_ids::text[]) AS delivery_id, unnest(@event_ids::text[]) AS event_id) asked;

-- name: ListExpiredLeases :many
-- A worker may have held its result through an outage, so a lease counts as
-- dead only once Postgres has been back for as long as the lease lasted.
SELECT sqlc.embed(o), sqlc.embed(v), d.test, statement_timestamp()::timestamptz AS now
FROM owed_sends o
CROSS JOIN LATERAL (SELECT policy_version_id, test FROM deliveries WHERE id = o.delivery_id LIMIT 1) d
JOIN retry_policy_versions v ON v.id = d.policy_version_id
WHERE o.leased_until < statement_timestamp()
  AND o.leased_until - o.leased_at <= least(statement_timestamp() - pg_postmaster_start_time(),
                                            make_interval(secs => @reachable_seconds::float8))
LIMIT @row_limit;

-- name: ListRateUse :many
-- A request counts against a rate limit until a second after it has surely
-- arrived: at its reply, or half a second after it left, if that is sooner.
-- After the clock has stepped back, requests from before the step are dated in the future, and it then passes
-- them again. "stepped" is the age of the last of those in transactions, and only what was recorded since counts.
SELECT asked.id::text AS endpoint_id, rate.used::int AS used, rate.frees_in_seconds::float8 AS frees_in_seconds
FROM (SELECT unnest(@endpoint_ids::text[]) AS id) asked
LEFT JOIN LATERAL (
    SELECT (SELECT age(last.xmin) FROM attempts last WHERE last.id = f.id) AS age FROM attempts_by_time f
    WHERE f.endpoint_id = asked.id AND f.sent_at > statement_timestamp() + interval '2 seconds' ORDER BY f.sent_at DESC LIMIT 1) stepped ON true
CROSS JOIN LATERAL (
    SELECT count(*) AS used, extract(epoch FROM min(counts_until) - statement_timestamp()) AS frees_in_seconds
    FROM (
        SELECT a.sent_at + (1001 + least(a.duration_ms, 499)) * interval '1 millisecond' AS counts_until
        FROM attempts_by_time a WHERE a.endpoint_id = asked.id AND a.sent_at > statement_timestamp() - interval '1.5 seconds'
          AND a.sent_at <= statement_timestamp() + interval '2 seconds'
          AND (stepped.age IS NULL OR (SELECT age(own.xmin) FROM attempts own WHERE own.id = a.id) < stepped.age)
        UNION ALL
        SELECT o.leased_at + interval '1.5 seconds' FROM owed_sends o WHERE o.endpoint_id = asked.id AND o.leased_until IS NOT NULL
          AND o.leased_at <= statement_timestamp() + interval '2 seconds'
    ) recent
    WHERE counts_until > statement_timestamp()
) rate
WHERE rate.used > 0;
