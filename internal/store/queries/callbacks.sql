-- name: FindCallbackHosts :many
SELECT e.id, e.account_id, e.callback_host::text AS host
FROM (SELECT unnest(@account_ids::text[]) AS account_id, unnest(@hosts::text[]) AS host) asked
CROSS JOIN LATERAL (
    SELECT * FROM endpoints WHERE account_id = asked.account_id AND callback_host = asked.host LIMIT 1
) e;

-- name: CreateCallbackHost :exec
INSERT INTO endpoints (id, account_id, callback_host, url, url_sealed, secret_sealed, extras_sealed, description, event_types,
                       max_in_flight, status, created_at, updated_at)
VALUES (@id, @account_id, @host::text, @host::text, '', @secret_sealed, @extras_sealed, '', '{}', @max_in_flight, 'active', now(), now());

-- name: GetCallbackHost :one
SELECT * FROM endpoints WHERE account_id = @account_id AND id = @id AND callback_host IS NOT NULL;

-- name: ListCallbackHosts :many
SELECT * FROM endpoints
WHERE account_id = @account_id AND callback_host IS NOT NULL
  AND (created_at, id) < (@before_time::timestamptz, @before_id::text)
ORDER BY created_at DESC, id DESC
LIMIT @row_limit;

-- name: ListTroubledCallbackHosts :many
-- Hosts with a failure since the given time, that are still failing or have undelivered events.
-- Dismissing those counts until the next failure. No attempt lasts two minutes.
SELECT sqlc.embed(e) FROM endpoints e
CROSS JOIN LATERAL (SELECT max(f.sent_at) AS at FROM failures f WHERE f.endpoint_id = e.id) failed
WHERE e.account_id = @account_id AND e.callback_host IS NOT NULL AND failed.at >= @since::timestamptz
  AND (NOT EXISTS (SELECT FROM successes s WHERE s.endpoint_id = e.id AND s.sent_at > failed.at)
       OR failed.at > coalesce(e.dismissed_at, '-infinity') - interval '2 minutes' AND EXISTS (SELECT FROM undelivered u WHERE u.endpoint_id = e.id AND NOT u.test))
ORDER BY (failed.at <= e.dismissed_at) IS TRUE, failed.at DESC
LIMIT @row_limit;

-- name: KeepCallbackSecrets :many
-- Stores the offered secret of each account that has none, and returns the stored ones, locked.
INSERT INTO callback_secrets (account_id, secret_sealed) SELECT unnest(@account_ids::text[]), unnest(@offered::bytea[])
ON CONFLICT (account_id) DO UPDATE SET secret_sealed = callback_secrets.secret_sealed
RETURNING *;

-- name: GetCallbackSecret :one
SELECT * FROM callback_secrets WHERE account_id = @account_id;

-- name: SetCallbackSecret :exec
UPDATE callback_secrets SET secret_sealed = @secret_sealed, extras_sealed = @extras_sealed WHERE account_id = @account_id;

-- name: LockCallbackHosts :many
SELECT id FROM endpoints WHERE account_id = @account_id AND callback_host IS NOT NULL ORDER BY id FOR NO KEY UPDATE;

-- name: SetSecretsOfCallbackHosts :exec
UPDATE endpoints e SET secret_sealed = given.secret_sealed, extras_sealed = nullif(given.extras_sealed, '')
FROM (SELECT unnest(@ids::text[]) AS id, unnest(@secrets_sealed::bytea[]) AS secret_sealed, unnest(@extras_sealed::bytea[]) AS extras_sealed) given
WHERE e.id = given.id;
