package migrate_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/seal"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/store/migrate"
	"github.com/waybill-project/waybill/internal/testenv"
)

func execAll(t *testing.T, db *store.DB, sql string) {
	t.Helper()
	testenv.Exec(t, db.Pool, sql)
}

// wantRows compares the distinct texts that a query gives, in order.
func wantRows(t *testing.T, db *store.DB, query string, want ...string) {
	t.Helper()
	rows, _ := db.Pool.Query(t.Context(), `SELECT DISTINCT q.text::text COLLATE "C" FROM (`+query+") q (text) WHERE q.text IS NOT NULL ORDER BY 1")
	if got, err := pgx.CollectRows(rows, pgx.RowTo[string]); err != nil || !slices.Equal(got, want) {
		t.Errorf("%s\n got %q\nwant %q: %v", query, got, want, err)
	}
}

func TestMigrationMasksPathTokensInEveryStoredCopy(t *testing.T) {
	t.Parallel()
	const (
		url, masked = "https://example.com/hooks/catch/1/2k9xq4b/?a=1&b=2", "https://example.com/hooks/catch/1/****/?a=1&b=2"
		portal      = "https://portal.example.com/a/acme/endpoints/ep_01JQ8Z3V5XK2M9T7R4WBCDFGHN"
	)
	fill := strings.NewReplacer("URL", url, "NAME", url[len("https://"):], "PORTAL", portal).Replace
	db := migratedTo(t, 27)
	execAll(t, db, fill(`
		INSERT INTO endpoints (id, account_id, url, url_sealed, secret_sealed, description, event_types, max_in_flight, status, created_at, updated_at)
		VALUES ('ep_1', '_operator', 'URL', 'sealed', '', '', '{}', 1, 'active', now(), now());
		INSERT INTO events (id, account_id, sequence, type, payload, created_at) VALUES
			('evt_1', '_operator', 1, 'endpoint.failing', convert_to(replace('{"url":"URL","portal_url":"PORTAL"}', '&', '\u0026'), 'UTF8'), now()),
			('evt_2', '_operator', 2, 'their.own', '{"url":"PORTAL"}', now());
		INSERT INTO deliveries (id, account_id, event_id, endpoint_id, event_type, policy_version_id, callback_url, callback_sealed, created_at)
		VALUES ('dlv_1', '_operator', 'evt_1', 'ep_1', 'a', 1, 'URL', 'sealed', now());
		INSERT INTO owed_sends (account_id, event_id, endpoint_id, delivery_id, trigger, due_at, lease_token, leased_at, leased_until, leased_url)
		VALUES ('_operator', 'evt_1', 'ep_1', 'dlv_1', 'replay', now(), 1, now(), now(), 'URL');
		INSERT INTO switched_off_endpoints (account_id, endpoint_id, url, status, actor) VALUES ('_operator', 'ep_1', 'URL', '', '');
		INSERT INTO audit_log (id, actor, actor_kind, reason, action, subject_id, subject_name, detail) VALUES
			('log_1', '', 'key', '', 'changed the endpoint', '', 'NAME', 'Was: URL → URL'),
			('log_2', '', 'key', '', 'sent the event', '', 'a', 'To NAME'),
			('log_3', '', 'key', '', 'held the sending of', '', 'a', 'See PORTAL'),
			('log_4', '', 'key', '', 'paused the endpoint', '', 'NAME', '');
		INSERT INTO outbox (account_id, recipient, subject, body) VALUES ('_operator', '', 'Failing: NAME', E'URL\n\nPORTAL');
		INSERT INTO attempts (id, account_id, event_id, endpoint_id, delivery_id, trigger, url, sent_at, duration_ms, status, location, response_prefix)
		SELECT 'att_' || n, '_operator', 'evt_1', 'ep_1', 'dlv_1', 'replay', CASE WHEN n % 2 = 0 THEN 'URL' ELSE 'https://example.com/api/v2/orders' END,
		       now(), 1, 302, CASE WHEN n % 4 < 2 THEN 'URL' END, CASE WHEN n % 4 = 0 THEN '\xff00'::bytea || 'no 2k9xq4b at /1/2k9xq'::bytea END
		FROM generate_series(1, 5100) n;
		INSERT INTO attempts (id, account_id, event_id, endpoint_id, delivery_id, trigger, url, sent_at, duration_ms, failure_kind, error)
		VALUES ('att_0', '_operator', 'evt_1', 'ep_1', 'dlv_1', 'replay', 'URL', now(), 1, 'invalid_response', 'bad line "2k9xq4b"');`))
	if _, err := migrate.Run(t.Context(), db, migrate.Options{Log: quiet}); err != nil {
		t.Fatal(err)
	}

	name := masked[len("https://"):]
	wantRows(t, db, `SELECT url FROM endpoints UNION SELECT callback_url FROM deliveries UNION SELECT attempt_url(NULL, leased_revision_id, '') FROM owed_sends
		UNION SELECT url FROM switched_off_endpoints UNION SELECT location FROM attempts`, masked)
	wantRows(t, db, "SELECT url FROM attempts", "https://example.com/api/v2/orders", masked)
	wantRows(t, db, "SELECT count(*) FROM attempts WHERE location IS NULL UNION SELECT count(response_prefix) FROM attempts", "1275", "2551")
	wantRows(t, db, "SELECT error FROM attempts UNION SELECT encode(response_prefix, 'escape') FROM attempts", `\377\000no **** at /1/****`, `bad line "****"`)
	wantRows(t, db, "SELECT subject_name || ', ' || detail FROM audit_log", "a, See "+portal, "a, To "+name, name+", ", name+", Was: "+masked+" → "+masked)
	wantRows(t, db, "SELECT subject || ', ' || body FROM alert_mails", "Failing: "+name+", "+masked+"\n\n"+portal)
	wantRows(t, db, "SELECT convert_from(payload, 'UTF8') FROM events",
		`{"url":"`+strings.ReplaceAll(masked, "&", `\u0026`)+`","portal_url":"`+portal+`"}`, `{"url":"`+portal+`"}`)
	if _, err := db.Pool.Exec(t.Context(), "SET LOCAL waybill.redacting = on; UPDATE events SET payload = '1'"); err == nil {
		t.Error("an event can be changed now")
	}
}

