package health

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// Outage is five minutes or more in which every attempt failed.
type Outage struct {
	// Began is its first failure. Ended is the next success or, if it is Ongoing, now.
	Began, Ended time.Time
	Ongoing      bool
	// Cause is how the first attempt failed.
	Cause attempt.Outcome
}

// Outages finds an endpoint's latest outages that overlap the Window, newest first.
func Outages(ctx context.Context, db *store.DB, scope auth.Scope, endpointID string, now time.Time) (found []Outage, err error) {
	err = db.Read(ctx, func(q *store.Queries) error {
		rows, err := q.ListOutages(ctx, store.ListOutagesParams{
			AccountID: scope.Account(), EndpointID: endpointID, Since: now.Add(-Window), ShortestSeconds: shortestOutage.Seconds(), RowLimit: 8,
		})
		if err != nil {
			return fmt.Errorf("listing the endpoint's outages: %w", err)
		}
		for _, row := range rows {
			found = append(found, Outage{
				row.BeganAt, row.EndedAt, row.Ongoing, attempt.Outcome{Status: row.Status, FailureKind: row.FailureKind, Refusal: row.Refusal},
			})
		}
		return nil
	})
	return found, err
}
