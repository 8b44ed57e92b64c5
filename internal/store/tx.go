//nolint:forbidigo // this file passes on the statements that sqlc generates
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// tx is a transaction that saves round trips. It holds back BEGIN, and each
// statement run through Later, and sends them in one pgx batch with the next
// query or with COMMIT.
type tx struct {
	keyring
	conn *pgx.Conn
	held []*pgx.QueuedQuery
	// failed is the first error of a batch. It fails every later statement,
	// because that batch's BEGIN may not have run.
	failed error
}

// Later returns q's queries with their round trip deferred: in a transaction, a
// statement goes out with the next query or with the commit, which then reports
// its error. Use it for :exec queries alone, and leave their arguments unchanged.
func (q *Queries) Later() *Queries {
	if t, ok := q.db.(*tx); ok {
		return New(deferred{t})
	}
	return q
}

type deferred struct{ *tx }

func (d deferred) Exec(_ context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	d.hold(sql, args...)
	return pgconn.CommandTag{}, d.failed
}

func statement(sql string, args ...any) *pgx.QueuedQuery {
	return &pgx.QueuedQuery{SQL: sql, Arguments: args}
}

func (t *tx) hold(sql string, args ...any) { t.held = append(t.held, statement(sql, args...)) }

// send sends the held statements and some more, and reads the results of the
// held ones. The caller reads the rest, and then calls finish.
func (t *tx) send(ctx context.Context, more ...*pgx.QueuedQuery) (pgx.BatchResults, error) {
	if t.failed != nil {
		return nil, t.failed
	}
	held := t.held
	t.held = nil
	results := t.conn.SendBatch(ctx, &pgx.Batch{QueuedQueries: append(held, more...)})
	for _, s := range held {
		if _, err := results.Exec(); err != nil {
			t.failed = fmt.Errorf("running %s: %w", statementName(s.SQL), err)
			return nil, cmp.Or(t.finish(results), t.failed)
		}
	}
	return results, nil
}

func (t *tx) finish(results pgx.BatchResults) error {
	t.failed = cmp.Or(t.failed, results.Close())
	return t.failed
}

// statementName is the name in sqlc's first line, or else the statement's first word.
func statementName(sql string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(sql, "-- name: "), " ")
	return name
}

func (t *tx) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	results, err := t.send(ctx, statement(sql, args...))
	if err != nil {
		return pgconn.CommandTag{}, err
	}
	tag, err := results.Exec()
	return tag, cmp.Or(err, t.finish(results))
}

func (t *tx) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	results, err := t.send(ctx, statement(sql, args...))
	if err != nil {
		return nil, err
	}
	rows, err := results.Query()
	if err != nil {
		return nil, cmp.Or(err, t.finish(results))
	}
	return batchRows{rows, t, results}, nil
}

// batchRows finishes its batch when it is closed.
type batchRows struct {
	pgx.Rows
	tx      *tx
	results pgx.BatchResults
}

func (r batchRows) Close() {
	r.Rows.Close()
	_ = r.tx.finish(r.results) // the next statement reports it
}

func (t *tx) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	return scanFunc(func(dest ...any) error {
		results, err := t.send(ctx, statement(sql, args...))
		if err != nil {
			return err
		}
		err = results.QueryRow().Scan(dest...)
		return cmp.Or(t.finish(results), err)
	})
}

type scanFunc func(dest ...any) error

func (f scanFunc) Scan(dest ...any) error { return f(dest...) }

// CopyFrom sends the held statements first, because COPY cannot be part of a batch.
func (t *tx) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, rows pgx.CopyFromSource) (int64, error) {
	if _, err := t.Exec(ctx, "SELECT"); err != nil {
		return 0, err
	}
	return t.conn.CopyFrom(ctx, table, columns, rows)
}

func (t *tx) commit(ctx context.Context) error {
	tag, err := t.Exec(ctx, "COMMIT")
	if err != nil {
		return fmt.Errorf("committing: %w", err)
	}
	if tag.String() == "ROLLBACK" {
		return errors.New("committing: the transaction had already failed")
	}
	return nil
}

// rollback ends the transaction if it is still open. If that fails, the pool
// closes the connection when it is released.
func (t *tx) rollback(ctx context.Context) {
	if t.conn.PgConn().TxStatus() != 'I' {
		_, _ = t.conn.PgConn().Exec(ctx, "ROLLBACK").ReadAll()
	}
}
