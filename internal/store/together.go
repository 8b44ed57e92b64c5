//nolint:forbidigo // this file passes on the statements that sqlc generates
package store

import (
	"cmp"
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
)

// Together runs queries of a transaction in one round trip, in order. Each function may make one
// :many query, or none, and must return its error. It is called twice: first to learn the
// statement, when the query fails, and then with the result.
func (q *Queries) Together(ctx context.Context, reads ...func(*Queries) error) error {
	return q.together(ctx, false, reads)
}

func (q *Queries) together(ctx context.Context, commit bool, reads []func(*Queries) error) error {
	t, ok := q.db.(*tx)
	if !ok {
		return errors.New("queries can go together only in a transaction")
	}
	asked := &asking{tx: t}
	for _, read := range reads {
		if err := read(New(asked)); err != nil && !errors.Is(err, errAskedOnly) {
			return err
		}
	}
	if t.committed = commit; commit { // Postgres skips it after an error
		asked.statements = append(asked.statements, statement("COMMIT"))
	}
	results, err := t.send(ctx, asked.statements...)
	if err != nil {
		return err
	}
	for _, read := range reads {
		if err := read(New(answering{t, results})); err != nil {
			return cmp.Or(err, t.finish(results))
		}
	}
	return t.finish(results)
}

var errAskedOnly = errors.New("the query has not been sent yet")

type asking struct {
	*tx
	statements []*pgx.QueuedQuery
}

func (a *asking) Query(_ context.Context, sql string, args ...any) (pgx.Rows, error) {
	a.statements = append(a.statements, statement(sql, args...))
	return nil, errAskedOnly
}

type answering struct {
	*tx
	results pgx.BatchResults
}

func (a answering) Query(context.Context, string, ...any) (pgx.Rows, error) { return a.results.Query() }
