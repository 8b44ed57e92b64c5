-- name: NoteUnreadable :exec
INSERT INTO unreadable_events (event_id, account_id) SELECT e.id, e.account_id FROM events e WHERE e.id = @event_id FOR KEY SHARE
ON CONFLICT (event_id) DO UPDATE SET met_at = now() WHERE unreadable_events.met_at < now() - interval '1 minute';

-- name: ListUnreadableEvents :many
-- The latest that were met, unless they have been withdrawn.
SELECT e.id, e.account_id, e.payload_sealed, (u.met_at > now() - interval '1 hour')::boolean AS recent
FROM unreadable_events u JOIN events e ON e.id = u.event_id
WHERE NOT EXISTS (SELECT FROM withdrawals w WHERE w.event_id = u.event_id OFFSET 0)
ORDER BY u.met_at DESC LIMIT @row_limit;
