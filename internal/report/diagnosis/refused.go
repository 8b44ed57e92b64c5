package diagnosis

import (
	"context"
	"slices"

	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// Refused looks at so many endpoints, and at so many of the latest retries of each.
const refusingEndpoints, refusedEach = 5, 5

// Refused returns deliveries that need a fix although their endpoints accept other events. It also
// returns the endpoints' concerns, without an offer to recover that is about those deliveries alone.
func Refused(ctx context.Context, db *store.DB, scope auth.Scope, endpoints []Endpoint) (refused []history.Delivery, concerns []Concern, err error) {
	working := slices.DeleteFunc(slices.Clone(endpoints), func(e Endpoint) bool {
		return e.Backlog == nil || e.Backlog.Retrying == 0 || e.Down() || e.Has(QueueBlocked)
	})
	var retrying []history.Delivery
	for _, e := range working[:min(len(working), refusingEndpoints)] {
		page, err := history.ListDeliveries(ctx, db, scope, history.DeliveryFilter{EndpointID: e.Endpoint.ID, State: string(history.Retrying)}, keyset.Request{Limit: refusedEach})
		if err != nil {
			return nil, nil, err
		}
		retrying = append(retrying, page.Items...)
	}
	diagnosed, err := OfDeliveries(ctx, db, scope, retrying...)
	listed := map[string]int64{}
	for _, d := range diagnosed {
		if d.Finding.Step == Fix && !d.Dismissed && !d.Latest().FailedWith(attempt.Transform) { // the endpoint never saw that one
			refused = append(refused, d.Delivery)
			listed[d.Destination.ID]++
		}
	}
	return refused, slices.DeleteFunc(Concerns(endpoints...), func(c Concern) bool {
		return c.Finding.Kind == Undelivered && c.Backlog.Events == listed[c.Endpoint.Endpoint.ID]
	}), err
}
