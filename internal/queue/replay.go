package queue

import (
	"context"

	"github.com/waybill-project/waybill/internal/auth"
	"github.com/waybill-project/waybill/internal/endpoint"
	"github.com/waybill-project/waybill/internal/fault"
	"github.com/waybill-project/waybill/internal/store"
)

// Replay owes one extra send of a delivery, now. It spends no automatic attempt
// and moves no due time. While one replay is owed, asking again adds none.
func Replay(ctx context.Context, db *store.DB, waker *Waker, scope auth.Scope, deliveryID string) error {
	var to store.GetReplayTargetRow
	err := db.Write(ctx, func(q *store.Queries) (err error) {
		if to, err = q.GetReplayTarget(ctx, store.GetReplayTargetParams{AccountID: scope.Account(), ID: deliveryID}); err != nil {
			return store.Missing(err, "delivery", deliveryID)
		}
		if err := scope.Require(auth.Replay); err != nil {
			return err
		}
		switch endpoint.Status(to.Status) {
		case endpoint.Paused:
			return fault.Conflict("the endpoint is paused; resume it, then replay")
		case endpoint.Disabled:
			return fault.Conflict("the endpoint is disabled; enable it, then replay")
		case endpoint.Deleted:
			return fault.Conflict("the endpoint was deleted, so there is nowhere to replay to")
		}
		return q.OweReplay(ctx, store.OweReplayParams{
			AccountID: scope.Account(), EventID: to.EventID, EndpointID: to.EndpointID, DeliveryID: deliveryID, RequestedBy: scope.Actor(),
		})
	})
	if err == nil {
		waker.Wake(to.EndpointID)
	}
	return err
}
