package migrate_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/pressly/goose/v3/lock"

	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/store/migrate"
	"github.com/waybill-project/waybill/internal/testenv"
)

const advisoryLocks = "pg_locks WHERE locktype = 'advisory' AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"

// The first migration waits for the table "gate", which a test may lock.
var indexBuild = fstest.MapFS{
	"1_gate.sql":  {Data: []byte("-- +goose Up\nLOCK gate;\nCREATE TABLE things AS SELECT generate_series(1, 1000) AS n;")},
	"2_index.sql": {Data: []byte("-- +goose NO TRANSACTION\n-- +goose Up\nCREATE INDEX CONCURRENTLY things_n ON things (n);")},
}

// lockScene is a database whose migrations stop at a gate until it is opened.
type lockScene struct {
	t     *testing.T
	url   string
	admin *store.DB
	gate  pgx.Tx
	// serverConnections is the size of the pooler, or 0 without one.
	serverConnections int
}

func newLockScene(t *testing.T) *lockScene {
	t.Helper()
	s := &lockScene{t: t, url: testenv.EmptyDatabaseURL(t)}
	s.admin = testenv.Open(t, s.url, 2)
	s.exec("CREATE TABLE gate ()")
	var err error
	s.gate, err = s.admin.Pool.BeginTx(t.Context(), pgx.TxOptions{BeginQuery: "BEGIN; LOCK gate"})
	testenv.Must(s.t, err)
	t.Cleanup(func() { _ = s.gate.Rollback(context.Background()) })
	return s
}

func (s *lockScene) exec(sql string) {
	s.t.Helper()
	testenv.Exec(s.t, s.admin.Pool, sql)
}

func (s *lockScene) count(from string) int {
	s.t.Helper()
	return testenv.Value[int](s.t, s.admin.Pool, "SELECT count(*) FROM "+from)
}

func (s *lockScene) awaitAtGate() {
	s.t.Helper()
	testenv.Eventually(s.t, "a migration to reach the gate", func() bool {
		return s.count("pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'") == 1
	})
}

// migration is a Migrate that is running. It is also its log.
type migration struct {
	t       *testing.T
	lines   chan string
	done    chan struct{}
	applied int
	err     error
}

func (s *lockScene) migrate(db *store.DB) *migration {
	m := &migration{t: s.t, lines: make(chan string, 100), done: make(chan struct{})}
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	go func() {
		defer close(m.done)
		defer cancel()
		// Force, because these migrations' numbers stay below StopBefore, so each run would take the others for an old release.
		m.applied, m.err = migrate.RunFrom(ctx, db, migrate.Options{Force: true, Log: slog.New(slog.NewTextHandler(m, nil))}, indexBuild)
	}()
	return m
}

func (m *migration) Write(line []byte) (int, error) {
	m.lines <- string(line)
	return len(line), nil
}

func (m *migration) wantLogged(parts ...string) {
	m.t.Helper()
	select {
	case <-m.done:
		m.t.Fatalf("it applied %d migrations without a word: %v", m.applied, m.err)
	case line := <-m.lines:
		testenv.WantIn(m.t, "the line", line, parts...)
	}
}

func (m *migration) wantApplied(n int) {
	m.t.Helper()
	if <-m.done; m.applied != n || m.err != nil {
		m.t.Errorf("applied %d migrations, want %d: %v", m.applied, n, m.err)
	}
}

func (m *migration) wantError(words string) {
	m.t.Helper()
	if <-m.done; m.err == nil || !strings.Contains(m.err.Error(), words) {
		m.t.Errorf("got %v, want %q", m.err, words)
	}
}

// directlyAndPooled runs a test with each way to reach the database.
func directlyAndPooled(t *testing.T, test func(t *testing.T, s *lockScene, url string)) {
	t.Parallel()
	for name, serverConnections := range map[string]int{"directly": 0, "through a pool of 2": 2, "through a pool of 20": 20} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newLockScene(t)
			s.serverConnections = serverConnections
			url := s.url
			if serverConnections > 0 {
				url = testenv.PgBouncerURL(t, url, serverConnections, "idle_transaction_timeout = 3")
			}
			test(t, s, url)
		})
	}
}

func TestAnIndexIsBuiltConcurrentlyWhileAnotherMigrateWaits(t *testing.T) {
	directlyAndPooled(t, func(t *testing.T, s *lockScene, url string) {
		s.exec(`DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET default_transaction_isolation = serializable', current_database()); END $$`)
		one, other := testenv.Open(t, url, 2), testenv.Open(t, url, 2)
		first := s.migrate(one)
		s.awaitAtGate()
		second := s.migrate(other)
		if s.serverConnections != 2 { // there it waits in the pooler, for the first has both
			second.wantLogged(`application="waybill migrate, pid `, "address=127.0.0.1", `since="20`)
		}
		testenv.Must(s.t, s.gate.Rollback(t.Context()))
		first.wantApplied(2)
		second.wantApplied(0)
		if s.count("pg_index WHERE indexrelid = 'things_n'::regclass AND indisvalid") != 1 || s.count(advisoryLocks) != 0 {
			t.Error("want a valid index, and no lock left")
		}
	})
}

