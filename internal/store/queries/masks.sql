-- name: ListShapesThatMayMark :many
-- Each shape, the newest first, of those among some types that may have a sensitive field in any. Names are in lower case.
WITH shapes AS (
    SELECT lower(t.name) AS name, '' AS since, t.schema_digest, t.may_mark FROM event_types t WHERE lower(t.name) = ANY(@names::text[])
    UNION ALL
    SELECT c.event_type, c.version, c.schema_digest, c.may_mark FROM version_changes c WHERE c.event_type = ANY(@names::text[])
)
SELECT s.name::text AS name, s.since::text AS since, s.schema_digest::bytea AS schema_digest FROM shapes s
WHERE s.name IN (SELECT o.name FROM shapes o WHERE o.may_mark) ORDER BY s.since DESC;

-- name: RevealEvent :execrows
UPDATE impersonations SET revealed_event_id = @event_id WHERE id = @id AND expires_at > now();

-- name: HasStoredEventsOfType :one
-- One probe of events_by_type_time for each account.
SELECT EXISTS (SELECT FROM accounts a CROSS JOIN LATERAL (
    SELECT FROM events e WHERE e.account_id = a.id AND lower(e.type) = lower(@event_type::text) AND NOT e.test LIMIT 1) stored);
