// Package withdraw stops events for good, and erases their payloads. A request that is
// already in flight finishes, and is not tried again.
package withdraw

import (
	"cmp"
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
)

// ErasureReason is the reason of an erasure for which none is given.
const ErasureReason = "Its payload was erased on request"

// Batch is events to withdraw together.
type Batch struct {
	EventIDs []string
	// Reason is shown to customers.
	Reason string
	Erase  bool
	// OneOfMany marks a step of an erasure that may have very many subjects.
	OneOfMany bool
}

// Result is what a Batch did.
type Result struct {
	// Changed counts the events that were not yet withdrawn, or for an erasure not yet erased.
	Changed     int64
	DeliveryIDs []string
	// EndpointIDs are to be woken after the commit.
	EndpointIDs []string
}

// Apply runs in the caller's transaction, and checks no permission.
func (b Batch) Apply(ctx context.Context, q *store.Queries) (r Result, err error) {
	if b.Erase { // before the endpoints' locks, which live sends need
		if err := b.eraseQuotations(ctx, q); err != nil {
			return r, fmt.Errorf("erasing what quotes the payloads: %w", err)
		}
	}
	if r.DeliveryIDs, r.EndpointIDs, err = sendqueue.Withdraw(ctx, q, b.EventIDs); err != nil {
		return r, err
	}
	if r.Changed, err = q.InsertWithdrawals(ctx, store.InsertWithdrawalsParams{EventIDs: b.EventIDs, Reason: b.Reason, Erase: b.Erase}); err != nil {
		return r, fmt.Errorf("recording withdrawals: %w", err)
	}
	if b.Erase {
		if err := b.erase(ctx, q, r.DeliveryIDs); err != nil {
			return r, fmt.Errorf("erasing payloads: %w", err)
		}
	}
	return r, nil
}

// Event withdraws one event. Doing so again changes nothing.
func Event(ctx context.Context, db *store.DB, wake func(endpointIDs ...string), by auth.Authority, accountID, eventID, typedReason string) error {
	reason, err := input.Line("reason", typedReason, 500)
	if err := cmp.Or(by.Check(), err); err != nil {
		return err
	}
	return one(ctx, db, wake, by.Who(), audit.WithdrewEvents, accountID, Batch{EventIDs: []string{eventID}, Reason: reason})
}

// Payload withdraws one event, and erases its payload.
func Payload(ctx context.Context, db *store.DB, wake func(endpointIDs ...string), by auth.Authority, accountID, eventID string) error {
	if err := by.Check(); err != nil {
		return err
	}
	return one(ctx, db, wake, by.Who(), audit.ErasedEvents, accountID, Batch{EventIDs: []string{eventID}, Reason: ErasureReason, Erase: true})
}

func one(ctx context.Context, db *store.DB, wake func(endpointIDs ...string), actor auth.Actor, action audit.Action, accountID string, b Batch) error {
	event, err := db.GetEvent(ctx, store.GetEventParams{AccountID: accountID, ID: b.EventIDs[0]})
	if err != nil {
		return store.Missing(err, "event", b.EventIDs[0])
	}
	var r Result
	err = db.Write(ctx, func(q *store.Queries) (err error) {
		if r, err = b.Apply(ctx, q); err != nil || r.Changed == 0 {
			return err
		}
		if !b.Erase {
			actor.Reason = b.Reason
		}
		return audit.RecordAs(ctx, q, actor, event.AccountID, audit.Note{Action: action, SubjectID: event.ID, SubjectName: event.Type + " " + event.ID})
	})
	if err == nil {
		wake(r.EndpointIDs...)
	}
	return err
}

// Of returns the withdrawals of those events that have one, by their ids.
func Of(ctx context.Context, q *store.Queries, eventIDs ...string) (map[string]*store.Withdrawal, error) {
	rows, err := q.ListWithdrawals(ctx, eventIDs)
	if err != nil {
		return nil, fmt.Errorf("looking for withdrawals: %w", err)
	}
	byEvent := make(map[string]*store.Withdrawal, len(rows))
	for i, row := range rows {
		byEvent[row.EventID] = &rows[i]
	}
	return byEvent, nil
}

// Refuse refuses a send that a person asked for, if its event is withdrawn or is about to be.
func Refuse(ctx context.Context, q *store.Queries, eventID string) error {
	withdrawn, err := q.IsWithdrawn(ctx, eventID)
	if err != nil {
		return fmt.Errorf("looking for a withdrawal: %w", err)
	}
	if withdrawn {
		return ErrWithdrawn
	}
	return nil
}

// ErrWithdrawn refuses to send a withdrawn event.
var ErrWithdrawn = fault.Conflict("this event was withdrawn, and is never sent again")
