package web_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// A script is a table with a row for each delivery, which gives the outcome of
// it. playScript writes the history from it, and pages are checked against it.
const scriptTable = `
CREATE UNLOGGED TABLE script (
    n          bigint,      -- rises with time
    at         timestamptz,
    endpoint   text,        -- its description, or 'callback'
    type       text,
    state      text,
    cause      text,        -- of every failure
    failures   integer,
    attempts   integer,     -- one more than the failures if it was delivered
    recovered  boolean      -- the last attempt was a recovery's
);
CREATE FUNCTION script_id(prefix text, n bigint) RETURNS text IMMUTABLE RETURN prefix || lpad(n::text, 26, '0');
-- The default policy's attempts, in seconds after the first.
CREATE FUNCTION script_offsets() RETURNS integer[] IMMUTABLE RETURN '{0,30,90,210,450,930,1890,3810,7410,11010}'::integer[]`

// monthScript makes $1 attempts in about 30 days. Traffic, blips and outages
// grow with $1, and the rare rows do not.
const monthScript = `
WITH traffic AS (
    SELECT i, now() - i * interval '30 days' / ($1::int * 0.865) AS at,
           CASE WHEN i % 10 > 0 THEN 'big' WHEN i % 130 = 0 THEN 'callback' WHEN i % 130 = 10 THEN 'failing'
                ELSE 'small ' || i % 130 / 10 END AS endpoint
    FROM generate_series(1, $1::int) i
    UNION ALL -- a burst, so that a page of retrying deliveries is full at either size
    SELECT i, now() - i * interval '1 second' - interval '10 minutes', 'failing' FROM generate_series(1, 60) i
), troubled AS (
    SELECT t.*, coalesce(o.cause, CASE WHEN i % 101 = 0 THEN '503' END) AS cause, o.until, coalesce(o.recovered, false) AS recovered,
           CASE WHEN o.cause IS NULL THEN (i % 101 = 0)::int
                ELSE width_bucket(ceil(date_part('epoch', o.until - t.at))::int - 1, script_offsets()) END AS failures
    FROM traffic t LEFT JOIN (VALUES
        ('big', '502', now() - interval '32 hours', now() - interval '24 hours', false),
        ('big', 'read_timeout', now() - interval '248 hours', now() - interval '240 hours', true),
        ('failing', 'connect', now() - interval '4 days', now(), false)
    ) o (endpoint, cause, since, until, recovered) ON o.endpoint = t.endpoint AND t.at >= o.since AND t.at < o.until
), outcomes AS (
    SELECT at, endpoint,
           CASE endpoint WHEN 'callback' THEN 'report.ready' ELSE ($2::text[])[1 + i % 7] END AS type,
           CASE WHEN failures = 10 AND NOT recovered THEN 'failed' WHEN until = now() THEN 'retrying' ELSE 'delivered' END AS state,
           cause, failures, recovered AND failures = 10 AS recovered
    FROM troubled
    UNION ALL
    SELECT now() - age - i * interval '1 minute', endpoint, type, state, cause, (cause IS NOT NULL)::int, false
    FROM generate_series(1, 5) i, (VALUES
        (interval '25 days', 'big', 'invoice.paid', 'skipped', NULL),
        ('26 days', 'paused', 'invoice.paid', 'held', NULL),
        ('27 days', 'big', 'invoice.paid', 'pending', NULL),
        ('28 days', 'big', 'account.closed', 'delivered', NULL),
        ('28 days 1 hour', 'big', 'invoice.paid', 'delivered', '418'),
        ('28 days 2 hours', 'big', 'invoice.paid', 'delivered', 'tls'),
        ('40 days', 'big', 'invoice.paid', 'expired', NULL)
    ) rare (age, endpoint, type, state, cause)
), counted AS (
    SELECT *, failures + (state = 'delivered')::int AS attempts FROM outcomes
), summed AS (
    SELECT *, 2 * $1::int - row_number() OVER newest AS n, sum(attempts) OVER newest AS so_far
    FROM counted WINDOW newest AS (ORDER BY at DESC ROWS UNBOUNDED PRECEDING)
)
INSERT INTO script
SELECT n, at, endpoint, type, state, cause, failures, attempts, recovered FROM summed
WHERE so_far <= $1::int OR attempts = 0 ORDER BY n`

