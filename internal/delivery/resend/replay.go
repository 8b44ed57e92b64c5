package resend

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/base/numtext"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/hold"
	"github.com/waybill-project/waybill/internal/delivery/withdraw"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
)

// MaxMatches is the most deliveries that ReplayMatches takes.
const MaxMatches = 1000

// Replay queues one extra send of a delivery, now. It spends no automatic attempt
// and moves no due time. While one replay is queued, asking again adds none. It
// waits for a request of the delivery that is in flight, and is dropped if the
// delivery gets its first 2xx meanwhile.
func Replay(ctx context.Context, db *store.DB, wake func(endpointIDs ...string), scope auth.Scope, deliveryID string) error {
	_, err := replays{ids: []string{deliveryID}, notes: noteEach, check: func(found []sendqueue.Delivery) error {
		if len(found) == 0 {
			return fault.NotFound("delivery", deliveryID)
		}
		return cmp.Or(scope.Require(auth.Replay), endpoint.Status(found[0].Status).Sendable("replay"))
	}}.queue(ctx, db, wake, scope)
	return err
}

// ReplayAll replays a selection, and returns how many it took. It leaves alone
// ids that are not the account's, and deliveries whose endpoint is not active.
// Each endpoint gets its own oldest first, at DefaultPerSecond.
func ReplayAll(ctx context.Context, db *store.DB, wake func(endpointIDs ...string), scope auth.Scope, deliveryIDs []string) (int, error) {
	if err := checkMany(scope, deliveryIDs, keyset.MaxLimit); err != nil {
		return 0, err
	}
	return replays{ids: deliveryIDs, notes: noteEach}.queue(ctx, db, wake, scope)
}

// ReplayMatches is ReplayAll for the deliveries that match a filter. The audit log
// gets one entry, with the filter in words.
func ReplayMatches(ctx context.Context, db *store.DB, wake func(endpointIDs ...string), scope auth.Scope, deliveryIDs []string, filter string) (int, error) {
	if err := checkMany(scope, deliveryIDs, MaxMatches); err != nil {
		return 0, err
	}
	return replays{ids: deliveryIDs, notes: func(added []sendqueue.Delivery) []audit.Note {
		if len(added) < 2 {
			return noteEach(added)
		}
		return []audit.Note{{Action: audit.Replayed, SubjectName: numtext.Number(len(added)) + " deliveries", Detail: filter}}
	}}.queue(ctx, db, wake, scope)
}

func checkMany(scope auth.Scope, deliveryIDs []string, limit int) error {
	if err := scope.Require(auth.Replay); err != nil {
		return err
	}
	if len(deliveryIDs) > limit {
		return fault.Invalid("", "a selection is limited to %d deliveries; for more, recover the endpoint", limit)
	}
	return nil
}

func noteEach(added []sendqueue.Delivery) (notes []audit.Note) {
	for _, d := range added {
		notes = append(notes, audit.Note{Action: audit.Replayed, SubjectID: d.ID, SubjectName: d.EventType, Detail: d.EventID})
	}
	return notes
}

// replays is one request to replay deliveries.
type replays struct {
	ids []string
	// check may refuse the deliveries that were found. It may be nil.
	check func(found []sendqueue.Delivery) error
	// notes gives the audit log's entries for the deliveries that had no replay queued yet.
	notes func(added []sendqueue.Delivery) []audit.Note
}

func (r replays) queue(ctx context.Context, db *store.DB, wake func(endpointIDs ...string), scope auth.Scope) (taken int, err error) {
	var woken []string
	err = db.Write(ctx, func(q *store.Queries) error {
		found, err := sendqueue.LockDeliveries(ctx, q, scope.Account(), r.ids...)
		if err != nil {
			return err
		}
		if r.check != nil {
			if err := r.check(found); err != nil {
				return err
			}
		}
		found = slices.DeleteFunc(found, func(d sendqueue.Delivery) bool { return endpoint.Status(d.Status) != endpoint.Active })
		if found, err = sendable(ctx, q, scope, found); err != nil {
			return err
		}
		for _, d := range found {
			woken = append(woken, d.EndpointID)
		}
		added, err := sendqueue.AddReplays(ctx, q, scope.Account(), found, scope.Actor(), time.Second/DefaultPerSecond)
		if err != nil {
			return err
		}
		for _, note := range r.notes(slices.DeleteFunc(found, func(d sendqueue.Delivery) bool { return !slices.Contains(added, d.ID) })) {
			if err := audit.Record(ctx, q.Later(), scope, note); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	wake(woken...)
	return len(woken), nil
}

// sendable leaves out the deliveries that are withdrawn or under a hold. If that is all of them, it says why.
func sendable(ctx context.Context, q *store.Queries, scope auth.Scope, found []sendqueue.Delivery) ([]sendqueue.Delivery, error) {
	eventIDs := make([]string, len(found))
	for i, d := range found {
		eventIDs[i] = d.EventID
	}
	withdrawn, err := withdraw.Of(ctx, q, eventIDs...)
	if err != nil {
		return nil, err
	}
	held, err := hold.On(ctx, q, scope.Account())
	if err != nil {
		return nil, err
	}
	var refusal error
	found = slices.DeleteFunc(found, func(d sendqueue.Delivery) bool {
		why := held.Refuse(d.EventType, "replay")
		if withdrawn[d.EventID] != nil {
			why = withdraw.ErrWithdrawn
		}
		refusal = cmp.Or(refusal, why)
		return why != nil
	})
	if len(found) > 0 {
		return found, nil
	}
	return nil, refusal
}
