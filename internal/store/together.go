//nolint:forbidigo // this file passes on the statements that sqlc generates
package store

import (
	"cmp"
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// Together runs queries of a transaction in one round trip, in order. Each function may make one
// :many query, or none, and must return its error. It is called twice: first to learn the
// statement, when the query fails, and then with the result.
func (q *Queries) Together(ctx context.Context, reads ...func(*Queries) error) error {
	t, ok := q.db.(*tx)
	if !ok {
		return errors.New("queries can go together only in a transaction")
	}
	asked := &asking{}
	for _, read := range reads {
		if err := read(New(asked)); err != nil && !errors.Is(err, errAskedOnly) {
			return err
		}
	}
	results, err := t.send(ctx, asked.statements...)
	if err != nil {
		return err
	}
	for _, read := range reads {
		if err := read(New(answering{results: results})); err != nil {
			return cmp.Or(err, t.finish(results))
		}
	}
	return t.finish(results)
}

var errAskedOnly = errors.New("the query has not been sent yet")

// asking has no connection, so nothing can run in the first pass.
type asking struct {
	onlyQueries
	statements []*pgx.QueuedQuery
}

func (a *asking) Query(_ context.Context, sql string, args ...any) (pgx.Rows, error) {
	a.statements = append(a.statements, statement(sql, args...))
	return nil, errAskedOnly
}

type answering struct {
	onlyQueries
	results pgx.BatchResults
}

func (a answering) Query(context.Context, string, ...any) (pgx.Rows, error) { return a.results.Query() }

var errNotMany = errors.New("only :many queries can go together")

// onlyQueries refuses every statement but those of Query.
type onlyQueries struct{}

func (onlyQueries) Exec(context.Context, string, ...any) (pgconn.CommandTag, error) {
	return pgconn.CommandTag{}, errNotMany
}

func (onlyQueries) QueryRow(context.Context, string, ...any) pgx.Row {
	return scanFunc(func(...any) error { return errNotMany })
}

func (onlyQueries) CopyFrom(context.Context, pgx.Identifier, []string, pgx.CopyFromSource) (int64, error) {
	return 0, errNotMany
}
