-- name: InsertAttempts :exec
-- Each takes its account, event and endpoint from its delivery. sqlc's arrays cannot hold nulls, so '', -1 and the zero time stand for them.
INSERT INTO attempts (account_id, event_id, endpoint_id, test, id, delivery_id, trigger, number, total, requested_by, recovery_id,
                      revision_id, sent_at, duration_ms, status, failure_kind, error, location, retry_after_ms, next_attempt_at,
                      remote_address, dns_ms, connect_ms, tls_ms, first_byte_ms, response_prefix, transform_id, certificate_expires_at, refusal,
                      version, downgrade_ids)
SELECT d.account_id, d.event_id, d.endpoint_id, d.test, a.id, a.delivery_id, a.trigger, nullif(a.number, -1), nullif(a.total, -1),
       nullif(a.requested_by, ''), nullif(a.recovery_id, ''), nullif(a.revision_id, -1), a.sent_at, nullif(a.duration_ms, -1),
       nullif(a.status, -1), nullif(a.failure_kind, ''), nullif(a.error, ''), nullif(a.location, ''), nullif(a.retry_after_ms, -1),
       nullif(a.next_attempt_at, '0001-01-01Z'), nullif(a.remote_address, ''), nullif(a.dns_ms, -1), nullif(a.connect_ms, -1),
       nullif(a.tls_ms, -1), nullif(a.first_byte_ms, -1), a.response_prefix, nullif(a.transform_id, -1), nullif(a.certificate_expires_at, '0001-01-01Z'),
       nullif(a.refusal, ''), nullif(a.version, ''), string_to_array(nullif(a.downgrade_ids, ''), ' ')::bigint[]
FROM (SELECT unnest(@ids::text[]) AS id, unnest(@delivery_ids::text[]) AS delivery_id, unnest(@triggers::text[]) AS trigger,
             unnest(@numbers::int[]) AS number, unnest(@totals::int[]) AS total, unnest(@requested_by::text[]) AS requested_by,
             unnest(@recovery_ids::text[]) AS recovery_id, unnest(@revision_ids::bigint[]) AS revision_id, unnest(@sent_at::timestamptz[]) AS sent_at,
             unnest(@duration_ms::int[]) AS duration_ms, unnest(@statuses::int[]) AS status, unnest(@failure_kinds::text[]) AS failure_kind,
             unnest(@errors::text[]) AS error, unnest(@locations::text[]) AS location, unnest(@retry_after_ms::bigint[]) AS retry_after_ms,
             unnest(@next_attempt_at::timestamptz[]) AS next_attempt_at, unnest(@remote_addresses::text[]) AS remote_address,
             unnest(@dns_ms::int[]) AS dns_ms, unnest(@connect_ms::int[]) AS connect_ms, unnest(@tls_ms::int[]) AS tls_ms,
             unnest(@first_byte_ms::int[]) AS first_byte_ms, unnest(@response_prefixes::bytea[]) AS response_prefix,
             unnest(@transform_ids::bigint[]) AS transform_id, unnest(@certificates_expire::timestamptz[]) AS certificate_expires_at,
             unnest(@refusals::text[]) AS refusal, unnest(@versions::text[]) AS version, unnest(@downgrade_ids::text[]) AS downgrade_ids) a
CROSS JOIN LATERAL (SELECT account_id, event_id, endpoint_id, test FROM deliveries WHERE id = a.delivery_id LIMIT 1) d;
