package store

import (
	"context"
	"fmt"
)

// ReadRows runs one query in a Read of its own, so that no connection is held between the batches of a page.
func ReadRows[Params, Row any](ctx context.Context, db *DB, what string, query func(*Queries, context.Context, Params) ([]Row, error), params Params) (rows []Row, err error) {
	err = db.Read(ctx, func(q *Queries) error {
		rows, err = query(q, ctx, params)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", what, err)
	}
	return rows, nil
}
