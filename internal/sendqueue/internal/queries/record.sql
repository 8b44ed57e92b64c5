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
