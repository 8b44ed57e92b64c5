package resend

import (
	"cmp"
	"context"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
)

// Skip gives up the automatic attempts of the delivery at the front of an
// ordered queue, so that the next can go. It can still be replayed.
func Skip(ctx context.Context, db *store.DB, wake func(endpointIDs ...string), scope auth.Scope, deliveryID string) error {
	var d sendqueue.Delivery
	err := db.Write(ctx, func(q *store.Queries) (err error) {
		d, err = sendqueue.LockDelivery(ctx, q, scope.Account(), deliveryID)
		if err := cmp.Or(err, scope.Require(auth.EditEndpoints)); err != nil {
			return err
		}
		switch head, err := sendqueue.HeadBefore(ctx, q, deliveryID); {
		case err != nil:
			return err
		case head.DeliveryID != deliveryID:
			return fault.Conflict("this delivery is not at the front of an ordered endpoint's queue, so it holds nothing up")
		case head.Sending:
			return fault.Conflict("its request is in flight; skip it once that has a result")
		}
		if err := sendqueue.CancelRetries(ctx, q, deliveryID); err != nil {
			return err
		}
		locked, err := sendqueue.Lock(ctx, q, d.EndpointID)
		if err != nil {
			return err
		}
		if _, err := sendqueue.AdvanceOrdered(ctx, q, locked...); err != nil {
			return err
		}
		return audit.Record(ctx, q, scope, audit.Note{Action: audit.SkippedInQueue, SubjectID: d.ID, SubjectName: d.EventType, Detail: d.EventID})
	})
	if err != nil {
		return err
	}
	wake(d.EndpointID)
	return nil
}
