-- name: LockCatalog :exec
-- Every change to event types or versions holds it. The number is arbitrary.
SELECT pg_advisory_xact_lock(7265748);

-- name: ListVersions :many
SELECT sqlc.embed(v), statement_timestamp()::timestamptz AS now FROM event_versions v ORDER BY v.version;

-- name: PutVersion :exec
INSERT INTO event_versions AS v (version, notes, draft, sunset_at) VALUES (@version, @notes, @draft, @sunset_at)
ON CONFLICT (version) DO UPDATE SET notes = excluded.notes, draft = excluded.draft, sunset_at = excluded.sunset_at,
    moved_at = CASE WHEN v.sunset_at = excluded.sunset_at THEN v.moved_at END;

-- name: DeleteVersion :exec
DELETE FROM event_versions WHERE version = @version;

-- name: ListPresentDowngrades :many
SELECT d.* FROM version_changes c JOIN downgrades d ON d.id = c.downgrade_id ORDER BY c.version DESC;

-- name: ListDowngrades :many
SELECT * FROM downgrades WHERE id = ANY(@ids::bigint[]) ORDER BY version DESC;

-- name: ListChangesOfTypes :many
SELECT c.event_type, c.version, c.schema, c.example, d.expression FROM version_changes c JOIN downgrades d ON d.id = c.downgrade_id
WHERE c.event_type = ANY(ARRAY(SELECT lower(n) FROM unnest(@names::text[]) n)) ORDER BY c.version;

-- name: PutChange :exec
-- The downgrade keeps its id unless its expression differs.
WITH kept AS (
    SELECT d.id FROM version_changes c JOIN downgrades d ON d.id = c.downgrade_id
    WHERE c.event_type = lower(@event_type::text) AND c.version = @version AND d.expression = @expression::text
), added AS (
    INSERT INTO downgrades (version, event_type, expression) SELECT @version, lower(@event_type::text), @expression::text WHERE NOT EXISTS (SELECT FROM kept)
    RETURNING id
)
INSERT INTO version_changes (event_type, version, schema, example, downgrade_id)
VALUES (lower(@event_type::text), @version, @schema, @example, (SELECT kept.id FROM kept UNION ALL SELECT added.id FROM added))
ON CONFLICT (event_type, version) DO UPDATE SET schema = excluded.schema, example = excluded.example, downgrade_id = excluded.downgrade_id;

-- name: DeleteChange :exec
DELETE FROM version_changes WHERE event_type = lower(@event_type::text) AND version = @version;

-- name: StopPublishing :exec
-- Waits for the publishes in progress, and keeps new ones out until the transaction ends.
LOCK TABLE event_counters IN EXCLUSIVE MODE;

-- name: CountUsesOfVersions :one
-- What has a version from the first to the last. Events are of one type, unless that is empty.
SELECT (SELECT count(*) FROM endpoints e WHERE e.version BETWEEN @first::text AND @last::text) AS endpoints,
       (SELECT count(*) FROM accounts a WHERE a.version BETWEEN @first::text AND @last::text) AS accounts,
       (SELECT count(*) FROM version_users u WHERE u.way = 'feed' AND u.pinned BETWEEN @first::text AND @last::text) AS pollers,
       (SELECT count(*) FROM broadcasts b WHERE b.version BETWEEN @first::text AND @last::text AND b.payload_sealed IS NOT NULL) AS broadcasts,
       (SELECT count(*) FROM (
           SELECT FROM events v WHERE v.version BETWEEN @first::text AND @last::text AND NOT v.test
             AND (@event_type::text = '' OR lower(v.type) = lower(@event_type::text)) LIMIT @row_limit) some_events) AS events;

-- name: ListEventsToTry :many
-- The latest events of a type that a version's downgrade runs on, and the latest that a downgrade of the type has failed on.
SELECT e.id, e.account_id, e.version, e.payload_sealed FROM events e
WHERE e.id = ANY(ARRAY(
    (SELECT latest.id FROM event_versions v CROSS JOIN LATERAL (
        SELECT l.id, l.created_at FROM events l WHERE l.version = v.version AND lower(l.type) = lower(@event_type::text) AND NOT l.test
        ORDER BY l.created_at DESC LIMIT @recent::int) latest
     WHERE v.version >= @version ORDER BY latest.created_at DESC LIMIT @recent::int)
    UNION
    (SELECT f.event_id FROM downgrade_failures f JOIN downgrades d ON d.id = f.downgrade_id
     WHERE d.event_type = lower(@event_type::text) ORDER BY f.minute DESC LIMIT @failed::int)))
  AND e.version >= @version AND e.payload_sealed IS NOT NULL AND NOT EXISTS (SELECT FROM withdrawals w WHERE w.event_id = e.id OFFSET 0)
ORDER BY e.id DESC;

-- name: NoteDowngradeFailure :exec
INSERT INTO downgrade_failures (downgrade_id, event_id) VALUES (@downgrade_id, @event_id) ON CONFLICT DO NOTHING;

-- name: TakeDowngradeFailures :many
-- The downgrades that have failed since the last call. A downgrade is reported once, until it has had a day without a failure.
WITH taken AS (
    UPDATE downgrade_failures SET told = true WHERE NOT told RETURNING downgrade_id, minute, event_id
), old AS (
    DELETE FROM downgrade_failures o WHERE o.told AND o.minute < now() - interval '1 day'
      AND EXISTS (SELECT FROM downgrade_failures n WHERE n.downgrade_id = o.downgrade_id AND n.minute > o.minute)
)
SELECT DISTINCT ON (d.id) d.version, t.name AS event_type, e.account_id, taken.event_id
FROM taken JOIN downgrades d ON d.id = taken.downgrade_id JOIN version_changes c ON c.downgrade_id = d.id
JOIN event_types t ON lower(t.name) = d.event_type JOIN events e ON e.id = taken.event_id
WHERE NOT EXISTS (SELECT FROM downgrade_failures f WHERE f.downgrade_id = d.id AND f.told AND f.minute > now() - interval '1 day')
ORDER BY d.id, taken.minute;

-- name: ListFailedTypes :many
SELECT DISTINCT c.version, c.event_type FROM version_changes c JOIN downgrade_failures f ON f.downgrade_id = c.downgrade_id ORDER BY 1, 2;

-- name: ListDowngradeWaits :many
-- For each delivery, whether a downgrade that failed holds one of its sends, what became of a filter that was put off, and what it went stale behind.
SELECT d.id, coalesce(d.late_filter, '')::text AS late_filter, coalesce(d.stale_behind, '')::text AS stale_behind,
       EXISTS (SELECT FROM owed_sends o WHERE o.delivery_id = d.id AND starts_with(o.held_by, 'downgrade ') OFFSET 0) AS unconverted
FROM deliveries d WHERE d.account_id = @account_id AND d.id = ANY(@ids::text[]);

-- name: SetLateFilters :exec
UPDATE deliveries d SET late_filter = given.verdict
FROM (SELECT unnest(@delivery_ids::text[]) AS id, unnest(@verdicts::text[]) AS verdict) given WHERE d.id = ANY(ARRAY[given.id]);
