-- These run in the operator's own database. Each is a transaction of its own.
-- None waits for a row that the operator's transaction has locked: each write takes its rows with SKIP LOCKED.
-- Only such a lock shows whether a row is held, and it is a write. So a read tries it only where xmax says that someone has had one.

-- name: HasWaitingRows :one
SELECT (min(account) IS NOT NULL)::boolean FROM waybill_outbox WHERE error IS NULL;

-- name: Now :one
SELECT clock_timestamp()::timestamptz;

-- name: ListWaitingAccounts :many
-- In order. Each step of the recursion reads `stride` index entries, and then hops past the last one's account.
WITH RECURSIVE hops AS (
    SELECT ARRAY(SELECT o.account FROM waybill_outbox o WHERE o.error IS NULL AND o.account >= @from_account::text
                 ORDER BY o.account LIMIT @stride::int) AS names
    UNION ALL
    SELECT ARRAY(SELECT o.account FROM waybill_outbox o WHERE o.error IS NULL AND o.account > hops.names[cardinality(hops.names)]
                 ORDER BY o.account LIMIT @stride::int)
    FROM hops WHERE cardinality(hops.names) > 0
)
SELECT step.account::text FROM hops CROSS JOIN LATERAL (SELECT DISTINCT unnest(hops.names) AS account ORDER BY 1) step LIMIT @row_limit::int;

