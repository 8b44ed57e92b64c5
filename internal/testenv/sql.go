package testenv

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// Conn is a connection or a pool.
type Conn interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// Exec runs SQL, and ends the test if that fails.
func Exec(t testing.TB, conn Conn, sql string, args ...any) {
	t.Helper()
	_, err := conn.Exec(t.Context(), sql, args...)
	Must(t, err)
}

// Value returns what a query of one row and one column selects.
func Value[T any](t testing.TB, conn Conn, sql string, args ...any) (value T) {
	t.Helper()
	Must(t, conn.QueryRow(t.Context(), sql, args...).Scan(&value))
	return value
}
