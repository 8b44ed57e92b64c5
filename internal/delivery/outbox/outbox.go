// Package outbox publishes the rows that the operator commits to a table in its own Postgres. It keeps
// no cursor: a row is deleted once its event is safe, and the row's id on the event makes a repeat harmless.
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
	"github.com/waybill-project/waybill/internal/store"
)

// Schema is the SQL that makes the table.
//
//go:embed schema.sql
var Schema string

// Outbox is the operator's table. A nil *Outbox means that there is none.
type Outbox struct {
	pool  *pgxpool.Pool
	table *queries.Queries
	// waybill is our own database. It is nil only for a doctor that cannot reach it.
	waybill *store.DB
}

// Open does not connect, so that Waybill starts and runs while the operator's database
// is down. It returns nil for an empty URL.
func Open(url string, waybill *store.DB) (*Outbox, error) {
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
	// Postgres converts from the database's own encoding. From SQL_ASCII it only checks that the bytes are UTF-8.
	config.ConnConfig.RuntimeParams["client_encoding"] = "UTF8"
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		return nil, fmt.Errorf("preparing connections to the outbox: %w", err)
	}
	return &Outbox{pool, queries.New(pool), waybill}, nil
}

// Close waits for the queries in progress.
func (o *Outbox) Close() {
	if o != nil {
		o.pool.Close()
	}
}

const grantCure = "give the role in WAYBILL_OUTBOX_URL its rights, with GRANT SELECT, DELETE, UPDATE (error) ON waybill_outbox TO ROLE"

func withCure(err error) error {
	cure := "start its database, or correct WAYBILL_OUTBOX_URL"
	if _, unreached := errors.AsType[*pgconn.ConnectError](err); !unreached && errors.Is(err, context.DeadlineExceeded) {
		cure = "its database did not answer in time; see that it is up, and that no transaction has locked the whole table"
	}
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