// playScript writes all but the events.
const playScript = `
CREATE TEMPORARY VIEW lines AS
SELECT s.*, script_id('evt_', n) AS event_id, script_id('dlv_', n) AS delivery_id,
       (SELECT jsonb_object_agg(coalesce(nullif(description, ''), 'callback'), id) FROM endpoints) ->> endpoint AS endpoint_id
FROM script s;

INSERT INTO deliveries (id, account_id, event_id, endpoint_id, event_type, policy_version_id, created_at)
SELECT delivery_id, 'acme', event_id, endpoint_id, type, (SELECT version_id FROM retry_policies WHERE name = 'exponential'), at FROM lines;

INSERT INTO attempts (id, account_id, event_id, endpoint_id, delivery_id, trigger, number, total, requested_by, recovery_id,
                      url, revision_id, sent_at, duration_ms, status, failure_kind, error, remote_address)
SELECT script_id('att_', n * 100 + k), 'acme', event_id, endpoint_id, delivery_id,
       CASE WHEN k > 10 THEN 'recovery' ELSE 'automatic' END, nullif(k, 11), CASE WHEN k <= 10 THEN 10 END,
       CASE WHEN k > 10 THEN 'owner@example.com' END, CASE WHEN k > 10 THEN script_id('rcv_', 1) END,
       CASE WHEN endpoint = 'callback' THEN 'http://127.0.0.1/hooks' END, (SELECT p.revision_id FROM endpoints p WHERE p.id = endpoint_id), at + coalesce(offsets[k], 86400) * interval '1 second', 20 + n % 200,
       CASE WHEN k > failures THEN 200 WHEN cause < 'a' THEN cause::int END,
       CASE WHEN k <= failures AND cause >= 'a' THEN cause END, CASE WHEN k <= failures AND cause >= 'a' THEN cause END, '127.0.0.1:80'
FROM (SELECT *, generate_series(1, attempts) AS k FROM lines) tries, script_offsets() offsets;

INSERT INTO owed_sends (account_id, event_id, endpoint_id, delivery_id, trigger, number, due_at)
SELECT 'acme', event_id, endpoint_id, delivery_id, 'automatic', failures + 1, at + offsets[failures + 1] * interval '1 second'
FROM lines, script_offsets() offsets WHERE state IN ('held', 'pending', 'retrying');

INSERT INTO actions (id, kind, account_id, state, since, until, per_second, actor, total, worked, listed, ended_at)
SELECT 'act_1', 'recover', 'acme', 'finished', min(at), max(at), 50, 'owner@example.com', count(*), count(*), false, now()
FROM lines WHERE recovered HAVING count(*) > 0;
INSERT INTO recoveries (id, action_id, account_id, endpoint_id, total, taken, ending, ended_at)
SELECT script_id('rcv_', 1), 'act_1', 'acme', endpoint_id, count(*), count(*), 'finished', now()
FROM lines WHERE recovered GROUP BY endpoint_id;

UPDATE endpoints SET created_at = now() - interval '60 days', enabled_at = now() - interval '60 days';
UPDATE installation SET history_pruned_before = now() - interval '35 days';
DROP VIEW lines`

var commonTypes = []string{"invoice.paid", "invoice.sent", "order.created", "order.shipped", "order.refunded", "user.created", "user.updated"}

// loaded is the account acme with a long history, and its owner logged in.
type loaded struct {
	*site.Site
	scope auth.Scope
	owner *site.Client
}

func newLoaded(b *testing.B) loaded {
	l := loaded{Site: site.New(b)}
	l.scope = l.Account("acme")
	l.owner = l.Member(l.scope, "owner@example.com", auth.Owner)
	return l
}

// play fills the script by the given statement, and makes it the account's history.
func (l loaded) play(b *testing.B, script string, args ...any) {
	l.Exec(scriptTable)
	l.Exec(script, args...)
	l.Must(pgx.BeginFunc(b.Context(), l.DB.Pool, func(tx pgx.Tx) error {
		testenv.Exec(b, tx, "SET LOCAL session_replication_role = replica") // skips triggers, and keeps every index
		l.copyEvents(b, tx)
		_, err := tx.Exec(b.Context(), playScript)
		return err
	}))
	l.Exec("ANALYZE")
	l.Must(l.DB.Write(b.Context(), func(q *store.Queries) error { return sendqueue.RebuildCaches(b.Context(), q) }))
	l.Exec("VACUUM ANALYZE")
	l.Exec("CHECKPOINT")
}

// copyEvents seals a payload of 255 bytes for each line of the script.
func (l loaded) copyEvents(b *testing.B, tx pgx.Tx) {
	lines, _ := l.DB.Pool.Query(b.Context(), "SELECT script_id('evt_', n), n, type, at FROM script")
	defer lines.Close()
	columns := []string{"id", "sequence", "type", "created_at", "account_id", "payload_sealed", "payload_bytes"}
	_, err := tx.CopyFrom(b.Context(), pgx.Identifier{"events"}, columns, pgx.CopyFromFunc(func() ([]any, error) {
		if !lines.Next() {
			return nil, lines.Err()
		}
		line, err := lines.Values()
		if err != nil {
			return nil, err
		}
		payload := fmt.Appendf(nil, `{"order":%d,"note":"%s"}`, line[1], strings.Repeat("lorem ipsum ", 19))
		return append(line, "acme", l.DB.Vault().Seal(line[0].(string), payload), len(payload)), nil
	}))
	l.Must(err)
}

// loadMonth starts no worker, so nothing is sent to its endpoints.
func loadMonth(b *testing.B, attempts int) loaded {
	l := newLoaded(b)
	l.PublishTo(l.scope, "http://127.0.0.1/reports") // for the callback host that it makes
	l.DeleteEvents("true")
	names := []string{"big", "failing"}
	for i := 2; i <= 12; i++ {
		names = append(names, fmt.Sprint("small ", i))
	}
	for _, name := range names {
		l.Endpoint(l.scope, "http://127.0.0.1/hooks", endpoint.Fields{Description: &name})
	}
	l.SetStatus(l.scope, l.Endpoint(l.scope, "http://127.0.0.1/hooks", endpoint.Fields{Description: new("paused")}).ID, endpoint.Paused)
	for _, name := range commonTypes {
		_, _, err := eventtype.Put(b.Context(), l.DB, l.Operator, name, eventtype.Spec{Description: &name})
		l.Must(err)
	}
	l.play(b, monthScript, attempts, commonTypes)
	// The oldest delivery that fits may be a blip, which takes two.
	if got := l.Count("attempts"); got < attempts-1 || got > attempts {
		b.Fatalf("loaded %d attempts, want %d", got, attempts)
	}
	return l
}

// column runs a query that yields one text column.
func (l loaded) column(b *testing.B, sql string, args ...any) []string {
	rows, _ := l.DB.Pool.Query(b.Context(), sql, args...)
	values, err := pgx.CollectRows(rows, pgx.RowTo[string])
	l.Must(err)
	return values
}
