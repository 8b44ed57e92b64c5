package doctor

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/testenv"
)

const (
	takeSnapshot = "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM pg_class"
	manyCommits  = "DO $$ BEGIN FOR i IN 1..10000 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$"
)

var (
	noWaitWhenBusy = patience{idle: time.Hour, transactions: defaultPatience.transactions}
	noWait         = patience{transactions: defaultPatience.transactions}
)

// wantBlocker wants no error if there are no words.
func wantBlocker(t *testing.T, db *store.DB, p patience, words ...string) {
	t.Helper()
	err := checkVacuum(t.Context(), db, p)
	if (err != nil) != (len(words) > 0) {
		t.Fatalf("got %v, want %q", err, words)
	}
	testenv.WantIn(t, "the error", fmt.Sprint(err), words...)
}

func TestAnOldTransactionIsNamedWithItsCure(t *testing.T) {
	t.Parallel()
	server := testenv.NewServer(t, "fsync=off", "max_prepared_transactions=1")
	db, asApp := testenv.Open(t, server.URL, 2), testenv.Open(t, server.NewRole("app"), 2)
	run := func(statements ...string) (pid uint32) {
		return testenv.Session(t, server.URL, statements...).PgConn().PID()
	}
	end := func(pid uint32) { run(fmt.Sprintf("SELECT pg_terminate_backend(%d, 30000)", pid)) }
	cure := func(pid uint32) string { return fmt.Sprintf("pg_terminate_backend(%d)", pid) }
	run("CREATE DATABASE other")
	elsewhere := strings.Replace(server.URL, "/postgres?", "/other?", 1)

	// Neither of these keeps a row of this database.
	run("BEGIN")
	testenv.Session(t, elsewhere, takeSnapshot)
	run(manyCommits)
	wantBlocker(t, db, noWait)

	reader := run("SET application_name = 'report'", takeSnapshot)
	run("SELECT pg_current_xact_id()")
	wantBlocker(t, db, noWaitWhenBusy)
	wantBlocker(t, db, noWait, "'report'", cure(reader))
	run(manyCommits)
	wantBlocker(t, db, patience{time.Hour, time.Hour, 1})
	wantBlocker(t, db, noWaitWhenBusy, cure(reader))
	wantBlocker(t, asApp, defaultPatience, cure(reader)) // this role cannot see when it began
	end(reader)

	writer := testenv.Session(t, elsewhere, "BEGIN; CREATE TABLE t ()").PgConn().PID()
	run(manyCommits)
	bystander := run(takeSnapshot)
	wantBlocker(t, asApp, defaultPatience, cure(writer))
	end(writer)
	end(bystander)

	run("BEGIN; CREATE TABLE t (); PREPARE TRANSACTION 'forgotten'", manyCommits)
	wantBlocker(t, asApp, noWaitWhenBusy, "in the database postgres", "ROLLBACK PREPARED 'forgotten'")
	run("ROLLBACK PREPARED 'forgotten'")
	wantBlocker(t, db, noWaitWhenBusy)
}

func TestAStandbyOrItsSlotThatKeepsDeadRowsIsNamedWithItsCure(t *testing.T) {
	t.Parallel()
	primary := testenv.NewServer(t, "fsync=off")
	appURL := primary.NewRole("app")
	standby := primary.NewStandby("fsync=off", "hot_standby_feedback=on", "wal_receiver_status_interval=1", "wal_retrieve_retry_interval=100")
	db, admin := testenv.Open(t, appURL, 2), testenv.Session(t, primary.URL)
	await := func(rows string) {
		t.Helper()
		testenv.Eventually(t, rows, func() (found bool) {
			return admin.QueryRow(t.Context(), "SELECT EXISTS (SELECT FROM "+rows+")").Scan(&found) == nil && found
		})
	}
	testenv.Session(t, standby.URL, takeSnapshot)
	await("pg_stat_replication WHERE backend_xmin IS NOT NULL")
	wantBlocker(t, db, defaultPatience)
	testenv.Session(t, primary.URL, manyCommits)
	wantBlocker(t, db, defaultPatience, "a standby", "hot_standby_feedback")

	testenv.Session(t, primary.URL, "SELECT pg_create_physical_replication_slot('reports')")
	testenv.Session(t, standby.URL, "ALTER SYSTEM SET primary_slot_name = reports", "SELECT pg_reload_conf()")
	await("pg_replication_slots WHERE xmin IS NOT NULL")
	standby.Stop()
	await("pg_replication_slots WHERE NOT active")
	wantBlocker(t, db, defaultPatience, "pg_drop_replication_slot('reports')")
	testenv.Session(t, primary.URL, "SELECT pg_drop_replication_slot('reports')")
	wantBlocker(t, db, defaultPatience)
}
