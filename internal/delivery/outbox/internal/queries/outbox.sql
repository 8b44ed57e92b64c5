-- These run in the operator's own database. Each is a transaction of its own.

-- name: HasWaitingRows :one
SELECT (min(account) IS NOT NULL)::boolean FROM waybill_outbox WHERE error IS NULL;

-- name: ListWaitingRows :many
-- Gives each account from from_account on an equal part of row_limit, and takes its oldest rows. The
-- recursion hops from account to account. The result ends at byte_budget, after one row at least, and
-- has each account's rows in order. A row past a limit comes with its sizes alone.
WITH RECURSIVE hops AS (
    SELECT min(o.account) AS account FROM waybill_outbox o WHERE o.error IS NULL AND o.account >= @from_account::text
    UNION ALL
    SELECT (SELECT min(o.account) FROM waybill_outbox o WHERE o.error IS NULL AND o.account > hops.account)
    FROM hops WHERE hops.account IS NOT NULL
), accounts AS MATERIALIZED (
    SELECT account FROM hops WHERE account IS NOT NULL LIMIT @row_limit::int
), heads AS (
    SELECT h.*, h.payload_bytes <= @max_payload_bytes::int AND h.field_bytes <= @max_field_bytes::int AS fits
    FROM accounts a CROSS JOIN LATERAL (
        SELECT o.*, row_number() OVER (ORDER BY o.position) AS place, octet_length(o.payload) AS payload_bytes,
               octet_length(concat(o.type, o.idempotency_key, o.callback_url, o.subject, o.webhook_id, o.channels)) AS field_bytes
        FROM waybill_outbox o WHERE o.error IS NULL AND o.account = a.account
        ORDER BY o.position LIMIT sqlc.arg(row_limit)::int / greatest(1, (SELECT count(*) FROM accounts))) h
), sized AS (
    SELECT heads.*, coalesce(sum(payload_bytes + field_bytes) FILTER (WHERE fits) OVER (
        ORDER BY place, position ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0) AS spent
    FROM heads
)
SELECT id::uuid, account::text, payload_bytes::int, field_bytes::int,
       (CASE WHEN fits THEN type ELSE '' END)::text AS type,
       (CASE WHEN fits THEN payload ELSE '' END)::text AS payload,
       coalesce(CASE WHEN fits THEN idempotency_key END, '')::text AS idempotency_key,
       coalesce(CASE WHEN fits THEN callback_url END, '')::text AS callback_url,
       coalesce(CASE WHEN fits THEN subject END, '')::text AS subject,
       coalesce(CASE WHEN fits THEN webhook_id END, '')::text AS webhook_id,
       (CASE WHEN fits THEN array_replace(channels, NULL, '') END)::text[] AS channels,
       coalesce(left(traceparent, 200), '')::text AS traceparent,
       (SELECT CASE WHEN count(*) = @row_limit::int THEN max(account) ELSE '' END FROM accounts)::text AS last_account
FROM sized WHERE spent < @byte_budget::bigint ORDER BY place, position;

-- name: ListNextIDs :many
-- Has every row that ListWaitingRows would, and reads all that wait to find them.
SELECT id FROM waybill_outbox WHERE error IS NULL AND account >= @from_account::text
ORDER BY row_number() OVER (PARTITION BY account ORDER BY position), account LIMIT @row_limit::int;

-- name: ConvertRows :exec
-- Fails as ListWaitingRows would, if one of the rows has text that UTF-8 cannot hold.
SELECT sum(length(convert_to(concat_ws(' ', account, type, payload, idempotency_key, callback_url, subject, webhook_id, channels, left(traceparent, 200)), 'UTF8')))
FROM waybill_outbox WHERE id = ANY(@ids::uuid[]);

-- name: DeleteRows :exec
DELETE FROM waybill_outbox WHERE id = ANY(@ids::uuid[]);

-- name: RefuseRows :exec
UPDATE waybill_outbox o SET error = refused.error
FROM (SELECT unnest(@ids::uuid[]) AS id, unnest(@errors::text[]) AS error) refused WHERE o.id = refused.id;

-- name: GetStatus :one
SELECT waiting.n::bigint AS waiting, coalesce(extract(epoch FROM clock_timestamp() - waiting.oldest), 0)::float8 AS oldest_seconds,
       (SELECT count(*) FROM (SELECT FROM waybill_outbox r WHERE r.error IS NOT NULL LIMIT @row_limit) refused)::bigint AS refused,
       (has_table_privilege('waybill_outbox', 'DELETE') AND has_column_privilege('waybill_outbox', 'error', 'UPDATE'))::boolean AS may_write,
       current_setting('transaction_read_only')::boolean AS read_only
FROM (SELECT count(*) AS n, min(w.created_at) AS oldest
      FROM (SELECT o.created_at FROM waybill_outbox o WHERE o.error IS NULL LIMIT @row_limit) w) waiting;

-- name: ListRefusedRows :many
-- In a database that is not in UTF-8, ASCII alone is sure to be readable.
SELECT id, regexp_replace(left(account, 200), unsafe.pattern, '?', 'g')::text AS account, regexp_replace(left(type, 300), unsafe.pattern, '?', 'g')::text AS type,
       created_at, regexp_replace(left(error, 1000), unsafe.pattern, '?', 'g')::text AS error
FROM waybill_outbox, (SELECT CASE getdatabaseencoding() WHEN 'UTF8' THEN '[[:cntrl:]]' ELSE '[^ -~]' END AS pattern) unsafe
WHERE error IS NOT NULL ORDER BY position DESC LIMIT @row_limit;

-- name: InsertRow :exec
INSERT INTO waybill_outbox (account, type, payload) VALUES (@account, @type, @payload);
