// Package site puts the web server on loopback in front of a rig, and gives a
// test the clients that call it. As with a rig, only the test's goroutine may
// call its helpers.
package site

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/delivery/outbox"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/web" //nolint:depguard // this fixture serves web, and only tests import it
)

// Site is one installation with its web server. It has no worker until the test starts one.
type Site struct {
	*rig.Rig
	URL string
	// Routes lists everything that the server answers.
	Routes []*echo.Route
	// API holds the operator's key.
	API *Client

	t       testing.TB
	config  web.Config
	handler http.Handler
}

// New starts a Site with the default settings, but for those that changes set.
func New(t testing.TB, changes ...func(*config.Settings)) *Site {
	t.Helper()
	server := httptest.NewUnstartedServer(nil)
	s := &Site{Rig: rig.New(t), URL: "http://" + server.Listener.Addr().String(), t: t}
	t.Cleanup(server.Close)

	settings, err := config.Load([]string{"WAYBILL_BASE_URL=" + s.URL, "WAYBILL_API_KEY=" + rig.APIKey})
	s.Must(err)
	settings.AllowNetworks = s.Endpoints.Network.Allow
	for _, change := range changes {
		change(&settings)
	}
	s.Endpoints.Network = settings.Network()
	s.config = web.Config{Settings: settings, DB: s.DB, Redis: s.Redis, Box: s.Box, Waker: s.Waker, Log: s.Log}
	s.config.Outbox, err = outbox.Open(settings.OutboxURL, s.DB)
	s.Must(err)
	t.Cleanup(s.config.Outbox.Close)
	handler, err := web.New(s.config)
	s.Must(err)
	s.handler, server.Config.Handler = handler, handler
	server.Start()
	s.Routes, s.API = handler.Routes(), s.Visitor().WithKey(rig.APIKey)
	return s
}

// Acme starts a Site with the account acme, and marks the test as parallel.
func Acme(t *testing.T) (*Site, auth.Scope) {
	t.Helper()
	t.Parallel()
	s := New(t)
	return s, s.Account("acme")
}

// Visitor returns a client with no key and no login.
func (s *Site) Visitor() *Client { return NewClient(s.t, s.URL) }

// Member is AddUser, and returns a client that has logged in as them.
func (s *Site) Member(in auth.Scope, email string, role auth.Role) *Client {
	s.t.Helper()
	s.AddUser(in, email, role)
	c := s.Visitor()
	c.Post("/login", url.Values{"email": {email}, "password": {rig.Password}}).Want(http.StatusSeeOther)
	return c
}

// StoresNothing fails the test if a row of any table changes while act runs,
// but for the tables that are excepted. No worker may be sending meanwhile.
func (s *Site) StoresNothing(what string, act func(), except ...string) {
	s.t.Helper()
	before := s.perTable(digest, except...)
	act()
	for table, after := range s.perTable(digest, except...) {
		if after != before[table] {
			s.t.Errorf("%s changed the table %s", what, table)
		}
	}
}

// RowsAdded says by how many rows each table grew or shrank while act ran, and leaves out those that did neither.
func (s *Site) RowsAdded(act func()) map[string]int {
	s.t.Helper()
	before, added := s.perTable("count(*)"), map[string]int{}
	act()
	for table, after := range s.perTable("count(*)") {
		if after != before[table] {
			added[table] = after - before[table]
		}
	}
	return added
}

// TablesHolding lists the tables that have a word in clear, as text or as bytes.
func (s *Site) TablesHolding(word string) (tables []string) {
	s.t.Helper()
	for table, rows := range s.perTable(fmt.Sprintf("count(*) FILTER (WHERE t::text ~ '%s|%x')", word, word)) {
		if rows > 0 {
			tables = append(tables, table)
		}
	}
	return tables
}

const digest = "hash_numeric_extended(sum(hashtextextended(t::text, 0)), 0)"

// perTable computes an aggregate over each table t, those of later migrations included.
// It leaves out a key's last use, which is written a moment after any request.
func (s *Site) perTable(aggregate string, except ...string) map[string]int {
	s.t.Helper()
	// One statement for all tables is planned once, however often a test asks.
	query := testenv.Value[string](s.t, s.DB.Pool, `
		SELECT string_agg(format('SELECT %L, coalesce(%s, 0)::bigint FROM %s t', tablename, $1::text,
			CASE tablename WHEN 'api_keys' THEN '(SELECT to_jsonb(k) - ''last_used_at'' FROM api_keys k)' ELSE quote_ident(tablename) END), ' UNION ALL ' ORDER BY tablename)
		FROM pg_tables WHERE schemaname = 'public' AND tablename <> ALL(coalesce($2::text[], '{}'))`, aggregate, except)
	rows, err := s.DB.Pool.Query(s.t.Context(), query)
	s.Must(err)
	values := map[string]int{}
	var table string
	var value int
	_, err = pgx.ForEachRow(rows, []any{&table, &value}, func() error {
		values[table] = value
		return nil
	})
	s.Must(err)
	return values
}
