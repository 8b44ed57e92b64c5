package bulk

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/delivery/withdraw"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

const (
	// stepRows bounds a step's deliveries, and so how long it holds their endpoints' locks. One event may have more.
	stepRows = 250
	// turn is how long an action runs before the others get theirs.
	turn = time.Second
)

// Runner does the actions' work. Any number may run at once.
type Runner struct {
	DB   *store.DB
	Wake func(endpointIDs ...string)
}

// Run works until every action has ended, or waits for its recoveries.
func (r Runner) Run(ctx context.Context) error {
	return loop.TakeTurns(ctx, r.DB.ListOpenBulkActions, r.takeTurn)
}

// takeTurn rests after each step for as long as it took, which leaves Postgres to live events.
func (r Runner) takeTurn(ctx context.Context, actionID string) (more bool, err error) {
	ends := time.Now().Add(turn)
	if more, err = r.startRecoveries(ctx, actionID, ends); err != nil {
		return false, err
	}
	for {
		began := time.Now()
		stepsLeft, err := r.step(ctx, actionID)
		if !stepsLeft || err != nil {
			return more, err
		}
		if !loop.Rest(ctx, began) || time.Now().After(ends) {
			return true, nil
		}
	}
}

// step is one transaction. It reports whether there is another to do now.
func (r Runner) step(ctx context.Context, actionID string) (more bool, err error) {
	var wake []string
	err = r.DB.Pipeline(ctx, func(q *store.Queries) error {
		rows, err := q.TryLockBulkAction(ctx, actionID)
		if err != nil || len(rows) == 0 {
			return err
		}
		switch row := rows[0]; {
		case State(row.State) == Cancelled:
			more, err = stopRecoveries(ctx, q, row)
		case Kind(row.Action) == Recover:
			err = followRecoveries(ctx, q, row)
		default:
			more = true
			wake, err = withdrawBatch(ctx, q, row)
		}
		return err
	})
	if err == nil && len(wake) > 0 {
		r.Wake(wake...)
	}
	return more, err
}

func withdrawBatch(ctx context.Context, q *store.Queries, row store.BulkAction) (wake []string, err error) {
	next, err := q.ListNextBulkEvents(ctx, store.ListNextBulkEventsParams{ActionID: row.ID, After: row.Done, RowLimit: stepRows})
	if err != nil {
		return nil, fmt.Errorf("listing the next events: %w", err)
	}
	a, rows := fromRow(row), int64(0)
	batch := withdraw.Batch{Reason: a.Reason, Erase: a.Kind == Erase, OneOfMany: a.Since != nil}
	for _, item := range next {
		if rows += max(1, item.Deliveries); rows > stepRows && len(batch.EventIDs) > 0 {
			break
		}
		batch.EventIDs, batch.AccountIDs, row.Done = append(batch.EventIDs, item.EventID), append(batch.AccountIDs, item.AccountID), item.Position
	}
	if batch.AccountIDs = slices.Compact(batch.AccountIDs); len(batch.AccountIDs) == 0 {
		return nil, move(ctx, q, row, true)
	}
	gone, err := q.ListUnknownAccounts(ctx, batch.AccountIDs)
	if err != nil {
		return nil, fmt.Errorf("looking up the accounts: %w", err)
	}
	untold := slices.DeleteFunc(slices.Clone(batch.AccountIDs), func(id string) bool { return id == row.LastAccount || slices.Contains(gone, id) })
	if err := audit.RecordInAccounts(ctx, q.Later(), a.By, untold, a.note()); err != nil {
		return nil, err
	}
	row.LastAccount = batch.AccountIDs[len(batch.AccountIDs)-1]
	result, err := batch.Apply(ctx, q)
	if err != nil {
		return nil, err
	}
	if err := q.Later().NoteBulkReceivers(ctx, store.NoteBulkReceiversParams{ActionID: row.ID, DeliveryIDs: result.DeliveryIDs, MayArrive: mayArrive()}); err != nil {
		return nil, fmt.Errorf("noting who had received the events: %w", err)
	}
	return result.EndpointIDs, move(ctx, q, row, row.Done == row.Total)
}

// mayArrive lists the failure kinds after which the receiver may have the request.
func mayArrive() (kinds []string) {
	for _, kind := range attempt.FailureKinds {
		if (attempt.Outcome{FailureKind: &kind}).MayHaveArrived() {
			kinds = append(kinds, string(kind))
		}
	}
	return kinds
}
