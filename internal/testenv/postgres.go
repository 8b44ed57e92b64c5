package testenv

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/waybill-project/waybill/internal/cli/localdb"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/store/migrate"
)

const (
	emptyTemplate    = "template0"
	migratedTemplate = "migrated"
	poolSize         = 10
)

// shared is the Postgres of the package under test.
var shared postgres

var (
	startShared   = sync.OnceValue(shared.start)
	migrateShared = sync.OnceValue(shared.migrate)
)

// DB returns a pool on a database that is migrated and this test's own.
func DB(t testing.TB) *store.DB {
	t.Helper()
	return Open(t, DatabaseURL(t), poolSize)
}

// Open returns a pool on a database, and closes it when the test ends.
func Open(t testing.TB, databaseURL string, maxConns int) *store.DB {
	t.Helper()
	db, err := store.Open(t.Context(), databaseURL, maxConns)
	Must(t, err)
	t.Cleanup(db.Close)
	return db
}

// DatabaseURL returns a database that is migrated and this test's own.
func DatabaseURL(t testing.TB) string {
	t.Helper()
	Must(t, startShared())
	if err := migrateShared(); err != nil {
		t.Fatalf("migrating the template database: %v", err)
	}
	return shared.clone(t, migratedTemplate)
}

// EmptyDatabaseURL returns a database that has no schema and is this test's own.
func EmptyDatabaseURL(t testing.TB) string {
	t.Helper()
	return EncodedDatabaseURL(t, "UTF8")
}

// EncodedDatabaseURL is EmptyDatabaseURL in another encoding, such as LATIN1.
func EncodedDatabaseURL(t testing.TB, encoding string) string {
	t.Helper()
	Must(t, startShared())
	return shared.clone(t, emptyTemplate+" LOCALE 'C' ENCODING '"+encoding+"'")
}

type postgres struct {
	managed bool // Main will call stop
	folder  string
	dir     *localdb.Dir
	service *localdb.Service
	url     *url.URL
	admin   *pgxpool.Pool
	clones  atomic.Int64
}

func (p *postgres) start() (err error) {
	if !p.managed {
		return errors.New("a package that uses a database needs: func TestMain(m *testing.M) { testenv.Main(m) }")
	}
	if p.folder, err = makeDataFolder(); err != nil {
		return fmt.Errorf("making a folder for Postgres: %w", err)
	}
	if p.dir, err = localdb.OpenDir(p.folder); err != nil {
		return err
	}
	settings := []string{"max_connections=500"}
	if !benchmarking() {
		settings = append(settings, "fsync=off", "full_page_writes=off")
	}
	p.service, err = p.dir.StartScratchPostgres(context.Background(), settings...)
	if errors.Is(err, localdb.ErrNoPostgres) {
		return fmt.Errorf("%w; %s", err, installHint)
	}
	if err != nil {
		return err
	}
	if err := cheapenLogin(context.Background(), p.service.URL); err != nil {
		return fmt.Errorf("storing a cheaper password: %w", err)
	}
	if p.url, err = url.Parse(p.service.URL); err != nil {
		return err
	}
	p.admin, err = pgxpool.New(context.Background(), p.service.URL)
	return err
}

func (p *postgres) migrate() error {
	ctx := context.Background()
	if _, err := p.admin.Exec(ctx, "CREATE DATABASE "+migratedTemplate); err != nil {
		return fmt.Errorf("creating it: %w", err)
	}
	db, err := store.Open(ctx, p.urlOf(migratedTemplate), 1)
	if err != nil {
		return fmt.Errorf("connecting to it: %w", err)
	}
	defer db.Close()
	_, err = migrate.Run(ctx, db, migrate.Options{Log: slog.Default()})
	return err
}

func (p *postgres) clone(t testing.TB, template string) string {
	t.Helper()
	name := fmt.Sprintf("test_%d", p.clones.Add(1))
	if _, err := p.admin.Exec(t.Context(), "CREATE DATABASE "+name+" TEMPLATE "+template); err != nil {
		t.Fatalf("creating a database: %v", err)
	}
	t.Cleanup(func() {
		// FORCE, because a process that the test killed leaves connections behind.
		if _, err := p.admin.Exec(context.Background(), "DROP DATABASE IF EXISTS "+name+" WITH (FORCE)"); err != nil {
			t.Errorf("dropping the test's database: %v", err)
		}
	})
	return p.urlOf(name)
}

func (p *postgres) urlOf(database string) string {
	location := *p.url
	location.Path = "/" + database
	return location.String()
}

// stop also cleans up after a start that failed partway.
func (p *postgres) stop() error {
	var errs []error
	if p.admin != nil {
		p.admin.Close()
	}
	if p.service != nil {
		errs = append(errs, p.service.Stop())
	}
	if p.dir != nil {
		errs = append(errs, p.dir.Close())
	}
	return errors.Join(append(errs, os.RemoveAll(p.folder))...)
}
