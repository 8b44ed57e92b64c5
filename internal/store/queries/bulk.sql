-- name: CountBulkEvents :one
SELECT count(*) AS total, count(DISTINCT a.id) AS accounts
FROM accounts a CROSS JOIN LATERAL (
    SELECT v.id, v.created_at, v.sequence FROM events v
    WHERE v.account_id = a.id AND v.created_at >= @since AND v.created_at < @until AND NOT v.test
      AND (cardinality(@patterns::text[]) = 0 OR v.type ILIKE ANY(@patterns::text[])) OFFSET 0) e
WHERE NOT a.deleting AND a.id <> '_operator' AND (cardinality(@accounts::text[]) = 0 OR a.id = ANY(@accounts::text[]));

-- name: InsertBulkEvents :execrows
-- It also lists the later events of the broadcasts with these source ids.
INSERT INTO bulk_action_events (action_id, position, account_id, event_id)
SELECT @action_id::text, row_number() OVER (ORDER BY a.id, e.created_at, e.sequence), a.id, e.id
FROM accounts a CROSS JOIN LATERAL (
    SELECT v.id, v.created_at, v.sequence FROM events v
    WHERE v.account_id = a.id AND v.created_at >= @since AND v.created_at < @until AND NOT v.test
      AND (cardinality(@patterns::text[]) = 0 OR v.type ILIKE ANY(@patterns::text[]))
    UNION ALL
    SELECT b.id, b.created_at, b.sequence FROM unnest(@source_ids::uuid[]) AS source (id)
    CROSS JOIN LATERAL (SELECT s.id, s.created_at, s.sequence FROM events s WHERE s.source_id = source.id AND s.account_id = a.id LIMIT 1) b
    WHERE b.created_at >= @until OFFSET 0) e
WHERE NOT a.deleting AND a.id <> '_operator' AND (cardinality(@accounts::text[]) = 0 OR a.id = ANY(@accounts::text[]));

-- name: InsertBulkEventsOfSubject :execrows
INSERT INTO bulk_action_events (action_id, position, account_id, event_id)
SELECT @action_id::text, row_number() OVER (ORDER BY e.sequence), e.account_id, e.id
FROM events e WHERE e.subject = @subject::text AND e.account_id = @account_id;

-- name: CountBulkDeliveries :one
-- held_by is the name of a hold on some of them, or empty.
SELECT count(*) AS total, count(DISTINCT a.id) AS accounts, coalesce(min((
    SELECT min(h.name) FROM hold_scopes s JOIN holds h ON h.id = s.hold_id
    WHERE s.account_id IN ('', a.id) AND (s.patterns = '{}' OR r.event_type ILIKE ANY(s.patterns)))), '')::text AS held_by
FROM recoverable r JOIN endpoints e ON e.id = r.endpoint_id JOIN accounts a ON a.id = e.account_id
WHERE r.kind <> 'delivered' AND r.created_at >= @since AND r.created_at < @until AND e.status = 'active' AND NOT a.suspended AND a.id <> '_operator'
  AND (cardinality(@patterns::text[]) = 0 OR r.event_type ILIKE ANY(@patterns::text[]))
  AND (cardinality(@accounts::text[]) = 0 OR a.id = ANY(@accounts::text[]));

-- name: InsertBulkRecoveries :exec
WITH listed AS (
    INSERT INTO bulk_action_endpoints (action_id, endpoint_id, account_id, deliveries)
    SELECT @action_id::text, e.id, e.account_id, count(*)
    FROM recoverable r JOIN endpoints e ON e.id = r.endpoint_id JOIN accounts a ON a.id = e.account_id
    WHERE r.kind <> 'delivered' AND r.created_at >= @since AND r.created_at < @until AND e.status = 'active' AND NOT a.suspended AND a.id <> '_operator'
      AND (cardinality(@patterns::text[]) = 0 OR r.event_type ILIKE ANY(@patterns::text[]))
      AND (cardinality(@accounts::text[]) = 0 OR a.id = ANY(@accounts::text[]))
    GROUP BY e.id
    RETURNING deliveries
)
UPDATE bulk_actions SET total = (SELECT coalesce(sum(deliveries), 0) FROM listed) WHERE bulk_actions.id = @action_id::text;

-- name: CreateBulkAction :exec
INSERT INTO bulk_actions (id, action, since, until, event_types, accounts, per_second, reason, actor, actor_email, actor_kind, total)
VALUES (@id, @action, @since, @until, @event_types, @accounts, @per_second, @reason, @actor, @actor_email, @actor_kind, @total);

-- name: GetBulkAction :one
SELECT * FROM bulk_actions WHERE id = @id;

-- name: LockBulkAction :one
SELECT * FROM bulk_actions WHERE id = @id FOR NO KEY UPDATE;

-- name: TryLockBulkAction :many
SELECT * FROM bulk_actions WHERE id = @id AND ended_at IS NULL FOR NO KEY UPDATE SKIP LOCKED;

-- name: ListBulkActions :many
SELECT * FROM bulk_actions WHERE (created_at, id) < (@before_time::timestamptz, @before_id::text) ORDER BY created_at DESC, id DESC LIMIT @row_limit;

-- name: ListOpenBulkActions :many
SELECT id FROM bulk_actions WHERE ended_at IS NULL ORDER BY id;

-- name: MoveBulkAction :exec
UPDATE bulk_actions SET done = @done, last_account = @last_account, state = @state, ended_at = CASE WHEN @ended::boolean THEN now() END WHERE id = @id;

