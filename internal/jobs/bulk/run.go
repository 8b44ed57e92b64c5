package bulk

import (
	"context"
	"fmt"
	"slices"

	"github.com/waybill-project/waybill/internal/delivery/action"
	"github.com/waybill-project/waybill/internal/delivery/withdraw"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// stepRows bounds a step's deliveries, and so how long it holds their endpoints' locks. One event may have more.
const stepRows = 250

// Runner does the work of withdrawals and erasures. Any number may run at once.
type Runner struct {
	DB   *store.DB
	Wake func(endpointIDs ...string)
}

// Run works until every one has ended, or is in another worker's hands.
func (r Runner) Run(ctx context.Context) error {
	return action.Runner{DB: r.DB, Wake: r.Wake, Kinds: []action.Kind{action.Withdraw, action.Erase}, Offer: stepRows, Step: withdrawBatch}.Run(ctx)
}

func withdrawBatch(ctx context.Context, q *store.Queries, a action.Action, next []action.Member) (step action.Step, err error) {
	batch, accountIDs, err := fillBatch(ctx, q, next)
	if err != nil {
		return step, err
	}
	batch.Reason, batch.Erase, batch.OneOfMany = a.Reason, a.Kind == action.Erase, a.Since != nil
	gone, err := q.ListUnknownAccounts(ctx, accountIDs)
	if err != nil {
		return step, fmt.Errorf("looking up the accounts: %w", err)
	}
	untold := slices.DeleteFunc(slices.Clone(accountIDs), func(id string) bool { return id == a.LastAccount || slices.Contains(gone, id) })
	if err := audit.RecordInAccounts(ctx, q.Later(), a.By, untold, note(a)); err != nil {
		return step, err
	}
	result, err := batch.Apply(ctx, q)
	if err != nil {
		return step, err
	}
	step = action.Step{Members: len(batch.EventIDs), Worked: result.Changed, Wake: result.EndpointIDs}
	return step, q.Later().NoteBulkReceivers(ctx, store.NoteBulkReceiversParams{ActionID: a.ID, DeliveryIDs: result.DeliveryIDs, MayArrive: mayArrive(), Unreadable: attempt.UnreadablePayload})
}

// fillBatch takes the first events, up to stepRows of their deliveries, and names their accounts.
func fillBatch(ctx context.Context, q *store.Queries, next []action.Member) (batch withdraw.Batch, accountIDs []string, err error) {
	for _, member := range next {
		batch.EventIDs, accountIDs = append(batch.EventIDs, member.MemberID), append(accountIDs, member.AccountID)
	}
	deliveries, err := q.CountDeliveriesOfEvents(ctx, batch.EventIDs)
	if err != nil {
		return batch, nil, fmt.Errorf("counting the next events' deliveries: %w", err)
	}
	taken, rows := 1, deliveries[0]
	for taken < len(next) && rows+deliveries[taken] <= stepRows {
		rows += deliveries[taken]
		taken++
	}
	batch.EventIDs = batch.EventIDs[:taken]
	return batch, slices.Compact(accountIDs[:taken]), nil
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