func TestTheLockOutlastsIdleTimeoutsAndExcludesARelease(t *testing.T) {
	directlyAndPooled(t, func(t *testing.T, s *lockScene, url string) {
		s.exec(`DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET idle_in_transaction_session_timeout = 200', current_database()); END $$`)
		m := s.migrate(testenv.Open(t, url, 2))
		s.awaitAtGate()
		testenv.Eventually(t, "the lock to be older than the timeouts", func() bool {
			return s.count("pg_stat_activity WHERE xact_start < now() - interval '4 seconds' AND pid IN (SELECT pid FROM "+advisoryLocks+")") == 1
		})
		if s.count(fmt.Sprintf("pg_try_advisory_lock(%d) AS taken WHERE taken", lock.DefaultLockID)) != 0 {
			t.Error("a release could take the lock too")
		}
		testenv.Must(s.t, s.gate.Rollback(t.Context()))
		m.wantApplied(2)
	})
}

func TestAMigrateThatLosesItsLockStops(t *testing.T) {
	directlyAndPooled(t, func(t *testing.T, s *lockScene, url string) {
		m := s.migrate(testenv.Open(t, url, 2))
		s.awaitAtGate()
		s.exec("SELECT pg_terminate_backend(pid) FROM " + advisoryLocks)
		m.wantError("the migration lock was lost")
		testenv.Must(s.t, s.gate.Rollback(t.Context()))
		s.migrate(testenv.Open(t, url, 2)).wantApplied(2)
	})
}

func TestMigrateWaitsForTheLockAndSaysWhoHasIt(t *testing.T) {
	directlyAndPooled(t, func(t *testing.T, s *lockScene, url string) {
		testenv.Must(s.t, s.gate.Rollback(t.Context()))
		// Behind the pooler, the lock stays on the one server connection, which migrate gets next.
		release := testenv.Session(t, url)
		pid := testenv.Value[int](t, release, "SELECT pg_backend_pid() FROM pg_advisory_lock($1)", pgx.QueryExecModeExec, lock.DefaultLockID)

		m := s.migrate(testenv.Open(t, url, 2))
		m.wantLogged(fmt.Sprint("pid=", pid), "address=127.0.0.1", `since="20`)
		if s.count("pg_tables WHERE tablename = 'things'") != 0 {
			t.Error("it migrated without the lock")
		}
		s.exec(fmt.Sprintf("SELECT pg_terminate_backend(%d)", pid))
		m.wantApplied(2)
	})
}

func TestMigrateThroughAPoolOfOneSaysThatItNeedsTwo(t *testing.T) {
	t.Parallel()
	s := newLockScene(t)
	s.migrate(testenv.Open(t, testenv.PgBouncerURL(t, s.url, 1, "query_wait_timeout = 2"), 2)).wantError("give a pooler two or more")
	if s.count(advisoryLocks) != 0 {
		t.Error("the lock was left behind")
	}
}

func TestMigrationThatWaitsForALongReaderGivesWayAndTriesAgain(t *testing.T) {
	t.Parallel()
	s := newLockScene(t)
	testenv.Must(s.t, s.gate.Rollback(t.Context()))
	backup := testenv.Session(t, s.url, "BEGIN", "SELECT FROM gate")
	migrated := make(chan error, 1)
	go func() {
		_, err := migrate.RunFrom(t.Context(), testenv.Open(t, s.url, 2), migrate.Options{Log: slog.New(slog.DiscardHandler)}, indexBuild)
		migrated <- err
	}()
	testenv.Eventually(t, "the migration to wait for the table", func() (waits bool) {
		testenv.Must(s.t, s.admin.Pool.QueryRow(t.Context(), "SELECT EXISTS (SELECT FROM pg_locks WHERE relation = 'gate'::regclass AND NOT granted)").Scan(&waits))
		return waits
	})
	testenv.Session(t, s.url, "SET statement_timeout = '30s'", "INSERT INTO gate DEFAULT VALUES")
	testenv.Exec(t, backup, "COMMIT")
	testenv.Must(s.t, <-migrated)
	s.exec("SELECT FROM things")
}

// A concurrent index build waits for the whole of each transaction in which it sees a snapshot, however brief.
func TestTransactionThatHoldsTheLockRunsNoQuery(t *testing.T) {
	t.Parallel()
	s := newLockScene(t)
	migrated := make(chan error, 1)
	go func() {
		_, err := migrate.RunFrom(t.Context(), testenv.Open(t, s.url, 2), migrate.Options{Log: slog.New(slog.DiscardHandler)}, indexBuild)
		migrated <- err
	}()
	var latest string
	testenv.Eventually(t, "the lock's connection to be kept alive", func() bool {
		return s.admin.Pool.QueryRow(t.Context(), `SELECT query FROM pg_stat_activity
			WHERE pid IN (SELECT pid FROM `+advisoryLocks+`) AND query_start > xact_start + interval '600 ms'`).Scan(&latest) == nil
	})
	if latest != "-- ping" {
		t.Errorf("it ran %q", latest)
	}
	testenv.Must(s.t, s.gate.Rollback(t.Context()))
	testenv.Must(s.t, <-migrated)
}
