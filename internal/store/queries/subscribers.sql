-- Who gets which type, and in which version.

-- name: SetAccountCatalog :exec
UPDATE accounts SET version = @version, features = @features, hide = @hide WHERE id = @id;

-- name: NoteFeedPoll :exec
INSERT INTO feed_polls (account_id, polled_version) SELECT @account_id::text, @polled_version::text
WHERE NOT EXISTS (SELECT FROM feed_polls p WHERE p.account_id = @account_id::text AND p.polled_version = @polled_version::text AND p.polled_at > now() - interval '10 minutes')
ON CONFLICT (account_id, polled_version) DO UPDATE SET polled_at = now();

-- name: GetFormerVersion :one
-- The version that an endpoint had before its present one.
SELECT r.version FROM endpoints e JOIN endpoint_revisions r ON r.endpoint_id = e.id
WHERE e.account_id = @account_id AND e.id = @id AND r.version IS DISTINCT FROM e.version ORDER BY r.began_at DESC LIMIT 1;

-- name: ListVersionNews :many
-- Those of an account whose payloads the newest version changes, or a coming sunset. The sunset is the first that concerns them.
SELECT u.way::text AS way, u.endpoint_id::text AS endpoint_id, u.pinned::text AS pinned, newest.version::text AS newest,
       changed_types(u.account_id, u.event_types, u.pinned, newest.version)::text[] AS changed_types,
       coalesce(sunset.version, '')::text AS moves_to, sunset.sunset_at, coalesce(e.url, '')::text AS url, coalesce(e.description, '')::text AS description,
       coalesce(e.filter <> '', false)::boolean AS has_filter, coalesce(e.transform <> '', false)::boolean AS has_transform
FROM (SELECT max(v.version) AS version FROM event_versions v WHERE NOT v.draft) newest
JOIN version_users u ON u.account_id = @account_id::text AND u.pinned < newest.version
LEFT JOIN endpoints e ON e.id = u.endpoint_id
LEFT JOIN event_versions sunset ON sunset.version = (
    SELECT s.version FROM event_versions s
    WHERE s.version > u.pinned AND s.sunset_at > now() AND changed_types(u.account_id, u.event_types, u.pinned, s.version) <> '{}'
    ORDER BY s.sunset_at, s.version DESC LIMIT 1)
WHERE newest.version IS NOT NULL AND (@everybody::boolean OR u.endpoint_id = ANY(@endpoint_ids::text[]) OR u.way <> 'endpoint' AND @other_ways::boolean)
ORDER BY u.way, u.pinned;

-- name: ListDeprecatedInUse :many
SELECT e.id AS endpoint_id, t.name, coalesce(CASE WHEN NOT is_hidden(t.replaced_by, e.account_id) THEN t.replaced_by END, '')::text AS replaced_by
FROM event_types t JOIN endpoints e ON e.account_id = @account_id AND e.id = ANY(@endpoint_ids::text[]) AND e.callback_host IS NULL
WHERE t.deprecated AND uses_type(e.id, e.event_types, t.name) AND NOT is_hidden(t.name, e.account_id)
ORDER BY t.name;

-- name: CountUsersOfType :one
SELECT count(*) FROM endpoints e WHERE e.status <> 'deleted' AND e.callback_host IS NULL AND uses_type(e.id, e.event_types, @name::text);

-- name: ListSubscribersOfType :many
-- The last delivery is looked for among the endpoint's latest 50 of the type.
SELECT page.account_id, page.id AS endpoint_id, page.url, page.description, page.version, page.created_at, last.sent_at AS last_delivered_at
FROM (
    SELECT e.account_id, e.id, e.url, e.description, e.version, e.created_at FROM endpoints e JOIN accounts a ON a.id = e.account_id AND NOT a.deleting
    WHERE e.status <> 'deleted' AND e.callback_host IS NULL AND NOT e.alerts AND e.account_id <> '_operator' AND subscribes(e.event_types, @name::text)
      AND (e.created_at, e.id) < (@before_time::timestamptz, @before_id::text)
    ORDER BY e.created_at DESC, e.id DESC LIMIT @row_limit) page
