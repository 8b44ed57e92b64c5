package store

import (
	"context"
)

// RebuildCaches remakes every cache from the history. Publishing and recording wait meanwhile.
func (q *Queries) RebuildCaches(ctx context.Context) error {
	for _, step := range []func(context.Context) error{q.EmptyCaches, q.FillUndelivered, q.FillAttemptCaches, q.FoldTallies} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}
