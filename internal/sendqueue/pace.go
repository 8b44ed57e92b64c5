package sendqueue

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/sendqueue/internal/queries"
	"github.com/waybill-project/waybill/internal/store"
)

// SetPaces stores the endpoints' RetryAfterUntil and ReducedInFlight, which later leases
// obey. The caller holds their locks.
func SetPaces(ctx context.Context, q *store.Queries, endpoints []Endpoint) error {
	if len(endpoints) == 0 {
		return nil
	}
	var paces queries.SetPacesParams
	for _, e := range endpoints {
		paces.IDs, paces.RetryAfterUntil = append(paces.IDs, e.ID), append(paces.RetryAfterUntil, valueOr(e.RetryAfterUntil, time.Time{}))
		paces.InFlight = append(paces.InFlight, valueOr(e.ReducedInFlight, 0))
	}
	if err := in(q.Later()).SetPaces(ctx, paces); err != nil {
		return fmt.Errorf("saving the pace that endpoints asked for: %w", err)
	}
	return nil
}
