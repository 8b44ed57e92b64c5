package history

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// CountStates counts an endpoint's deliveries by state, for the events published in a period.
// A held retry counts as retrying, and history that has expired is left out.
func CountStates(ctx context.Context, db *store.DB, scope auth.Scope, of endpoint.Endpoint, since, until time.Time) (map[State]int64, error) {
	rows, err := store.ReadRows(ctx, db, "an endpoint's counts", (*store.Queries).CountEndpointStates, store.CountEndpointStatesParams{
		AccountID: scope.Account(), EndpointID: of.ID, Since: since, Until: until,
	})
	counts := map[State]int64{}
	for _, row := range rows {
		if row.State == "all" {
			counts[Delivered] += row.Deliveries
			continue
		}
		counts[State(row.State)] += row.Deliveries
		counts[Delivered] -= row.Deliveries
	}
	return counts, err
}

// HasExpired reports whether an endpoint has deliveries from before the history that is kept.
func HasExpired(ctx context.Context, db *store.DB, scope auth.Scope, endpointID string) (bool, error) {
	found, err := db.HasExpiredDeliveries(ctx, store.HasExpiredDeliveriesParams{AccountID: scope.Account(), EndpointID: endpointID})
	if err != nil {
		return false, fmt.Errorf("looking for expired history: %w", err)
	}
	return found, nil
}