func TestMigrationGivesEndpointsTheChannelSpellingsThatReachedThem(t *testing.T) {
	t.Parallel()
	db := migratedTo(t, 27)
	execAll(t, db, `
		INSERT INTO accounts (id, name) VALUES ('acme', ''), ('other', '');
		INSERT INTO endpoints (id, account_id, channels, status, url, url_sealed, secret_sealed, description, event_types, max_in_flight, created_at, updated_at)
		SELECT *, 'https://example.com/hook', '', '', '', '{}', 1, now(), now() FROM (VALUES
			('loose', 'acme', '{EU,Übersee}'::text[], 'active'), ('lower', 'acme', '{proj_aB3}', 'paused'), ('upper', 'acme', '{proj_Ab3,us}', 'active'),
			('all', 'acme', NULL, 'active'), ('gone', 'acme', '{Eu}', 'deleted'), ('elsewhere', 'other', '{eu}', 'active')) e;
		CREATE TEMP TABLE sent AS SELECT row_number() OVER () AS n, * FROM (VALUES
			('loose', '{eu,unrelated}'::text[], NULL), ('loose', '{Eu}', NULL), ('loose', '{eu}', NULL), ('loose', '{übersee}', NULL), ('loose', '{eU}', 'a person'),
			('upper', '{proj_aB3}', NULL), ('upper', '{PROJ_AB3,us}', NULL), ('lower', '{proj_Ab3}', NULL), ('all', '{eu}', NULL)) s (endpoint, channels, who);
		INSERT INTO events (id, account_id, sequence, type, payload, channels, created_at) SELECT n, 'acme', n, 'a', '1', channels, now() FROM sent;
		INSERT INTO deliveries (id, account_id, event_id, endpoint_id, event_type, policy_version_id, requested_by, created_at)
		SELECT n, 'acme', n, endpoint, 'a', 1, who, now() FROM sent`)
	if _, err := migrate.Run(t.Context(), db, migrate.Options{Log: quiet}); err != nil {
		t.Fatal(err)
	}
	wantRows(t, db, `SELECT concat_ws(' ', id, (SELECT string_agg(c, ',' ORDER BY c COLLATE "C") FROM unnest(channels) c)) FROM endpoints`,
		"all", "elsewhere eu", "gone Eu", "loose EU,Eu,eu,Übersee,übersee", "lower proj_aB3", "upper proj_Ab3,us")
	wantRows(t, db, "SELECT concat_ws(' ', account_id, subject_id, subject_name, substring(detail FROM 'also takes|no longer gets.*')) FROM audit_log",
		"acme loose example.com/hook also takes",
		"acme lower example.com/hook no longer gets these spellings, which are another endpoint's channels: proj_Ab3",
		"acme upper example.com/hook no longer gets these spellings, which are another endpoint's channels: proj_aB3")
}

