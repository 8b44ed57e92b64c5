-- name: IsRecovering :one
-- A cancelled run counts until its last requests have been recorded.
SELECT (EXISTS (SELECT FROM recoveries r JOIN actions a ON a.id = r.action_id WHERE r.endpoint_id = @endpoint_id AND r.ending IS NULL AND a.kind = 'recover')
     OR EXISTS (SELECT FROM owed_sends o WHERE o.endpoint_id = @endpoint_id AND o.leased_until IS NOT NULL AND o.trigger = 'recovery'))::boolean;

-- name: CreateRecoveries :exec
INSERT INTO recoveries (id, action_id, account_id, endpoint_id, total)
SELECT unnest(@ids::text[]), @action_id::text, unnest(@account_ids::text[]), unnest(@endpoint_ids::text[]), unnest(@totals::bigint[]);

-- name: ListRecoveryPaces :many
-- "failures" looks at this recovery's latest attempts since the endpoint's latest
-- success, up to a limit, and counts those that were not rejections. A transform
-- that fails is about one event too.
SELECT sqlc.embed(r), t.kind, t.state, t.per_second, t.actor, e.max_in_flight, e.ordered, e.by_key, (e.status IN ('disabled', 'deleted'))::boolean AS off,
       statement_timestamp()::timestamptz AS now,
       (SELECT count(*) FROM owed_sends o WHERE o.recovery_id = r.id) AS owed,
       ARRAY(SELECT coalesce((SELECT v.ordering_key FROM events v WHERE v.id = o.event_id), '')
             FROM owed_sends o WHERE e.by_key AND o.recovery_id = r.id)::text[] AS owed_keys,
       (SELECT count(*) FROM (
           SELECT a.status, a.failure_kind, a.refusal FROM attempts a
           WHERE a.recovery_id = r.id AND a.next_attempt_at IS NULL AND a.sent_at > (
               SELECT coalesce(max(s.sent_at), '-infinity') FROM successes s WHERE s.endpoint_id = r.endpoint_id)
           ORDER BY a.sent_at DESC
           LIMIT @failure_limit
       ) latest WHERE latest.failure_kind <> 'transform' OR latest.status <> ALL(@rejections::int[]) OR latest.refusal <> ALL(@rejection_codes::text[])) AS failures
FROM recoveries r JOIN endpoints e ON e.id = r.endpoint_id
CROSS JOIN LATERAL (SELECT kind, state, per_second, actor FROM actions WHERE id = r.action_id LIMIT 1) t
WHERE r.id = ANY(@ids::text[]);

-- name: ListNextRecoveryItems :many
-- For each recovery, the first members in a range of places that still need a send. The caller holds their endpoints' locks.
SELECT asked.id::text AS recovery_id, next.place::bigint AS place, next.delivery_id::text AS delivery_id, next.event_id::text AS event_id, next.known_success_at,
       coalesce((SELECT v.ordering_key FROM events v WHERE asked.by_key AND v.id = next.event_id), '')::text AS ordering_key
FROM (SELECT unnest(@recovery_ids::text[]) AS id, unnest(@action_ids::text[]) AS action_id, unnest(@endpoint_ids::text[]) AS endpoint_id,
             unnest(@triggers::text[]) AS trigger, unnest(@first::bigint[]) AS first, unnest(@stop::bigint[]) AS stop, unnest(@row_limits::int[]) AS row_limit,
             unnest(@by_key::boolean[]) AS by_key) asked
CROSS JOIN LATERAL (
    SELECT m.place, d.id AS delivery_id, d.event_id, m.known_success_at FROM action_members m
    CROSS JOIN LATERAL (SELECT id, event_id, stale_at FROM deliveries WHERE id = m.member_id LIMIT 1) d
    WHERE (d.stale_at <= now()) IS NOT TRUE AND m.action_id = asked.action_id AND m.endpoint_id = asked.endpoint_id AND m.place <= asked.first AND m.place > asked.stop
      AND NOT EXISTS (SELECT FROM withdrawals w WHERE w.event_id = d.event_id OFFSET 0)
      AND NOT EXISTS (SELECT FROM owed_sends o WHERE o.delivery_id = d.id AND o.trigger = asked.trigger OFFSET 0)
      AND ((SELECT max(a.sent_at) FILTER (WHERE succeeded(a.status, a.refusal)) FROM attempts a WHERE a.delivery_id = d.id) > coalesce(m.known_success_at, '-infinity')) IS NOT TRUE
    ORDER BY m.place DESC
    LIMIT asked.row_limit
) next
ORDER BY next.place DESC;

