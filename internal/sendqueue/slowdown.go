package sendqueue

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/sendqueue/internal/queries"
	"github.com/waybill-project/waybill/internal/store"
)

// SetSlowdowns stores the endpoints' RetryAfterUntil and ReducedInFlight, which later leases
// obey. The caller holds their locks.
func SetSlowdowns(ctx context.Context, q *store.Queries, endpoints []Endpoint) error {
	if len(endpoints) == 0 {
		return nil
	}
	var slowdowns queries.SetSlowdownsParams
	for _, e := range endpoints {
		slowdowns.IDs, slowdowns.RetryAfterUntil = append(slowdowns.IDs, e.ID), append(slowdowns.RetryAfterUntil, valueOr(e.RetryAfterUntil, time.Time{}))
		slowdowns.InFlight = append(slowdowns.InFlight, valueOr(e.ReducedInFlight, 0))
	}
	if err := in(q.Later()).SetSlowdowns(ctx, slowdowns); err != nil {
		return fmt.Errorf("saving how endpoints are slowed down: %w", err)
	}
	return nil
}
