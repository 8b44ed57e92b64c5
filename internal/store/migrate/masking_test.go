package migrate_test

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/store/migrate"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/migrations"
)

func TestMigrationMasksChatTokensInStoredRows(t *testing.T) {
	t.Parallel()
	db := migratedTo(t, 6)
	check := func(_ any, err error) {
		t.Helper()
		testenv.Must(t, err)
	}
	const rows = `
		INSERT INTO endpoints (id, account_id, url, url_sealed, secret_sealed, description, event_types, max_in_flight, status, created_at, updated_at)
		VALUES ('ep_#', '_operator', 'URL', '', '', '', '{}', 1, 'active', now(), now());
		INSERT INTO events (id, account_id, sequence, type, payload, created_at) VALUES ('evt_#', '_operator', #, 'a', '{}', now());
		INSERT INTO deliveries (id, account_id, event_id, endpoint_id, event_type, policy_version_id, callback_url, callback_sealed, created_at)
		VALUES ('dlv_#', '_operator', 'evt_#', 'ep_#', 'a', 1, 'URL', '', now());
		INSERT INTO audit_log (id, actor, actor_kind, reason, action, subject_id, subject_name, detail) VALUES ('log_#', '', 'key', '', '', '', 'URL', 'URL → URL');`
	const history = `
		INSERT INTO attempts (id, account_id, event_id, endpoint_id, delivery_id, trigger, url, sent_at, duration_ms, status, location, response_prefix)
		SELECT 'att_' || n, '_operator', 'evt_1', 'ep_1', 'dlv_1', 'replay', CASE WHEN n % 1000 = 0 THEN 'URL' ELSE 'https://example.com/hook' END, now(), 1, 302,
		       CASE WHEN n % 1000 < 2 THEN 'URL' END, CASE WHEN n % 1000 = 0 THEN '\xff005c'::bytea || 'no hunter2'::bytea END
		FROM generate_series(1, 11000) n;
		INSERT INTO events (id, account_id, sequence, type, payload, created_at) VALUES ('evt_alert', '_operator', 9, 'a', '{"url":"URL"}', now());
		INSERT INTO outbox (account_id, recipient, subject, body) VALUES ('_operator', '', 'URL', 'URL');`
	write := func(sql, n string) {
		check(db.Pool.Exec(t.Context(), strings.NewReplacer("URL", "https://chat.example.com/services/T01/B02/hunter2", "#", n).Replace(sql)))
	}
	write(rows+history, "1")
	check(migrate.Run(t.Context(), db, migrate.Options{Log: quiet}))

	for table, want := range map[string]int{"endpoints": 1, "deliveries": 1, "audit_log": 1, "attempts": 22, "events": 1, "alert_mails": 1} {
		var inClear, masked int
		// A row's text has its bytes in hex.
		check(nil, db.Pool.QueryRow(t.Context(), `SELECT count(*) FILTER (WHERE t::text ~ 'hunter2|68756e74657232'),
			count(*) FILTER (WHERE t::text ~ 'B02/\*{4}|2f2a2a2a2a') FROM `+table+` t`).Scan(&inClear, &masked))
		if inClear != 0 || masked != want {
			t.Errorf("%s has %d rows in clear and %d masked, want %d masked", table, inClear, masked, want)
		}
	}
	if tag, err := db.Pool.Exec(t.Context(), `SELECT FROM attempts WHERE response_prefix = '\xff005c'::bytea || 'no ****'::bytea`); tag.RowsAffected() != 11 {
		t.Errorf("%d replies kept their other bytes: %v", tag.RowsAffected(), err)
	}
	if _, err := db.Pool.Exec(t.Context(), "UPDATE attempts SET url = ''"); err == nil {
		t.Error("attempts can be changed now")
	}
}

// migratedTo returns a database with the first n migrations.
func migratedTo(t *testing.T, n int) *store.DB {
	t.Helper()
	db, first := testenv.Open(t, testenv.EmptyDatabaseURL(t), 2), fstest.MapFS{}
	files, _ := migrations.FS.ReadDir(".")
	for _, file := range files[:n] {
		text, _ := migrations.FS.ReadFile(file.Name())
		first[file.Name()] = &fstest.MapFile{Data: text}
	}
	if _, err := migrate.RunFrom(t.Context(), db, migrate.Options{Log: quiet}, first); err != nil {
		t.Fatal(err)
	}
	return db
}
