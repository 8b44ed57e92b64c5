package migrate

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// The SQLSTATEs of a statement that was cancelled or ran out of time, and of a lock_timeout.
const queryCanceled, lockNotAvailable = "57014", "55P03"

// openWithoutTimeouts connects for the migrations. Timeouts that suit the service would end a long
// migration at the same point each time. Behind a pooler, a session's settings would stay on a server
// connection that others get next, so there they are lifted for each transaction.
func openWithoutTimeouts(config *pgx.ConnConfig, pooled bool) *sql.DB {
	if pooled {
		config.Tracer = afterBegin{}
		return stdlib.OpenDB(*config)
	}
	return stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error { return liftTimeouts(ctx, conn, false) }))
}

// liftTimeouts goes through pg_settings, because older servers lack some of these.
func liftTimeouts(ctx context.Context, conn *pgx.Conn, local bool) error {
	//nolint:forbidigo // a statement of sqlc's would make this look like a process of an earlier release
	_, err := conn.Exec(ctx, `SELECT set_config(name, '0', $1) FROM pg_settings
		WHERE name IN ('statement_timeout', 'lock_timeout', 'idle_in_transaction_session_timeout', 'transaction_timeout')`, local)
	return err
}

// afterBegin lifts the timeouts in every transaction, whether goose or a migration in Go begins it.
type afterBegin struct{}

func (afterBegin) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	return ctx
}

func (afterBegin) TraceQueryEnd(ctx context.Context, conn *pgx.Conn, ended pgx.TraceQueryEndData) {
	if ended.CommandTag.String() == "BEGIN" {
		_ = liftTimeouts(ctx, conn, true) // if it fails, so does the transaction's next statement
	}
}

func withTimeoutCure(err error, pooled bool) error {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && pooled && (refusal.Code == queryCanceled || refusal.Code == lockNotAvailable) {
		return fmt.Errorf("%w; behind a pooler, the role's timeouts hold for a statement outside a transaction, so run this with a DATABASE_URL that goes to Postgres directly", err)
	}
	return err
}
