package store

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/waybill-project/waybill/internal/base/fair"
	"github.com/waybill-project/waybill/internal/base/vault"
)

// sharedPool lets work whose context names an account, which is that of pages and
// API calls, use half of the pool, shared out by account. The other half is
// thus always left for publishing, the worker, key lookups and the probes.
type sharedPool struct {
	keyring
	pool  durablePool
	turns *fair.Semaphore
}

func newSharedPool(pool *pgxpool.Pool, maxConns int) sharedPool {
	return sharedPool{keyring{new(atomic.Pointer[vault.Vault])}, durablePool{pool}, fair.New(fair.Limits{Capacity: max(1, maxConns/2)})}
}

// takeTurn waits until ctx may use a connection. A query on the pool from inside
// a transaction passes on that transaction's turn, and so takes a connection
// beyond the share: use the transaction's own Queries.
func (p sharedPool) takeTurn(ctx context.Context) (done func(), err error) {
	if done, err = p.turns.Hold(ctx); err != nil {
		return nil, fmt.Errorf("waiting for a turn at Postgres: %w", err)
	}
	return done, nil
}

func (p sharedPool) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	done, err := p.takeTurn(ctx)
	if err != nil {
		return pgconn.CommandTag{}, err
	}
	defer done()
	return p.pool.Exec(ctx, sql, args...) //nolint:forbidigo // it passes on sqlc's statement
}

func (p sharedPool) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	done, err := p.takeTurn(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := p.pool.Query(ctx, sql, args...) //nolint:forbidigo // it passes on sqlc's statement
	if err != nil {
		done()
		return nil, err
	}
	return turnRows{rows, done}, nil
}

// turnRows ends its turn when it is closed.
type turnRows struct {
	pgx.Rows
	done func()
}

func (r turnRows) Close() {
	r.Rows.Close()
	r.done()
}

func (p sharedPool) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	return scanFunc(func(dest ...any) error {
		done, err := p.takeTurn(ctx)
		if err != nil {
			return err
		}
		defer done()
		return p.pool.QueryRow(ctx, sql, args...).Scan(dest...) //nolint:forbidigo // it passes on sqlc's statement
	})
}

// CopyFrom is refused, because COPY cannot be part of the batch that makes a commit durable.
func (sharedPool) CopyFrom(context.Context, pgx.Identifier, []string, pgx.CopyFromSource) (int64, error) {
	return 0, errors.New("rows can be copied only in a transaction")
}
