package sendqueue

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/sendqueue/internal/queries"
	"github.com/waybill-project/waybill/internal/store"
)

// RefreshUndelivered derives the deliveries' rows of the undelivered cache
// again. The functions of this package that change a delivery's state call it.
func RefreshUndelivered(ctx context.Context, q *store.Queries, deliveryIDs ...string) error {
	if len(deliveryIDs) == 0 {
		return nil
	}
	if err := in(q.Later()).RefreshUndelivered(ctx, deliveryIDs); err != nil {
		return fmt.Errorf("refreshing the undelivered cache: %w", err)
	}
	return nil
}

// ForgetPruned drops from the cache deliveries that are withdrawn, or whose attempts retention has deleted.
func ForgetPruned(ctx context.Context, q *store.Queries, deliveryIDs []string) error {
	if err := in(q.Later()).DeleteUndelivered(ctx, deliveryIDs); err != nil {
		return fmt.Errorf("dropping pruned deliveries from the cache: %w", err)
	}
	return nil
}

// ForgetSkipped drops from the cache a batch of the skipped deliveries that are
// older than the history that is kept, and so now read as expired.
func ForgetSkipped(ctx context.Context, q *store.Queries, before time.Time) (more bool, err error) {
	dropped, err := in(q).DeleteExpiredSkips(ctx, queries.DeleteExpiredSkipsParams{Before: before, RowLimit: batchSize})
	if err != nil {
		return false, fmt.Errorf("dropping expired deliveries from the cache: %w", err)
	}
	return dropped == batchSize, nil
}

// RebuildCaches remakes every cache from the history. Publishing and recording wait meanwhile.
func RebuildCaches(ctx context.Context, q *store.Queries) error {
	for _, step := range []func(context.Context) error{in(q).EmptyCaches, in(q).FillUndelivered, q.FillAttemptCaches, q.FillFailingEndpoints, q.FoldTallies, q.EmptyDailyTallies, q.FillDailyTallies} {
		if err := step(ctx); err != nil {
			return fmt.Errorf("rebuilding the caches: %w", err)
		}
	}
	return nil
}
