package store

import "context"

// Transact is a DB's Write or its Pipeline.
type Transact func(context.Context, func(*Queries) error) error

// Repeat runs a step, each time in a transaction of its own, until it has no more to do.
func Repeat(ctx context.Context, transact Transact, step func(*Queries) (more bool, err error)) error {
	for more := true; more; {
		err := transact(ctx, func(q *Queries) (err error) {
			more, err = step(q)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Walk is Repeat for a step that works through the keys after one. It returns the last, or "" if there was none.
func Walk(ctx context.Context, transact Transact, step func(q *Queries, after string) (last string, err error)) error {
	after := ""
	return Repeat(ctx, transact, func(q *Queries) (more bool, err error) {
		after, err = step(q, after)
		return after != "", err
	})
}
