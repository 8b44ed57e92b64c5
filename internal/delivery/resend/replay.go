package resend

import (
	"cmp"
	"context"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/hold"
	"github.com/waybill-project/waybill/internal/delivery/withdraw"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
)

// Replay queues one extra send of a delivery, now. It spends no automatic attempt
// and moves no due time. While one replay is queued, asking again adds none. It
// waits for a request of the delivery that is in flight, and is dropped if that, or any later one, gets a 2xx.
func Replay(ctx context.Context, db *store.DB, wake func(endpointIDs ...string), scope auth.Scope, deliveryID string) error {
	return replay(ctx, db, wake, scope, deliveryID, true)
}

// ErrDeliveredSince refuses a copy that nobody asked for.
var ErrDeliveredSince = fault.Conflict("it was delivered in the meantime, so it was not sent again")

// ReplayUndelivered is Replay for somebody who saw the delivery as undelivered. It refuses if it has a 2xx by now.
func ReplayUndelivered(ctx context.Context, db *store.DB, wake func(endpointIDs ...string), scope auth.Scope, deliveryID string) error {
	return replay(ctx, db, wake, scope, deliveryID, false)
}

func replay(ctx context.Context, db *store.DB, wake func(endpointIDs ...string), scope auth.Scope, deliveryID string, evenIfDelivered bool) error {
	var d sendqueue.Delivery
	err := db.Write(ctx, func(q *store.Queries) (err error) {
		if d, err = sendqueue.LockDelivery(ctx, q, scope.Account(), deliveryID); err != nil {
			return err
		}
		if err := cmp.Or(scope.Require(auth.Replay), endpoint.Status(d.Status).Sendable("replay")); err != nil {
			return err
		}
		if err := withdraw.Refuse(ctx, q, d.EventID); err != nil {
			return err
		}
		held, err := hold.On(ctx, q, scope.Account())
		if err := cmp.Or(err, held.Refuse(d.EventType, "replay")); err != nil {
			return err
		}
		added, delivered, err := sendqueue.AddReplay(ctx, q, d.ID, scope.Actor(), evenIfDelivered)
		if delivered && !evenIfDelivered {
			return ErrDeliveredSince
		}
		if err != nil || !added {
			return err
		}
		return audit.Record(ctx, q.Later(), scope, audit.Note{Action: audit.Replayed, SubjectID: d.ID, SubjectName: d.EventType, Detail: d.EventID})
	})
	if err != nil {
		return err
	}
	wake(d.EndpointID)
	return nil
}
