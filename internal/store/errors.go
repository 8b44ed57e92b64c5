package store

import (
	"errors"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/waybill-project/waybill/internal/base/fault"
)

// Unavailable reports whether err means that Postgres could not be reached or
// could not serve, as opposed to refusing a statement.
func Unavailable(err error) bool {
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return true
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		// Connection exception, insufficient resources, operator intervention,
		// and the answers of a session that timed out or became a standby.
		return slices.Contains([]string{"08", "53", "57"}, refusal.Code[:2]) || refusal.Code == "25P03" || refusal.Code == "25006"
	}
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) ||
		errors.Is(err, pgconn.ErrConnClosed) || pgconn.SafeToRetry(err)
}

// Violates reports whether err is a breach of the named constraint.
func Violates(err error, constraint string) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.ConstraintName == constraint
}

// Locked reports whether err is the refusal of a NOWAIT.
func Locked(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.Code == "55P03"
}

// Missing turns "no rows" into a refusal that names the thing looked for, and
// names it in any other error too.
func Missing(err error, thing, id string) error {
	if errors.Is(err, pgx.ErrNoRows) {
		return fault.NotFound(thing, id)
	}
	if err != nil {
		return fmt.Errorf("reading %s %.64q: %w", thing, id, err)
	}
	return nil
}