-- name: MoveRecovery :exec
UPDATE recoveries SET taken = @taken, passed = @passed, next_at = @next_at WHERE id = @id;

-- name: ListIdleRecoveries :many
-- The running ones with nothing queued, which no result will advance.
SELECT r.id, r.endpoint_id FROM recoveries r WHERE r.ending IS NULL AND NOT EXISTS (SELECT FROM owed_sends o WHERE o.recovery_id = r.id OFFSET 0) LIMIT @row_limit;

-- name: ListRunningRecoveriesOfAction :many
SELECT r.id, r.endpoint_id FROM recoveries r WHERE r.action_id = @action_id AND r.ending IS NULL LIMIT 50;

-- name: ListRecoveries :many
-- Those of one action, or one by its id, or else all that are not part of a replay.
SELECT sqlc.embed(r), sqlc.embed(t), e.url AS endpoint_url, e.description AS endpoint_description, e.status AS endpoint_status, e.callback_host,
       e.ordered, e.by_key, tally.delivered::bigint AS delivered, tally.failed::bigint AS failed, tally.passed::bigint AS passed, tally.open::boolean AS open,
       refused.rejected::bigint AS rejected, coalesce(refused.rejected_with, '{}')::int[] AS rejected_with,
       coalesce((SELECT min(n.id) FROM actions x JOIN recoveries n ON n.action_id = x.id AND n.endpoint_id = r.endpoint_id
                 WHERE x.rest_of IN (r.id, r.action_id)), '')::text AS rest_id
FROM recoveries r JOIN actions t ON t.id = r.action_id JOIN endpoints e ON e.id = r.endpoint_id
CROSS JOIN LATERAL (SELECT delivered, failed, passed, open FROM recovery_tallies WHERE id = r.id LIMIT 1) tally
CROSS JOIN LATERAL (
    SELECT count(*) AS rejected, array_agg(DISTINCT a.status) AS rejected_with
    FROM attempts a WHERE tally.failed > 0 AND a.recovery_id = r.id AND a.status = ANY(@rejections::int[])
      AND (a.refusal IS NULL OR a.refusal = ANY(@rejection_codes::text[]))
) refused
WHERE r.account_id = @account_id AND (@id::text = '' OR r.id = @id) AND (@action_id::text = '' OR r.action_id = @action_id)
  AND (@id::text <> '' OR @action_id::text <> '' OR t.kind = 'recover')
  AND (@integration_id::text = '' OR e.integration_id = @integration_id)
  AND (r.created_at, r.id) < (@before_time::timestamptz, @before_id::text)
ORDER BY r.created_at DESC, r.id DESC
LIMIT @row_limit;

-- name: GetRecoveryWait :one
-- What keeps a running recovery's queued sends back. Only replays leave during the endpoint's Retry-After.
SELECT EXISTS (SELECT FROM owed_sends o WHERE o.recovery_id = r.id AND o.held_by IS NOT NULL AND is_in_force(o.held_by)) AS held,
       coalesce((SELECT e.retry_after_until FROM endpoints e JOIN actions a ON a.id = r.action_id AND a.kind = 'recover'
                 WHERE e.id = r.endpoint_id), 'epoch')::timestamptz AS retry_after_until, now()::timestamptz AS now
FROM recoveries r WHERE r.id = @id;

-- name: CountLeftAfterRecovery :one
-- What the recovery's endpoint has undelivered now, up to a limit, and when the oldest was published.
SELECT count(*) AS events, coalesce(min(oldest.created_at), 'epoch')::timestamptz AS since FROM (
    SELECT r.created_at FROM recoverable r
    WHERE r.account_id = @account_id AND r.endpoint_id = @endpoint_id AND r.kind <> 'delivered'
    ORDER BY r.created_at LIMIT @row_limit
) oldest;

-- name: WentStaleDuringRecovery :one
-- Whether one of the endpoint's latest stale deliveries went so between the count and the end, untried. The list of members is gone by then.
SELECT EXISTS (
    SELECT FROM recoveries r JOIN actions t ON t.id = r.action_id CROSS JOIN LATERAL (
        SELECT u.delivery_id FROM undelivered u WHERE u.endpoint_id = r.endpoint_id AND u.kind = 'stale' AND u.created_at <= t.created_at
        ORDER BY u.created_at DESC LIMIT @row_limit) latest
    WHERE r.id = @id AND (SELECT d.stale_at FROM deliveries d WHERE d.id = latest.delivery_id) BETWEEN t.created_at AND r.ended_at
      AND NOT EXISTS (SELECT FROM attempts a WHERE a.delivery_id = latest.delivery_id AND a.recovery_id = r.id OFFSET 0));
