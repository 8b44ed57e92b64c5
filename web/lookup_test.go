package web_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/support"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestFailedLookupOfAnIDIsNotShownAsNoMatch(t *testing.T) {
	s := site.NewScene(t)
	s.Exec("ALTER TABLE recoveries RENAME TO broken")
	s.Owner.Get("/a/acme/events").Want(200)
	s.Owner.Get("/a/acme/events?q=order-1").Want(500)
}

func TestFailedLookupOfAStaffSessionIsNotShownAsLoggedOut(t *testing.T) {
	s := site.NewScene(t)
	sam := s.Staff("Sam", "sam@example.com", auth.Support)
	s.Exec("ALTER TABLE staff RENAME TO broken")
	sam.Get("/").Want(500)
}

// withoutDestinations has Postgres fail the query that reads one destination.
type withoutDestinations struct{ store.DBTX }

func (db withoutDestinations) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	if strings.HasPrefix(sql, "-- name: GetDestination ") {
		return db.DBTX.QueryRow(ctx, "SELECT 1 / 0")
	}
	return db.DBTX.QueryRow(ctx, sql, args...)
}

func TestFailedLookupOfAnEndpointIsNotTakenForItsDeletion(t *testing.T) {
	s := site.NewScene(t)
	e := s.Endpoint(s.Scope, s.Receiver.URL)
	broken, db := s.Endpoints, *s.DB
	broken.DB, db.Queries = &db, store.New(withoutDestinations{s.DB.Pool})
	_, err := support.Gather(t.Context(), broken, auth.CommandLine(), s.Scope, e.ID)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.Message != "division by zero" {
		t.Errorf("got %v", err)
	}
}
