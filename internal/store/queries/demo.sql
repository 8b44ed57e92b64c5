-- Back-dated sample history. Nothing but the demo calls these.

-- name: InsertSampleEndpoint :exec
INSERT INTO endpoints (id, account_id, url, url_sealed, secret_sealed, description, event_types, filter, max_in_flight, status,
                       format, transform_id, channels, kind, resource, aws_sealed, ordered, by_key, alerts, created_at, updated_at, enabled_at)
VALUES (@id, @account_id, @url, @url_sealed, @secret_sealed, @description, @event_types, @filter, @max_in_flight, 'active',
        @format, @transform_id, @channels, @kind, @resource, @aws_sealed, @by_key, @by_key, @alerts, @created_at, @created_at, @created_at);

-- name: ChangeSampleEndpoint :exec
-- Its revision begins at updated_at.
UPDATE endpoints SET url = @url, url_sealed = coalesce(sqlc.narg(url_sealed), url_sealed), status = @status, updated_at = @updated_at,
    enabled_at = CASE WHEN status = @status THEN enabled_at ELSE @updated_at END
WHERE id = @id;

-- name: ReserveSequences :one
UPDATE event_counters SET last_sequence = last_sequence + @count::bigint
WHERE account_id = @account_id RETURNING last_sequence;

-- name: InsertSampleEvents :copyfrom
INSERT INTO events (id, account_id, sequence, type, payload_sealed, payload_bytes, created_at) VALUES ($1, $2, $3, $4, $5, $6, $7);

-- name: InsertSampleDeliveries :copyfrom
INSERT INTO deliveries (id, account_id, event_id, endpoint_id, event_type, policy_version_id, created_at)
VALUES ($1, $2, $3, $4, $5, $6, $7);

-- name: HasSampleHistory :one
SELECT EXISTS (SELECT FROM event_counters WHERE account_id = @account_id AND last_sequence > 0);

-- name: InsertSampleActivity :copyfrom
INSERT INTO audit_log (id, account_id, actor, actor_kind, reason, action, subject_id, subject_name, detail, created_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10);

-- name: InsertSampleAttempts :copyfrom
INSERT INTO attempts (id, account_id, event_id, endpoint_id, delivery_id, trigger, number, total, url, sent_at, duration_ms,
                      status, failure_kind, error, next_attempt_at, sample, refusal)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17);
