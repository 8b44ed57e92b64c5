-- Everything that is sealed with the secret key, in batches.

-- name: LockSealedEndpoints :many
SELECT * FROM endpoints WHERE id > @after ORDER BY id LIMIT 500 FOR NO KEY UPDATE;

-- name: ResealEndpoint :exec
UPDATE endpoints SET url_sealed = @url_sealed, secret_sealed = @secret_sealed, request_hash = @request_hash,
    extras_sealed = @extras_sealed, oauth2_sealed = @oauth2_sealed, tls_sealed = @tls_sealed, aws_sealed = @aws_sealed, imported_sealed = @imported_sealed
WHERE id = @id;

-- name: ListSealedCallbacks :many
SELECT id, endpoint_id, callback_sealed FROM deliveries WHERE id > @after AND callback_sealed IS NOT NULL ORDER BY id LIMIT 500;

-- name: ResealCallback :exec
UPDATE deliveries SET callback_sealed = @callback_sealed WHERE id = @id;

-- name: LockCallbackSecrets :many
SELECT * FROM callback_secrets WHERE account_id > @after ORDER BY account_id LIMIT 500 FOR NO KEY UPDATE;

-- name: SetKeyCheck :exec
UPDATE installation SET key_check = @key_check;
