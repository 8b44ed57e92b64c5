package testenv

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/cli/localdb"
)

// Server is a Postgres for one test alone, which may do to it what would disturb other tests.
type Server struct {
	// URL is a superuser's, to a database that has no schema.
	URL string

	t       testing.TB
	folder  string
	service *localdb.Service
}

// NewServer starts a Postgres with settings of the form name=value.
func NewServer(t testing.TB, settings ...string) *Server {
	t.Helper()
	return startServer(t, dataFolder(t), settings...)
}

func dataFolder(t testing.TB) string {
	t.Helper()
	folder, err := makeDataFolder()
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	return folder
}

func startServer(t testing.TB, folder string, settings ...string) *Server {
	t.Helper()
	dir := Dir(t, folder)
	service, err := dir.StartScratchPostgres(t.Context(), settings...)
	Must(t, err)
	stopAtEnd(t, service)
	return &Server{URL: service.URL, t: t, folder: folder, service: service}
}

// NewStandby starts a standby that streams from the server, and restarts the server to copy it.
func (s *Server) NewStandby(settings ...string) *Server {
	s.t.Helper()
	folder := dataFolder(s.t)
	data := filepath.Join(folder, "postgres", "data")
	Must(s.t, s.service.Stop())
	Must(s.t, os.CopyFS(filepath.Dir(data), os.DirFS(filepath.Join(s.folder, "postgres"))))
	Must(s.t, s.service.StartAgain(s.t.Context()))
	Must(s.t, os.Chmod(data, 0o700))
	Must(s.t, os.WriteFile(filepath.Join(data, "standby.signal"), nil, 0o600))
	return startServer(s.t, folder, append(settings, "primary_conninfo="+s.URL)...)
}

// Stop shuts the server down.
func (s *Server) Stop() {
	s.t.Helper()
	Must(s.t, s.service.Stop())
}

// StartAgain starts a server that was stopped, under the same URL.
func (s *Server) StartAgain() {
	s.t.Helper()
	Must(s.t, s.service.StartAgain(s.t.Context()))
}

// Session opens a connection that lasts until the test ends, and runs statements on it.
func Session(t testing.TB, databaseURL string, statements ...string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), databaseURL)
	Must(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	for _, statement := range statements {
		Exec(t, conn, statement)
	}
	return conn
}

// NewRole adds a role that is no superuser and may use every table, and returns its URL.
func (s *Server) NewRole(name string) string {
	s.t.Helper()
	location := URL(s.t, s.URL)
	password, _ := location.User.Password()
	location.User = url.UserPassword(name, password)
	admin := Session(s.t, s.URL, fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s' IN ROLE pg_read_all_data, pg_write_all_data", name, password))
	Must(s.t, admin.Close(s.t.Context()))
	return location.String()
}

// FillDisk makes writes of large values to the tables fail for lack of space, until
// free is called. The tables must hold none yet. The files for such values become links
// to /dev/full, so the error is the system's own. macOS has no such device, and there a
// trigger raises the same error.
func (s *Server) FillDisk(tables ...string) (free func()) {
	s.t.Helper()
	if _, err := os.Stat("/dev/full"); err != nil {
		admin := Session(s.t, s.URL, "CREATE FUNCTION no_space() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'")
		for _, table := range tables {
			Exec(s.t, admin, "CREATE TRIGGER no_space BEFORE INSERT OR UPDATE ON "+table+" EXECUTE FUNCTION no_space()")
		}
		return func() { Session(s.t, s.URL, "DROP FUNCTION no_space CASCADE") }
	}
	var files []string
	Must(s.t, Session(s.t, s.URL).QueryRow(s.t.Context(),
		"SELECT array_agg(pg_relation_filepath(reltoastrelid)) FROM pg_class WHERE relname = ANY($1)", tables).Scan(&files))
	// Postgres keeps files open, so it is restarted around each change.
	changeEach := func(change func(path string)) {
		Must(s.t, s.service.Stop())
		for _, file := range files {
			change(filepath.Join(s.folder, "postgres", "data", file))
		}
		Must(s.t, s.service.StartAgain(s.t.Context()))
	}
	changeEach(func(path string) {
		Must(s.t, os.Rename(path, path+".kept"))
		Must(s.t, os.Symlink("/dev/full", path))
	})
	return func() { changeEach(func(path string) { Must(s.t, os.Rename(path+".kept", path)) }) }
}
