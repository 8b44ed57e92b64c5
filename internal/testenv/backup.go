package testenv

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/waybill-project/waybill/internal/store"
)

// Backup dumps a database with pg_dump. restore puts the dump in the database's
// place with pg_restore, and has the pool connect afresh.
func Backup(t testing.TB, db *store.DB) (restore func()) {
	t.Helper()
	dump := filepath.Join(t.TempDir(), "waybill.dump")
	runClient(t, db, "pg_dump", "--format=custom", "--file="+dump)
	return func() {
		t.Helper()
		runClient(t, db, "pg_restore", "--clean", "--no-owner", "--single-transaction", dump)
		db.Pool.Reset()
	}
}

// Dump is pg_dump's text of a database.
func Dump(t testing.TB, db *store.DB, flags ...string) string {
	t.Helper()
	return runClient(t, db, "pg_dump", flags...)
}

func runClient(t testing.TB, db *store.DB, program string, args ...string) string {
	t.Helper()
	var folder string
	if err := db.Pool.QueryRow(t.Context(), "SELECT setting FROM pg_config WHERE name = 'BINDIR'").Scan(&folder); err != nil {
		t.Fatalf("finding Postgres's programs: %v", err)
	}
	args = append([]string{"--dbname=" + db.Pool.Config().ConnString()}, args...)
	output, err := exec.CommandContext(t.Context(), filepath.Join(folder, program), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("running %s: %v\n%s", program, err, output)
	}
	return string(output)
}