-- name: ListWaitingRows :many
-- Gives each account an equal part of row_limit, and takes its oldest rows. The result ends at byte_budget,
-- after one row at least, and has each account's rows in order. A row past a limit comes with its sizes alone.
-- An account is left out while any row has the mark that is given beside it, which may be empty.
-- A locked row comes with its sizes alone too, and is its account's last.
-- The table need not have the columns version, ordering_key and ttl_seconds. Each name then finds the null of the same name in accounts.
WITH marks_in_use AS MATERIALIZED (
    SELECT DISTINCT m.error FROM waybill_outbox m WHERE '' <> ANY(@marks::text[]) AND m.error IS NOT NULL AND m.error = ANY(@marks::text[])
), accounts AS MATERIALIZED (
    SELECT asked.account, NULL::text AS version, NULL::text AS ordering_key, NULL::text AS ttl_seconds
    FROM (SELECT unnest(@accounts::text[]) AS account, unnest(@marks::text[]) AS mark) asked
    WHERE asked.mark = '' OR asked.mark NOT IN (SELECT error FROM marks_in_use)
), heads AS (
    SELECT h.*, h.payload_bytes <= @max_payload_bytes::int AND h.field_bytes <= @max_field_bytes::int AND NOT h.locked AS fits,
           bool_or(h.locked) OVER (PARTITION BY h.account ORDER BY h.position ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS behind_lock
    FROM accounts a CROSS JOIN LATERAL (
        SELECT o.id, o.account, o.type, o.payload, o.idempotency_key, o.callback_url, o.subject, o.webhook_id, o.channels, o.traceparent, o.position, o.created_at,
               left(version::text, 200) AS shape, left(ordering_key::text, 1000) AS key, left(ttl_seconds::text, 200) AS ttl,
               row_number() OVER (ORDER BY o.position) AS place, octet_length(o.payload) AS payload_bytes,
               octet_length(concat(o.type, o.idempotency_key, o.callback_url, o.subject, o.webhook_id, o.channels)) AS field_bytes,
               o.xmax <> '0' AND NOT EXISTS (SELECT FROM waybill_outbox free WHERE free.id = o.id FOR UPDATE SKIP LOCKED) AS locked
        FROM waybill_outbox o WHERE o.error IS NULL AND o.account = a.account
        ORDER BY o.position LIMIT sqlc.arg(row_limit)::int / cardinality(@accounts::text[])) h
), sized AS (
    SELECT heads.*, coalesce(sum(payload_bytes + field_bytes) FILTER (WHERE fits) OVER (
        ORDER BY place, position ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0) AS spent
    FROM heads WHERE behind_lock IS NOT TRUE
)
SELECT id::uuid, account::text, (CASE WHEN isfinite(created_at) THEN created_at ELSE 'epoch' END)::timestamptz AS created_at, payload_bytes::int, field_bytes::int, locked::boolean,
       (CASE WHEN fits THEN type ELSE '' END)::text AS type,
       (CASE WHEN fits THEN payload ELSE '' END)::text AS payload,
       coalesce(CASE WHEN fits THEN idempotency_key END, '')::text AS idempotency_key,
       coalesce(CASE WHEN fits THEN callback_url END, '')::text AS callback_url,
       coalesce(CASE WHEN fits THEN subject END, '')::text AS subject,
       coalesce(CASE WHEN fits THEN webhook_id END, '')::text AS webhook_id,
       (CASE WHEN fits THEN array_replace(channels, NULL, '') END)::text[] AS channels,
       coalesce(left(traceparent, 200), '')::text AS traceparent, coalesce(shape, '')::text AS version,
       coalesce(key, '')::text AS ordering_key, coalesce(ttl, '')::text AS ttl_seconds, statement_timestamp()::timestamptz AS now
FROM sized WHERE spent < @byte_budget::bigint ORDER BY place, position;

-- name: ListNextIDs :many
-- Has a row of every account that ListWaitingAccounts would list or, given accounts, every row that
-- ListWaitingRows would. It reads all that wait to find them.
SELECT id FROM waybill_outbox WHERE error IS NULL AND account >= @from_account::text AND coalesce(account = ANY(@accounts::text[]), true)
ORDER BY row_number() OVER (PARTITION BY account ORDER BY position), account LIMIT @row_limit::int;

-- name: ConvertRows :exec
-- Fails as ListWaitingRows would, if one of the rows has text that UTF-8 cannot hold.
SELECT sum(length(convert_to(concat_ws(' ', account, type, payload, idempotency_key, callback_url, subject, webhook_id, channels, left(traceparent, 200)), 'UTF8')))
FROM waybill_outbox WHERE id = ANY(@ids::uuid[]);

-- name: DeleteRows :exec
DELETE FROM waybill_outbox WHERE id = ANY(ARRAY(
    SELECT free.id FROM waybill_outbox free WHERE free.id = ANY(@ids::uuid[]) FOR UPDATE SKIP LOCKED));

-- name: MarkRows :execrows
UPDATE waybill_outbox o SET error = marked.error
FROM (SELECT unnest(@ids::uuid[]) AS id, unnest(@errors::text[]) AS error) marked
WHERE o.id = marked.id AND EXISTS (SELECT FROM waybill_outbox free WHERE free.id = marked.id FOR UPDATE SKIP LOCKED);

-- name: ListRowAges :many
SELECT id, account, (CASE WHEN isfinite(created_at) THEN created_at ELSE 'epoch' END)::timestamptz AS created_at, clock_timestamp()::timestamptz AS now
FROM waybill_outbox
WHERE error IS NULL AND account = ANY(@accounts::text[]) ORDER BY account, position LIMIT @row_limit;

-- name: SurveyMarks :one
SELECT coalesce(bool_or(starts_with(error, @account_prefix::text)), false)::boolean AS await_account,
       coalesce(bool_or(created_at < (SELECT clock_timestamp() - make_interval(secs => @seconds::float8)) AND starts_with(error, @account_prefix::text)), false)::boolean AS overdue,
       coalesce(bool_or(starts_with(error, @standby_prefix::text)), false)::boolean AS await_standby,
       coalesce(bool_or(starts_with(error, @standby_prefix::text) AND NOT starts_with(error, @server_prefix::text)), false)::boolean AS of_other_server
FROM waybill_outbox WHERE error IS NOT NULL;

-- name: UnmarkRows :execrows
UPDATE waybill_outbox SET error = NULL WHERE id = ANY(ARRAY(
    SELECT m.id FROM waybill_outbox m WHERE m.error IS NOT NULL AND m.error = ANY(@marks::text[]) LIMIT @row_limit FOR UPDATE SKIP LOCKED));

-- name: ListRowsStillMarked :many
-- One for each account.
SELECT DISTINCT ON (account) id, account FROM waybill_outbox
WHERE error IS NOT NULL AND error = ANY(@marks::text[]) ORDER BY account, position;

-- name: ListOverdueRows :many
SELECT id, error::text AS mark FROM waybill_outbox
WHERE error IS NOT NULL AND starts_with(error, @prefix::text) AND created_at < (SELECT clock_timestamp() - make_interval(secs => @seconds::float8))
LIMIT @row_limit;

-- name: DeleteKeptRows :execrows
-- A kept row's mark ends in #EPOCH#POSITION#DEADLINE. The CASE keeps the casts from any other text.
DELETE FROM waybill_outbox WHERE id = ANY(ARRAY(
    SELECT k.id FROM waybill_outbox k
    WHERE k.error IS NOT NULL AND CASE WHEN starts_with(k.error, @server_prefix::text)
        THEN split_part(k.error, '#', 3)::bigint <= @safe::bigint OR split_part(k.error, '#', 4)::bigint < @now::bigint END
    LIMIT @row_limit FOR UPDATE SKIP LOCKED));

-- name: UnmarkRowsOfOtherServers :execrows
UPDATE waybill_outbox SET error = NULL WHERE id = ANY(ARRAY(
    SELECT k.id FROM waybill_outbox k
    WHERE k.error IS NOT NULL AND starts_with(k.error, @prefix::text) AND NOT starts_with(k.error, @server_prefix::text)
    LIMIT @row_limit FOR UPDATE SKIP LOCKED));

-- name: ListRowsOfOtherServers :many
-- One for each account.
SELECT DISTINCT ON (account) id, account FROM waybill_outbox
WHERE error IS NOT NULL AND starts_with(error, @prefix::text) AND NOT starts_with(error, @server_prefix::text) ORDER BY account, position;

-- name: ListLockedRows :many
-- A refused row is left out, since nothing waits for it. pid is 0 for a lock that several hold, or that was taken under a savepoint.
WITH candidates AS (
    (SELECT w.id, w.account, w.xmax::xid AS locker FROM waybill_outbox w WHERE w.error IS NULL LIMIT @row_limit)
    UNION ALL
    SELECT m.id, m.account, m.locker
    FROM (SELECT o.id, o.account, o.error, o.xmax::xid AS locker FROM waybill_outbox o WHERE o.error IS NOT NULL ORDER BY o.position DESC LIMIT @row_limit) m
    WHERE starts_with(m.error, @account_prefix::text) OR starts_with(m.error, @standby_prefix::text)
), holders AS MATERIALIZED (
    SELECT transactionid, pid FROM pg_catalog.pg_locks WHERE locktype = 'transactionid' AND mode = 'ExclusiveLock' AND granted
)
SELECT c.id::uuid AS id, regexp_replace(left(c.account, 200), '[^ -~]', '?', 'g')::text AS account,
       coalesce((SELECT min(h.pid) FROM holders h WHERE h.transactionid = c.locker), 0)::int AS pid
FROM candidates c
WHERE c.locker <> '0' AND NOT EXISTS (SELECT FROM waybill_outbox free WHERE free.id = c.id FOR UPDATE SKIP LOCKED);

-- name: GetStatus :one
WITH waiting AS (
    SELECT count(*) AS n, min(w.created_at) AS oldest
    FROM (SELECT o.created_at FROM waybill_outbox o WHERE o.error IS NULL LIMIT @row_limit) w
), marked AS (
    SELECT count(*) AS n, count(*) FILTER (WHERE starts_with(m.error, @account_prefix::text)) AS for_account,
           count(*) FILTER (WHERE starts_with(m.error, @standby_prefix::text)) AS for_standby
    FROM (SELECT o.error FROM waybill_outbox o WHERE o.error IS NOT NULL ORDER BY o.position DESC LIMIT @marked_limit) m
)
SELECT waiting.n::bigint AS waiting, coalesce(extract(epoch FROM clock_timestamp() - waiting.oldest), 0)::float8 AS oldest_seconds,
       marked.for_account::bigint AS awaiting_account, marked.for_standby::bigint AS awaiting_standby,
       (marked.n - marked.for_account - marked.for_standby)::bigint AS refused,
       (has_table_privilege('waybill_outbox', 'DELETE') AND has_column_privilege('waybill_outbox', 'error', 'UPDATE'))::boolean AS may_write,
       current_setting('transaction_read_only')::boolean AS read_only
FROM waiting, marked;

-- name: GetRowSecurity :one
-- Row security hides rows with no error. The role needs to read, mark and delete every row. That is denied if no
-- policy grants one of the three, and conditional if it depends on an expression, which may or may not hold for all rows.
WITH policies AS (
    SELECT p.polcmd::text AS command, p.polpermissive AS permissive, p.polqual IS NOT NULL AS has_condition,
           coalesce(pg_get_expr(p.polqual, p.polrelid) = 'false', false) AS closed,
           coalesce(pg_get_expr(p.polqual, p.polrelid), 'true') = 'true' AND coalesce(pg_get_expr(p.polwithcheck, p.polrelid), 'true') = 'true' AS open
    FROM pg_catalog.pg_policy p
    WHERE p.polrelid = 'waybill_outbox'::regclass AND p.polcmd <> 'a'
      AND EXISTS (SELECT FROM unnest(p.polroles) r (id) WHERE CASE WHEN r.id = 0 THEN true ELSE pg_has_role(r.id, 'USAGE') END)
), commands AS (
    SELECT count(*) FILTER (WHERE p.permissive AND p.has_condition AND NOT p.closed) > 0 AS granted,
           count(*) FILTER (WHERE p.permissive AND p.has_condition AND p.open) > 0 AS granted_all,
           count(*) FILTER (WHERE NOT p.permissive AND p.closed) > 0 AS barred,
           count(*) FILTER (WHERE NOT p.permissive AND NOT p.open) > 0 AS narrowed
    FROM unnest(ARRAY['r', 'w', 'd']) needed (command) LEFT JOIN policies p ON p.command IN ('*', needed.command)
    GROUP BY needed.command
)
SELECT coalesce(bool_or(NOT granted OR barred), false)::boolean AS denied, coalesce(bool_or(NOT granted_all OR narrowed), false)::boolean AS conditional
FROM commands WHERE row_security_active('waybill_outbox');

-- name: ListLongestWaits :many
SELECT w.account, extract(epoch FROM clock_timestamp() - min(w.created_at))::float8 AS seconds
FROM (SELECT o.account, o.created_at FROM waybill_outbox o WHERE o.error IS NULL LIMIT @row_limit) w GROUP BY w.account;

-- name: ListMarkedRows :many
-- The rows that wait for their account, or else the refused ones.
-- In a database that is not in UTF-8, ASCII alone is sure to be readable.
SELECT id, regexp_replace(left(account, 200), unsafe.pattern, '?', 'g')::text AS account, regexp_replace(left(type, 300), unsafe.pattern, '?', 'g')::text AS type,
       created_at, regexp_replace(left(error, 1000), unsafe.pattern, '?', 'g')::text AS error
FROM waybill_outbox, (SELECT CASE getdatabaseencoding() WHEN 'UTF8' THEN '[[:cntrl:]]' ELSE '[^ -~]' END AS pattern) unsafe
WHERE error IS NOT NULL AND starts_with(error, @account_prefix::text) = @awaiting_account::boolean AND NOT starts_with(error, @standby_prefix::text)
ORDER BY position DESC LIMIT @row_limit;

-- name: InsertRow :exec
INSERT INTO waybill_outbox (account, type, payload) VALUES (@account, @type, @payload);
