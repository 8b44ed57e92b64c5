//nolint:forbidigo // this file passes on the statements that sqlc generates
package store

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// durableCommit makes one transaction's commit wait for the disk, and for any synchronous standby,
// whatever the default of the server, the database or the role. Only remote_apply is stronger.
// A session's setting would not do: behind a pooler it would reach other clients, and miss our next transaction.
const durableCommit = `set_config('synchronous_commit',
	CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, true)`

// durablePool runs single statements. Each goes in a pgx batch behind durableCommit. A batch is
// one round trip and one implicit transaction, which has committed once the batch is closed.
type durablePool struct{ pool *pgxpool.Pool }

// send leaves the statement's result to be read, and the batch to be closed.
func (p durablePool) send(ctx context.Context, sql string, args []any) (pgx.BatchResults, error) {
	results := p.pool.SendBatch(ctx, &pgx.Batch{QueuedQueries: []*pgx.QueuedQuery{statement("SELECT " + durableCommit), statement(sql, args...)}})
	if _, err := results.Exec(); err != nil {
		return nil, cmp.Or(err, results.Close())
	}
	return results, nil
}

func (p durablePool) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	results, err := p.send(ctx, sql, args)
	if err != nil {
		return pgconn.CommandTag{}, err
	}
	tag, err := results.Exec()
	return tag, cmp.Or(err, results.Close())
}

func (p durablePool) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	return scanFunc(func(dest ...any) error {
		results, err := p.send(ctx, sql, args)
		if err != nil {
			return err
		}
		err = results.QueryRow().Scan(dest...)
		return cmp.Or(results.Close(), err)
	})
}

func (p durablePool) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	results, err := p.send(ctx, sql, args)
	if err != nil {
		return nil, err
	}
	rows, err := results.Query()
	if err != nil {
		return nil, cmp.Or(err, results.Close())
	}
	return &committingRows{Rows: rows, results: results}, nil
}

// committingRows waits for the commit after the last row, so that Err reports its failure.
type committingRows struct {
	pgx.Rows
	results   pgx.BatchResults
	commitErr error
}

func (r *committingRows) Next() bool {
	more := r.Rows.Next()
	if !more {
		r.Close()
	}
	return more
}

func (r *committingRows) Close() {
	if r.results != nil {
		r.Rows.Close()
		r.commitErr = r.results.Close()
		r.results = nil
	}
}

func (r *committingRows) Err() error { return cmp.Or(r.Rows.Err(), r.commitErr) }
