-- name: InsertAttempts :exec
-- sqlc's arrays cannot hold nulls, so '', -1 and the zero time stand for them.
INSERT INTO attempts (id, account_id, event_id, endpoint_id, delivery_id, trigger, number, total, requested_by, recovery_id,
                      test, url, sent_at, duration_ms, status, failure_kind, error, location, retry_after_ms, next_attempt_at,
                      remote_address, dns_ms, connect_ms, tls_ms, first_byte_ms, response_prefix, transform_id, certificate_expires_at)
SELECT unnest(@ids::text[]), unnest(@account_ids::text[]), unnest(@event_ids::text[]), unnest(@endpoint_ids::text[]),
       unnest(@delivery_ids::text[]), unnest(@triggers::text[]), nullif(unnest(@numbers::int[]), -1), nullif(unnest(@totals::int[]), -1),
       nullif(unnest(@requested_by::text[]), ''), nullif(unnest(@recovery_ids::text[]), ''),
       unnest(@tests::boolean[]), unnest(@urls::text[]), unnest(@sent_at::timestamptz[]), nullif(unnest(@duration_ms::int[]), -1),
       nullif(unnest(@statuses::int[]), -1), nullif(unnest(@failure_kinds::text[]), ''), nullif(unnest(@errors::text[]), ''),
       nullif(unnest(@locations::text[]), ''), nullif(unnest(@retry_after_ms::bigint[]), -1),
       nullif(unnest(@next_attempt_at::timestamptz[]), '0001-01-01Z'), nullif(unnest(@remote_addresses::text[]), ''),
       nullif(unnest(@dns_ms::int[]), -1), nullif(unnest(@connect_ms::int[]), -1), nullif(unnest(@tls_ms::int[]), -1),
       nullif(unnest(@first_byte_ms::int[]), -1), unnest(@response_prefixes::bytea[]),
       nullif(unnest(@transform_ids::bigint[]), -1), nullif(unnest(@certificates_expire::timestamptz[]), '0001-01-01Z');

-- name: RecordFirstSuccesses :many
-- Ends the leases of first attempts that got a 2xx, and writes those attempts as InsertAttempts
-- does. It does nothing unless TryLockEndpoints has found every endpoint on the fast path.
WITH ended AS (
    DELETE FROM owed_sends o USING (
        SELECT unnest(@send_ids::bigint[]) AS send_id, unnest(@lease_tokens::bigint[]) AS token, unnest(@ids::text[]) AS attempt_id,
               unnest(@totals::int[]) AS total, unnest(@sent_at::timestamptz[]) AS sent_at, unnest(@duration_ms::int[]) AS duration_ms,
               unnest(@statuses::int[]) AS status, unnest(@remote_addresses::text[]) AS remote_address,
               unnest(@dns_ms::int[]) AS dns_ms, unnest(@connect_ms::int[]) AS connect_ms, unnest(@tls_ms::int[]) AS tls_ms,
               unnest(@first_byte_ms::int[]) AS first_byte_ms, unnest(@certificates_expire::timestamptz[]) AS certificate_expires_at) r
    WHERE (SELECT current_setting('waybill.fast_path', true) = 'true') AND o.id = ANY(ARRAY[r.send_id]) AND o.lease_token = ANY(ARRAY[r.token])
    RETURNING o.id, o.account_id, o.event_id, o.endpoint_id, o.delivery_id, o.trigger, o.number, o.leased_url, o.leased_transform_id,
              r.attempt_id::text, r.total::int, r.sent_at::timestamptz, r.duration_ms::int, r.status::int, r.remote_address::text,
              r.dns_ms::int, r.connect_ms::int, r.tls_ms::int, r.first_byte_ms::int, r.certificate_expires_at::timestamptz
), written AS (
    INSERT INTO attempts (id, account_id, event_id, endpoint_id, delivery_id, trigger, number, total, url, sent_at, duration_ms, status,
                          remote_address, dns_ms, connect_ms, tls_ms, first_byte_ms, transform_id, certificate_expires_at)
    SELECT attempt_id, account_id, event_id, endpoint_id, delivery_id, trigger, number, total, leased_url, sent_at, duration_ms, status,
           nullif(remote_address, ''), nullif(dns_ms, -1), nullif(connect_ms, -1), nullif(tls_ms, -1), nullif(first_byte_ms, -1),
           leased_transform_id, nullif(certificate_expires_at, '0001-01-01Z')
    FROM ended
)
SELECT id FROM ended;