-- name: ListNextBulkEvents :many
SELECT i.position, i.account_id, i.event_id, (SELECT count(*) FROM deliveries d WHERE d.event_id = i.event_id) AS deliveries
FROM bulk_action_events i WHERE i.action_id = @action_id AND i.position > @after ORDER BY i.position LIMIT @row_limit;

-- name: NoteBulkReceivers :exec
-- A delivery counts once a request has left for it, unless that surely did not arrive.
INSERT INTO bulk_action_endpoints AS b (action_id, endpoint_id, account_id, deliveries, accepted, recovery_id)
SELECT @action_id::text, d.endpoint_id, d.account_id, count(*), count(*) FILTER (WHERE sent.accepted), ''
FROM deliveries d CROSS JOIN LATERAL (
    SELECT bool_or(succeeded(a.status)) AS accepted, bool_or(a.status IS NOT NULL OR a.failure_kind = ANY(@may_arrive::text[])) AS arrived
    FROM attempts a WHERE a.delivery_id = d.id) sent
WHERE d.id = ANY(@delivery_ids::text[])
  AND (sent.arrived OR (SELECT bool_or(o.leased_until IS NOT NULL) FROM owed_sends o WHERE o.delivery_id = d.id))
GROUP BY d.endpoint_id, d.account_id
ON CONFLICT (action_id, endpoint_id) DO UPDATE SET deliveries = b.deliveries + excluded.deliveries, accepted = b.accepted + excluded.accepted;

-- name: ListBulkEndpoints :many
SELECT b.endpoint_id, b.account_id, e.url, b.deliveries, coalesce(r.ending, '')::text AS ending,
       (b.accepted + (SELECT count(*) FROM attempts a WHERE a.recovery_id = r.id AND succeeded(a.status)))::bigint AS accepted
FROM (SELECT * FROM bulk_action_endpoints p WHERE p.action_id = @action_id AND p.endpoint_id > @after ORDER BY p.endpoint_id LIMIT @row_limit) b
LEFT JOIN endpoints e ON e.id = b.endpoint_id
LEFT JOIN recoveries r ON r.id = b.recovery_id
ORDER BY b.endpoint_id;

-- name: ListBulkReceipts :many
-- The deliveries, of a range of an action's events, that arrived or may have.
SELECT i.account_id, i.event_id, d.event_type, d.id AS delivery_id, d.endpoint_id, sent.url::text AS url,
       sent.first_at::timestamptz AS first_at, coalesce(sent.accepted, false)::boolean AS accepted
FROM bulk_action_events i
CROSS JOIN LATERAL (SELECT id, endpoint_id, event_type FROM deliveries WHERE event_id = i.event_id OFFSET 0) d
CROSS JOIN LATERAL (
    SELECT min(a.sent_at) AS first_at, bool_or(succeeded(a.status)) AS accepted, string_agg(DISTINCT a.url, ' ') AS url FROM attempts a
    WHERE a.delivery_id = d.id AND (a.status IS NOT NULL OR a.failure_kind = ANY(@may_arrive::text[]))) sent
WHERE i.action_id = @action_id AND i.position > @after AND i.position <= @through AND sent.first_at IS NOT NULL
ORDER BY i.position, d.id;

-- name: ListWaitingBulkEndpoints :many
SELECT b.endpoint_id, b.account_id FROM bulk_action_endpoints b
WHERE b.action_id = @action_id AND b.recovery_id IS NULL AND b.endpoint_id > @after ORDER BY b.endpoint_id LIMIT 500;

-- name: SetBulkRecovery :execrows
UPDATE bulk_action_endpoints SET recovery_id = @recovery_id::text WHERE action_id = @action_id AND endpoint_id = @endpoint_id AND recovery_id IS NULL;

-- name: GetBulkRecoveryProgress :one
-- An endpoint's deliveries are done once they have a result, need none, or will get none from this action.
SELECT count(*) FILTER (WHERE b.recovery_id IS NULL OR r.id IS NOT NULL) AS open,
       coalesce(sum(CASE WHEN b.recovery_id IS NULL THEN 0 WHEN r.id IS NULL THEN b.deliveries
                    ELSE greatest(0, b.deliveries - r.total + r.taken - (SELECT count(*) FROM owed_sends o WHERE o.recovery_id = r.id)) END), 0)::bigint AS done
FROM bulk_action_endpoints b LEFT JOIN recoveries r ON r.id = b.recovery_id AND r.ending IS NULL
WHERE b.action_id = @action_id;

-- name: ListRunningBulkRecoveries :many
SELECT r.id, r.endpoint_id FROM bulk_action_endpoints b JOIN recoveries r ON r.id = b.recovery_id AND r.ending IS NULL
WHERE b.action_id = @action_id LIMIT 50;

-- name: PruneBulkActions :execrows
-- A batch of the oldest action's events, or the action once they have gone.
WITH oldest AS (
    SELECT o.id FROM bulk_actions o WHERE o.ended_at < @before::timestamptz ORDER BY o.ended_at LIMIT 1
), emptied AS (
    DELETE FROM bulk_actions b WHERE b.id = (SELECT id FROM oldest) AND NOT EXISTS (SELECT FROM bulk_action_events l WHERE l.action_id = b.id)
)
DELETE FROM bulk_action_events WHERE ctid = ANY(ARRAY(SELECT i.ctid FROM bulk_action_events i WHERE i.action_id = (SELECT id FROM oldest) LIMIT 2000));
