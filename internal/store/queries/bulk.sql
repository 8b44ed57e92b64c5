-- name: ListEventsInAction :one
-- Adds the events of a period, of some broadcasts, of a subject, or that an earlier action did not reach. They go
-- before the members that the action has, whose number is "listed". It says how many it added, and in how many accounts.
WITH offered AS (
    SELECT e.account_id, e.id, e.sequence FROM accounts a CROSS JOIN LATERAL (
        SELECT v.account_id, v.id, v.sequence FROM events v
        WHERE v.account_id = a.id AND v.created_at >= sqlc.narg(since)::timestamptz AND v.created_at < @until AND NOT v.test AND NOT v.alert
          AND (coalesce(cardinality(@patterns::text[]), 0) = 0 OR v.type ILIKE ANY(@patterns::text[]))
        UNION ALL
        SELECT b.account_id, b.id, b.sequence FROM unnest(@source_ids::uuid[]) AS source (id)
        CROSS JOIN LATERAL (SELECT s.account_id, s.id, s.sequence, s.created_at FROM events s WHERE s.source_id = source.id AND s.account_id = a.id LIMIT 1) b
        WHERE (sqlc.narg(since)::timestamptz IS NULL OR b.created_at >= @until)
          AND NOT EXISTS (SELECT FROM action_members l WHERE l.member_id = b.id AND l.action_id = @action_id::text OFFSET 0)
        UNION ALL
        SELECT p.account_id, p.id, p.sequence FROM events p WHERE p.subject = sqlc.narg(subject)::text AND p.account_id = a.id OFFSET 0) e
    WHERE NOT a.deleting AND (a.id <> '_operator' OR sqlc.narg(subject)::text IS NOT NULL)
      AND (coalesce(cardinality(@accounts::text[]), 0) = 0 OR a.id = ANY(@accounts::text[]))
    UNION ALL
    SELECT m.account_id, m.member_id, -m.place FROM action_members m WHERE m.action_id = @rest_of::text AND m.place <= @remaining::bigint
), added AS (
    INSERT INTO action_members (action_id, place, account_id, member_id)
    SELECT @action_id::text, sqlc.arg(listed)::bigint + row_number() OVER (ORDER BY account_id DESC, sequence DESC), account_id, id FROM offered
    RETURNING account_id
)
SELECT count(*) AS total, count(DISTINCT account_id) AS accounts FROM added;

-- name: ListSubjectSpellings :many
-- The subjects, of one account or of all, that differ from this one in letter case alone. It grows each spelling by a letter, with
-- one probe of events_by_subject for each case of that letter.
WITH RECURSIVE spelt (start) AS (
    SELECT ''::text COLLATE "C"
    UNION ALL
    SELECT longer.start FROM spelt
    CROSS JOIN LATERAL (SELECT substr(@subject::text, length(spelt.start) + 1, 1) AS letter) next
    CROSS JOIN LATERAL (SELECT DISTINCT spelt.start || unnest(ARRAY[lower(next.letter), upper(next.letter)]) AS start) longer
    WHERE next.letter <> '' AND starts_with((SELECT min(e.subject) FROM events e WHERE e.subject >= longer.start), longer.start)
)
SELECT s.start::text FROM spelt s
WHERE length(s.start) = length(@subject::text) AND s.start <> @subject::text
  AND EXISTS (SELECT FROM events e WHERE e.subject = s.start AND (@account_id::text = '' OR e.account_id = @account_id) OFFSET 0)
LIMIT 3;

-- name: CountDeliveriesOfEvents :many
SELECT (SELECT count(*) FROM deliveries d WHERE d.event_id = asked.id) FROM unnest(@event_ids::text[]) WITH ORDINALITY AS asked (id, place) ORDER BY asked.place;

-- name: NoteBulkRecoveries :exec
INSERT INTO bulk_action_endpoints (action_id, endpoint_id, account_id, deliveries, recovery_id)
SELECT r.action_id, r.endpoint_id, r.account_id, r.total, r.id FROM recoveries r WHERE r.action_id = @action_id;

-- name: NoteBulkReceivers :exec
-- A delivery counts once a request has left for it, unless that surely did not arrive.
INSERT INTO bulk_action_endpoints AS b (action_id, endpoint_id, account_id, deliveries, accepted, recovery_id)
SELECT @action_id::text, d.endpoint_id, d.account_id, count(*), count(*) FILTER (WHERE sent.accepted), ''
FROM deliveries d CROSS JOIN LATERAL (
    SELECT bool_or(succeeded(a.status, a.refusal)) AS accepted, bool_or(a.status IS NOT NULL OR a.failure_kind = ANY(@may_arrive::text[]) AND a.error <> @unreadable::text) AS arrived
    FROM attempts a WHERE a.delivery_id = d.id) sent
WHERE d.id = ANY(@delivery_ids::text[])
  AND (sent.arrived OR (SELECT bool_or(o.leased_until IS NOT NULL) FROM owed_sends o WHERE o.delivery_id = d.id))
GROUP BY d.endpoint_id, d.account_id
ON CONFLICT (action_id, endpoint_id) DO UPDATE SET deliveries = b.deliveries + excluded.deliveries, accepted = b.accepted + excluded.accepted;

-- name: ListBulkEndpoints :many
SELECT b.endpoint_id, b.account_id, e.url, b.deliveries, coalesce(r.ending, '')::text AS ending,
       (b.accepted + (SELECT count(*) FROM attempts a WHERE a.recovery_id = r.id AND succeeded(a.status, a.refusal)))::bigint AS accepted
FROM (SELECT * FROM bulk_action_endpoints p WHERE p.action_id = @action_id AND p.endpoint_id > @after ORDER BY p.endpoint_id LIMIT @row_limit) b
LEFT JOIN endpoints e ON e.id = b.endpoint_id
LEFT JOIN recoveries r ON r.id = b.recovery_id
ORDER BY b.endpoint_id;

-- name: ListBulkReceipts :many
-- The deliveries, of a range of an action's events, that arrived or may have.
SELECT i.account_id, i.member_id AS event_id, d.event_type, d.id AS delivery_id, d.endpoint_id, sent.url::text AS url,
       sent.first_at::timestamptz AS first_at, coalesce(sent.accepted, false)::boolean AS accepted
FROM action_members i
CROSS JOIN LATERAL (SELECT id, endpoint_id, event_type FROM deliveries WHERE event_id = i.member_id OFFSET 0) d
CROSS JOIN LATERAL (
    SELECT min(a.sent_at) AS first_at, bool_or(succeeded(a.status, a.refusal)) AS accepted, string_agg(DISTINCT attempt_url(a.url, a.revision_id, a.delivery_id), ' ') AS url
    FROM attempts a
    WHERE a.delivery_id = d.id AND (a.status IS NOT NULL OR a.failure_kind = ANY(@may_arrive::text[]) AND a.error <> @unreadable::text)) sent
WHERE i.action_id = @action_id AND i.endpoint_id = '' AND i.place <= @first AND i.place > @stop AND sent.first_at IS NOT NULL
ORDER BY i.place DESC, d.id;

-- name: CountMembersByAccount :many
-- The accounts that have the most of an action's members.
SELECT account_id, count(*) AS members FROM action_members WHERE action_id = @action_id GROUP BY account_id ORDER BY 2 DESC, 1 LIMIT @row_limit;

-- name: ActionHasOtherSubject :one
SELECT EXISTS (
    SELECT FROM action_members m WHERE m.action_id = @action_id AND (SELECT e.subject FROM events e WHERE e.id = m.member_id) <> @subject::text);
