package migrate_test

import (
	"fmt"
	"testing"
	"testing/fstest"

	"github.com/waybill-project/waybill/internal/store/migrate"
	"github.com/waybill-project/waybill/internal/testenv"
)

func TestMigrationsOutlastTheTimeoutsOfTheirDatabase(t *testing.T) {
	t.Parallel()
	// Each records the limits that it runs under, so none has to be slow.
	const record = " AS SELECT current_setting('statement_timeout') || ' ' || current_setting('lock_timeout') AS limits;"
	files := fstest.MapFS{
		"1_inside.sql":  {Data: []byte("-- +goose Up\nCREATE TABLE inside" + record)},
		"2_outside.sql": {Data: []byte("-- +goose NO TRANSACTION\n-- +goose Up\nCREATE TABLE outside" + record)},
	}
	for pooled, outside := range map[bool]string{false: "0 0", true: "1min 2min"} {
		url := testenv.EmptyDatabaseURL(t)
		testenv.Session(t, url, `DO $$ BEGIN EXECUTE format(
			'ALTER DATABASE %I SET statement_timeout = 60000; ALTER DATABASE %1$I SET lock_timeout = 120000', current_database()); END $$`)
		if pooled {
			url = testenv.PgBouncerURL(t, url, 2)
		}
		db := testenv.Open(t, url, 2)
		options := migrate.Options{Log: quiet, Force: true}
		_, err := migrate.RunFrom(t.Context(), db, options, files)
		testenv.Must(t, err)
		wantRows(t, db, "SELECT limits FROM inside", "0 0")
		wantRows(t, db, "SELECT limits FROM outside", outside)
		wantRows(t, db, "SELECT current_setting('statement_timeout')", "1min")
		if pooled {
			files := fstest.MapFS{"3_late.sql": {Data: []byte("-- +goose NO TRANSACTION\n-- +goose Up\nDO 'BEGIN RAISE lock_not_available; END';")}}
			_, err := migrate.RunFrom(t.Context(), db, options, files)
			testenv.WantIn(t, "the error", fmt.Sprint(err), "goes to Postgres directly")
		}
	}
}
