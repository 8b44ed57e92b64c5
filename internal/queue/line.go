package queue

import (
	"cmp"
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/audit"
	"github.com/waybill-project/waybill/internal/auth"
	"github.com/waybill-project/waybill/internal/fault"
	"github.com/waybill-project/waybill/internal/store"
)

// formLine lets an ordered endpoint's line move up, and returns the one send in
// it that may be leased, or 0. The caller holds the endpoint's lock.
func formLine(ctx context.Context, q *store.Queries, endpointID string) (offered int64, err error) {
	head, err := q.GetHeadOfLine(ctx, endpointID)
	if errors.Is(err, pgx.ErrNoRows) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	if !head.Sending {
		offered = head.ID
	}
	return offered, q.FormLine(ctx, store.FormLineParams{EndpointID: endpointID, Head: head.ID})
}

// Skip gives up the automatic attempts of the delivery at the front of an
// ordered endpoint's line, so that the next can go. It can still be replayed.
func Skip(ctx context.Context, db *store.DB, waker *Waker, scope auth.Scope, deliveryID string) error {
	var d store.LockReplayTargetsRow
	err := db.Write(ctx, func(q *store.Queries) error {
		found, err := q.LockReplayTargets(ctx, store.LockReplayTargetsParams{AccountID: scope.Account(), IDs: []string{deliveryID}})
		if len(found) == 0 {
			return cmp.Or(err, fault.NotFound("delivery", deliveryID))
		}
		if err := scope.Require(auth.EditEndpoints); err != nil {
			return err
		}
		d = found[0]
		switch head, err := q.GetHeadOfLine(ctx, d.EndpointID); {
		case err != nil && !errors.Is(err, pgx.ErrNoRows):
			return err
		case !d.Ordered || head.DeliveryID != deliveryID:
			return fault.Conflict("this delivery is not at the front of an ordered endpoint's line, so it holds nothing up")
		case head.Sending:
			return fault.Conflict("its request is in flight; skip it once that has a result")
		}
		if err = q.CancelRetries(ctx, []string{deliveryID}); err == nil {
			err = q.RefreshUndelivered(ctx, []string{deliveryID})
		}
		if err == nil {
			_, err = formLine(ctx, q, d.EndpointID)
		}
		if err != nil {
			return err
		}
		return audit.Record(ctx, q, scope, audit.Note{Action: audit.SkippedInLine, SubjectID: d.ID, SubjectName: d.EventType, Detail: d.EventID})
	})
	if err == nil {
		waker.Wake(d.EndpointID)
	}
	return err
}
