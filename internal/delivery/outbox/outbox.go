// Package outbox publishes the rows that the operator commits to a table in its own Postgres. It keeps
// no cursor: a row is deleted once its event is stored, and the row's id on the event makes a repeat harmless.
package outbox

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/waybill-project/waybill/internal/delivery/outbox/internal/queries"
)

// Schema is the SQL that makes the table.
//
//go:embed schema.sql
var Schema string

const (
	// CountCap is where the counts of a Status stop.
	CountCap = 10_000
	// lateAfter is how long a row may wait before that is a problem.
	lateAfter   = 30 * time.Second
	readTimeout = 2 * time.Second
)

// Outbox is the operator's table. A nil *Outbox means that there is none.
type Outbox struct {
	pool  *pgxpool.Pool
	table *queries.Queries
}

// Open does not connect, so that Waybill starts and runs while the operator's database
// is down. It returns nil for an empty URL.
func Open(url string) (*Outbox, error) {
	if url == "" {
		return nil, nil
	}
	config, err := pgxpool.ParseConfig(url)
	if err != nil { // its text may quote the password
		return nil, errors.New("WAYBILL_OUTBOX_URL cannot be read; write it as postgres://USER:PASSWORD@HOST:5432/NAME")
	}
	config.MaxConns = 2
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 5 * time.Second
	}
	// Unnamed statements work through a pooler, and are planned for the table's size of the moment.
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	config.ConnConfig.RuntimeParams["client_encoding"] = "UTF8"
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		return nil, fmt.Errorf("preparing connections to the outbox: %w", err)
	}
	return &Outbox{pool, queries.New(pool)}, nil
}

// Close waits for the queries in progress.
func (o *Outbox) Close() {
	if o != nil {
		o.pool.Close()
	}
}

// Status is what the table holds now.
type Status struct {
	// Problem says why the outbox cannot be drained, and what to do. The rest is unknown if it is set.
	Problem          error
	Waiting, Refused int64
	// Oldest is how long the oldest of the counted rows has waited.
	Oldest time.Duration
}

// Late reports whether rows wait much longer than a working outbox has them wait.
func (s Status) Late() bool { return s.Oldest > lateAfter }

// Status asks the operator's database. It returns nil if there is no outbox.
func (o *Outbox) Status(ctx context.Context) *Status {
	if o == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	row, err := o.table.GetStatus(ctx, CountCap)
	switch {
	case err != nil:
		return &Status{Problem: withCure(err)}
	case row.ReadOnly:
		return &Status{Problem: errors.New("its database is read-only; point WAYBILL_OUTBOX_URL at the primary")}
	case !row.MayWrite:
		return &Status{Problem: errors.New("its rows cannot be removed; " + grantCure)}
	}
	return &Status{Waiting: row.Waiting, Refused: row.Refused, Oldest: time.Duration(row.OldestSeconds * float64(time.Second))}
}

// RefusedRow is a row that stays in the table, without its payload.
type RefusedRow = queries.ListRefusedRowsRow

// Refused returns the newest of the refused rows.
func (o *Outbox) Refused(ctx context.Context, limit int32) ([]RefusedRow, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	rows, err := o.table.ListRefusedRows(ctx, limit)
	if err != nil {
		return nil, withCure(err)
	}
	return rows, nil
}

const grantCure = "give the role in WAYBILL_OUTBOX_URL its rights, with GRANT SELECT, DELETE, UPDATE (error) ON waybill_outbox TO ROLE"

func withCure(err error) error {
	cure := "start its database, or correct WAYBILL_OUTBOX_URL"
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		const undefinedTable, undefinedColumn, insufficientPrivilege = "42P01", "42703", "42501"
		switch refusal.Code {
		case undefinedTable, undefinedColumn:
			cure = "make the table with the SQL that `waybill outbox schema` prints"
		case insufficientPrivilege:
			cure = grantCure
		}
	}
	return fmt.Errorf("%w; %s", err, cure)
}
