package queue

import (
	"cmp"
	"context"

	"github.com/waybill-project/waybill/internal/audit"
	"github.com/waybill-project/waybill/internal/auth"
	"github.com/waybill-project/waybill/internal/endpoint"
	"github.com/waybill-project/waybill/internal/fault"
	"github.com/waybill-project/waybill/internal/keyset"
	"github.com/waybill-project/waybill/internal/store"
)

// Replay owes one extra send of a delivery, now. It spends no automatic attempt
// and moves no due time. While one replay is owed, asking again adds none.
func Replay(ctx context.Context, db *store.DB, waker *Waker, scope auth.Scope, deliveryID string) error {
	_, err := replay(ctx, db, waker, scope, []string{deliveryID}, func(found []store.LockReplayTargetsRow) error {
		if len(found) == 0 {
			return fault.NotFound("delivery", deliveryID)
		}
		return cmp.Or(scope.Require(auth.Replay), endpoint.Status(found[0].Status).Sendable("replay"))
	})
	return err
}

// ReplayAll replays a selection, and returns how many it took. It leaves alone
// ids that are not the account's, and deliveries whose endpoint is not active.
func ReplayAll(ctx context.Context, db *store.DB, waker *Waker, scope auth.Scope, deliveryIDs []string) (int, error) {
	if err := scope.Require(auth.Replay); err != nil {
		return 0, err
	}
	if len(deliveryIDs) > keyset.MaxLimit {
		return 0, fault.Invalid("", "a selection is limited to %d deliveries; for more, recover the endpoint", keyset.MaxLimit)
	}
	return replay(ctx, db, waker, scope, deliveryIDs, func([]store.LockReplayTargetsRow) error { return nil })
}

func replay(ctx context.Context, db *store.DB, waker *Waker, scope auth.Scope, ids []string, check func([]store.LockReplayTargetsRow) error) (int, error) {
	var woken []string
	err := db.Write(ctx, func(q *store.Queries) error {
		found, err := q.LockReplayTargets(ctx, store.LockReplayTargetsParams{AccountID: scope.Account(), IDs: ids})
		if err := cmp.Or(err, check(found)); err != nil {
			return err
		}
		for _, d := range found {
			if endpoint.Status(d.Status) != endpoint.Active {
				continue
			}
			added, err := q.OweReplay(ctx, store.OweReplayParams{
				AccountID: scope.Account(), EventID: d.EventID, EndpointID: d.EndpointID, DeliveryID: d.ID, RequestedBy: scope.Actor(),
			})
			if err == nil && added > 0 {
				err = audit.Record(ctx, q, scope, audit.Note{Action: audit.Replayed, SubjectID: d.ID, SubjectName: d.EventType, Detail: d.EventID})
			}
			if err != nil {
				return err
			}
			woken = append(woken, d.EndpointID)
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	waker.Wake(woken...)
	return len(woken), nil
}
