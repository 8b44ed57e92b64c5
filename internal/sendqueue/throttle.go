package sendqueue

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/sendqueue/internal/queries"
	"github.com/waybill-project/waybill/internal/store"
)

// SetThrottles stores the endpoints' RetryAfterUntil and ReducedInFlight, which later leases
// obey. The caller holds their locks.
func SetThrottles(ctx context.Context, q *store.Queries, endpoints []Endpoint) error {
	if len(endpoints) == 0 {
		return nil
	}
	var throttles queries.SetThrottlesParams
	for _, e := range endpoints {
		throttles.IDs, throttles.RetryAfterUntil = append(throttles.IDs, e.ID), append(throttles.RetryAfterUntil, valueOr(e.RetryAfterUntil, time.Time{}))
		throttles.InFlight = append(throttles.InFlight, valueOr(e.ReducedInFlight, 0))
	}
	if err := in(q.Later()).SetThrottles(ctx, throttles); err != nil {
		return fmt.Errorf("saving how endpoints are throttled: %w", err)
	}
	return nil
}