LEFT JOIN attempts last ON last.id = (
    SELECT good.id FROM (
        SELECT d.id FROM deliveries d WHERE d.endpoint_id = page.id AND lower(d.event_type) = lower(@name::text) AND NOT d.test ORDER BY d.created_at DESC LIMIT 50) latest
    CROSS JOIN LATERAL (SELECT t.id, t.sent_at FROM attempts t WHERE t.delivery_id = latest.id AND succeeded(t.status, t.refusal) OFFSET 0) good
    ORDER BY good.sent_at DESC LIMIT 1)
ORDER BY page.created_at DESC, page.id DESC;

-- name: CountVersionUsers :many
SELECT u.pinned::text AS pinned, count(DISTINCT u.account_id) AS accounts, count(*) FILTER (WHERE u.way = 'endpoint') AS endpoints,
       count(*) FILTER (WHERE u.way = 'feed') AS pollers, count(*) FILTER (WHERE u.way = 'callbacks') AS callbacks
FROM version_users u GROUP BY u.pinned;

-- name: ListVersionUsers :many
SELECT u.account_id::text AS account_id, u.way::text AS way, u.endpoint_id::text AS endpoint_id,
       coalesce(e.url, '')::text AS url, coalesce(e.description, '')::text AS description
FROM version_users u LEFT JOIN endpoints e ON e.id = u.endpoint_id
WHERE u.pinned = @pinned::text AND concat_ws(' ', u.account_id, u.way, u.endpoint_id) COLLATE "C" > @after::text
ORDER BY concat_ws(' ', u.account_id, u.way, u.endpoint_id) COLLATE "C" LIMIT @row_limit;

-- name: TakeSunsetMails :many
-- The accounts that are due a warning: 30 days before a sunset that concerns them, and again 7 days before.
INSERT INTO sunset_mails (account_id, sunset_at, days)
SELECT DISTINCT u.account_id, u.sunset_at, stage.days
FROM sunset_users u CROSS JOIN LATERAL (SELECT CASE WHEN u.sunset_at < now() + interval '7 days' THEN 7 ELSE 30 END AS days) stage
WHERE u.sunset_at < now() + interval '30 days' AND u.account_id > @after::text
  AND NOT EXISTS (SELECT FROM sunset_mails m WHERE m.account_id = u.account_id AND m.sunset_at = u.sunset_at AND m.days = stage.days)
ORDER BY u.account_id LIMIT @row_limit
ON CONFLICT DO NOTHING
RETURNING account_id;

-- name: MoveEndpointsUp :many
WITH old AS (
    SELECT e.id, e.version FROM endpoints e
    WHERE coalesce(e.version, '') < @version::text AND e.status <> 'deleted' AND e.callback_host IS NULL AND NOT e.alerts AND e.account_id <> '_operator'
    LIMIT @row_limit FOR NO KEY UPDATE SKIP LOCKED
)
UPDATE endpoints m SET version = @version::text, updated_at = now() FROM old WHERE m.id = old.id
RETURNING m.id, m.account_id, m.url, m.description, coalesce(old.version, '')::text AS former;

-- name: MoveAccountsUp :many
UPDATE accounts SET version = @version::text WHERE id = ANY(ARRAY(
    SELECT a.id FROM accounts a WHERE coalesce(a.version, '') < @version::text AND a.id <> '_operator' AND NOT a.deleting
    LIMIT @row_limit FOR NO KEY UPDATE SKIP LOCKED))
RETURNING id;

-- name: EndSunsets :exec
-- A minute is left for what was being saved with an earlier version when the time came.
UPDATE event_versions v SET moved_at = now() WHERE v.moved_at IS NULL AND v.sunset_at < now() - interval '1 minute'
  AND NOT EXISTS (SELECT FROM version_users u WHERE u.way = 'endpoint' AND u.pinned < v.version)
  AND NOT EXISTS (SELECT FROM accounts a WHERE coalesce(a.version, '') < v.version AND a.id <> '_operator' AND NOT a.deleting);

-- name: ListDueSunsets :many
SELECT version FROM event_versions WHERE sunset_at <= now() AND moved_at IS NULL ORDER BY version DESC;
