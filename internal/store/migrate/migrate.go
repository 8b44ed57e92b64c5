// Package migrate runs the migrations, one process at a time.
package migrate

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/waybill-project/waybill/internal/base/seal"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/migrations"
)

// secondConnectionWait is how long a pooler may take to find the migrations a server connection.
const secondConnectionWait = 30 * time.Second

// Options say how to migrate.
type Options struct {
	Log *slog.Logger
	// Box is nil if there is no secret key. Few migrations need it.
	Box *seal.Box
	// Force skips the look for the processes of an earlier release.
	Force bool
}

// Run brings the schema up to date and returns how many migrations that
// took. An advisory lock keeps two processes from migrating at once.
func Run(ctx context.Context, db *store.DB, m Options) (int, error) {
	return run(ctx, db, m, migrations.FS)
}

func run(ctx context.Context, db *store.DB, m Options, files fs.FS) (int, error) {
	config, y := db.Pool.Config().ConnConfig, &yielder{db: db, application: "waybill migration " + rand.Text(), log: m.Log}
	config.RuntimeParams["application_name"] = y.application
	handle := openWithoutTimeouts(config, db.Pooled)
	defer handle.Close()
	provider, err := goose.NewProvider(goose.DialectPostgres, handle, files, goose.WithGoMigrations(inGo(files, m.Box)...))
	if err != nil {
		return 0, fmt.Errorf("reading the migrations: %w", err)
	}
	var applied int
	// goose creates its version table before it takes a lock of its own, so
	// the lock is held around the whole run.
	err = withMigrationLock(ctx, db, m.Log, func(ctx context.Context) error {
		connecting, cancel := context.WithTimeout(ctx, secondConnectionWait)
		defer cancel()
		if err := handle.PingContext(connecting); err != nil {
			return fmt.Errorf("the lock has one connection and the migrations got no second, so give a pooler two or more, or connect to Postgres directly: %w", err)
		}
		if !m.Force {
			if err := refuseOlderProcesses(ctx, db); err != nil {
				return err
			}
		}
		return y.repeat(ctx, func() error {
			results, err := provider.Up(ctx)
			if partial, ok := errors.AsType[*goose.PartialError](err); ok {
				results = partial.Applied
			}
			applied += len(results)
			return err
		})
	})
	return applied, withTimeoutCure(err, db.Pooled)
}

// inGo gives goose the functions of the Go files among the migrations.
func inGo(files fs.FS, box *seal.Box) (all []*goose.Migration) {
	names, _ := fs.Glob(files, "*.go") // the pattern is valid
	for _, name := range names {
		version, _ := goose.NumericComponent(name) // goose refuses a file without one
		all = append(all, goose.NewGoMigration(version, &goose.GoFunc{RunDB: func(ctx context.Context, handle *sql.DB) error {
			conn, err := handle.Conn(ctx)
			if err != nil {
				return err
			}
			defer conn.Close()
			return conn.Raw(func(driver any) error { return migrations.InGo[name](ctx, driver.(*stdlib.Conn).Conn(), box) })
		}}, nil))
	}
	return all
}

// Check returns an error, with the cure, if a migration is still to run.
// A newer schema passes: during a deploy, old processes outlive the migration.
func Check(ctx context.Context, db *store.DB) error {
	files, err := migrations.FS.ReadDir(".")
	if err != nil {
		return err
	}
	need, err := goose.NumericComponent(files[len(files)-1].Name())
	if err != nil {
		return err
	}
	have, err := schemaVersion(ctx, db)
	if err != nil {
		return err
	}
	if have < need {
		return fmt.Errorf("the database schema is at version %d and this build needs %d; run `waybill migrate`", have, need)
	}
	return nil
}

// schemaVersion is 0 for an empty database.
func schemaVersion(ctx context.Context, db *store.DB) (version int64, err error) {
	//nolint:forbidigo // sqlc does not know goose's table
	err = db.Pool.QueryRow(ctx, "SELECT coalesce(max(version_id), 0) FROM "+goose.DefaultTablename).Scan(&version)
	const undefinedTable = "42P01"
	if refusal, ok := errors.AsType[*pgconn.PgError](err); err != nil && (!ok || refusal.Code != undefinedTable) {
		return 0, fmt.Errorf("reading the schema's version: %w", err)
	}
	return version, nil
}
