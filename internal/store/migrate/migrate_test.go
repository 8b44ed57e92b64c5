package migrate_test

import (
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/store/migrate"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/migrations"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var quiet = slog.New(slog.DiscardHandler)

func migrationCount(t *testing.T) int {
	t.Helper()
	files, err := migrations.FS.ReadDir(".")
	testenv.Must(t, err)
	return len(files)
}

func TestSecondMigrateDoesNothing(t *testing.T) {
	t.Parallel()
	db := testenv.Open(t, testenv.EmptyDatabaseURL(t), 2)
	for _, want := range []int{migrationCount(t), 0} {
		if applied, err := migrate.Run(t.Context(), db, migrate.Options{Log: quiet}); applied != want || err != nil {
			t.Fatalf("applied %d migrations, want %d: %v", applied, want, err)
		}
	}
}

func TestProcessesThatMigrateAtOnceApplyEachMigrationOnce(t *testing.T) {
	t.Parallel()
	url := testenv.EmptyDatabaseURL(t)
	var total atomic.Int64
	var all errgroup.Group
	for _, db := range []*store.DB{testenv.Open(t, url, 2), testenv.Open(t, url, 2), testenv.Open(t, url, 2), testenv.Open(t, url, 2)} {
		all.Go(func() error {
			applied, err := migrate.Run(t.Context(), db, migrate.Options{Log: quiet})
			if total.Add(int64(applied)); err != nil {
				return err
			}
			return migrate.Check(t.Context(), db)
		})
	}
	if err := all.Wait(); err != nil || int(total.Load()) != migrationCount(t) {
		t.Errorf("applied %d migrations, want %d: %v", total.Load(), migrationCount(t), err)
	}
}

func TestSchemaCheckRefusesAnOlderSchemaAndPassesANewerOne(t *testing.T) {
	t.Parallel()
	empty, older, newer := testenv.Open(t, testenv.EmptyDatabaseURL(t), 2), testenv.DB(t), testenv.DB(t)
	for db, sql := range map[*store.DB]string{
		older: "DELETE FROM goose_db_version WHERE version_id > 1",
		newer: "INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, true)",
	} {
		testenv.Exec(t, db.Pool, sql)
	}
	for _, db := range []*store.DB{empty, older} {
		if err := migrate.Check(t.Context(), db); err == nil || !strings.Contains(err.Error(), "waybill migrate") {
			t.Errorf("got %v, want the cure", err)
		}
	}
	if err := migrate.Check(t.Context(), newer); err != nil {
		t.Error(err)
	}
}