func TestMigrationSealsALegacyKeyWithItsSignatureAndNeedsTheSecretKeyForIt(t *testing.T) {
	t.Parallel()
	db := migratedTo(t, 32)
	box, _ := seal.New("the-secret-key-of-a-test-installation")
	const extras = `{"headers":[{"name":"A","value":"b"}],"legacy":{"header":"X-Old"%s}}`
	execAll(t, db, fmt.Sprintf(`
		INSERT INTO endpoints (id, account_id, legacy_key, extras_sealed, url, url_sealed, secret_sealed, description, event_types, max_in_flight, status, created_at, updated_at)
		VALUES ('ep_1', '_operator', 'text', '\x%x', '', '', '', '', '{}', 1, 'active', now(), now())`, box.Seal("ep_1", fmt.Sprintf(extras, ""))))
	if _, err := migrate.Run(t.Context(), db, migrate.Options{Log: quiet}); err == nil || !strings.Contains(err.Error(), "WAYBILL_SECRET_KEY") {
		t.Fatalf("without the key: %v", err)
	}
	if _, err := migrate.Run(t.Context(), db, migrate.Options{Log: quiet, Box: box}); err != nil {
		t.Fatal(err)
	}
	row, err := db.GetEndpoint(t.Context(), store.GetEndpointParams{AccountID: "_operator", ID: "ep_1"})
	if got, _ := box.Open("ep_1", row.ExtrasSealed); err != nil || got != fmt.Sprintf(extras, `,"key":"text"`) {
		t.Errorf("it has %s: %v", got, err)
	}
}

func TestMigrationTakesTheTextOutOfLoggedSearches(t *testing.T) {
	t.Parallel()
	db := migratedTo(t, 27)
	execAll(t, db, `INSERT INTO audit_log (id, actor, actor_kind, reason, action, subject_id, subject_name, detail)
		SELECT name, '', 'staff', '', 'viewed', '', name, '' FROM unnest(ARRAY[
			'/search?q=Ann%20Lee', '/events?q=Ann+Lee&open=1', '/events?type=a&q=Ann&range=3d&%71=Lee', '/events?[erased]', '/deliveries?faq=1']) name`)
	_, err := migrate.Run(t.Context(), db, migrate.Options{Log: quiet})
	testenv.Must(t, err)
	wantRows(t, db, "SELECT subject_name FROM audit_log WHERE detail = 'A search, whose text is not kept'", "/events", "/events?open=1", "/events?type=a&range=3d", "/search")
	wantRows(t, db, "SELECT subject_name FROM audit_log WHERE action = 'viewed' AND detail = ''", "/deliveries?faq=1")
}
