package sendqueue

import (
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/store"
)

// DropStale removes the waiting sends that are past their deadline, and brings the cache up to date.
// A claim would drop them too, but makes none behind a pause, a hold or a blocked queue.
func DropStale(ctx context.Context, db *store.DB) error {
	return store.Repeat(ctx, db.Pipeline, func(q *store.Queries) (more bool, err error) {
		rows, err := in(q).ListGoingStale(ctx, batchSize)
		if err != nil || len(rows) == 0 {
			return false, err
		}
		var deliveryIDs, endpointIDs []string
		for _, row := range rows {
			deliveryIDs, endpointIDs = append(deliveryIDs, row.DeliveryID), append(endpointIDs, row.EndpointID)
		}
		locked, err := Lock(ctx, q, endpointIDs...)
		if err != nil {
			return false, err
		}
		stale, err := in(q).ListStaleSends(ctx, deliveryIDs)
		if err != nil {
			return false, fmt.Errorf("listing stale sends: %w", err)
		}
		if err := in(q.Later()).NoteStaleCauses(ctx, stale); err != nil {
			return false, fmt.Errorf("noting what stale sends waited for: %w", err)
		}
		if err := in(q.Later()).DeleteNeedlessSends(ctx, stale); err != nil {
			return false, fmt.Errorf("removing stale sends: %w", err)
		}
		if _, err := AdvanceOrdered(ctx, q, locked...); err != nil {
			return false, err
		}
		return len(rows) >= batchSize, RefreshUndelivered(ctx, q, deliveryIDs...)
	})
}
