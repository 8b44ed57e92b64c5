// Package store is Postgres: the pool, the migrations, and the queries that
// sqlc generates from the queries folder.
package store

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
)

// DB runs queries on a pool of connections.
type DB struct {
	*Queries
	Pool *pgxpool.Pool
	// Pooled is true behind a pooler such as PgBouncer.
	Pooled bool

	shared sharedPool
	// diskFull is set when a statement finds the disk full, until a write works again.
	diskFull *atomic.Bool
}

// Open connects to Postgres, or to a pooler in front of it, and checks that it answers.
func Open(ctx context.Context, url string, maxConns int) (*DB, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	config.MaxConns = int32(maxConns)
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 5 * time.Second
	}
	config.AfterConnect = func(_ context.Context, conn *pgx.Conn) error {
		conn.TypeMap().RegisterType(&pgtype.Type{
			Name: "timestamptz", OID: pgtype.TimestamptzOID, Codec: &pgtype.TimestamptzCodec{ScanLocation: time.UTC},
		})
		registerArrays(conn.TypeMap())
		return nil
	}
	diskFull := watchRefusedWrites(&config.ConnConfig.Config)
	pooled, err := adaptToPooler(ctx, config.ConnConfig)
	if err != nil {
		return nil, err
	}
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	shared := newSharedPool(pool, maxConns)
	return &DB{Queries: New(shared), Pool: pool, Pooled: pooled, shared: shared, diskFull: diskFull}, nil
}

// adaptToPooler switches to unnamed statements behind a pooler. There, each
// transaction may run on another server connection, which lacks the named ones.
// A pooler shows itself by giving the client a process id that it made up.
func adaptToPooler(ctx context.Context, config *pgx.ConnConfig) (pooled bool, err error) {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return false, err
	}
	defer conn.Close(ctx)
	var serverPID uint32
	//nolint:forbidigo // it must run before any statement is prepared
	if err := conn.QueryRow(ctx, "SELECT pg_backend_pid()", pgx.QueryExecModeSimpleProtocol).Scan(&serverPID); err != nil {
		return false, err
	}
	pooled = serverPID != conn.PgConn().PID()
	if pooled && config.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement {
		config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	return pooled, nil
}

// Conn is the pool or the transaction that q runs on. It is for sendqueue, which
// has generated queries of its own.
func (q *Queries) Conn() DBTX { return q.db }

// Close waits for the queries in progress and closes the pool.
func (db *DB) Close() { db.Pool.Close() }
