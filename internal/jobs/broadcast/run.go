package broadcast

import (
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/delivery/action"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// These bound a step, and so how long a cancellation waits for it.
const (
	stepAccounts = 100
	stepBytes    = 4 << 20
)

// Runner publishes the broadcasts' events. Any number may run at once.
type Runner struct {
	DB        *store.DB
	Publisher *publish.Publisher
}

// Run works until every broadcast has ended, or is in another worker's hands.
func (r Runner) Run(ctx context.Context) error {
	return action.Runner{DB: r.DB, Kinds: []action.Kind{action.Broadcast}, Offer: stepAccounts, Step: r.step}.Run(ctx)
}

// step publishes in other transactions. If it dies before it has saved its progress, the events' source id makes the repeat harmless.
func (r Runner) step(ctx context.Context, q *store.Queries, a action.Action, next []action.Member) (step action.Step, err error) {
	b, err := q.GetBroadcast(ctx, a.ID)
	if err != nil {
		return step, fmt.Errorf("reading the broadcast: %w", err)
	}
	payload, err := q.OpenPayload(a.ID, b.Payload, b.PayloadSealed)
	if err != nil { // no account can have it, and each counts as failed
		return action.Step{Members: len(next), Failed: int64(len(next))}, nil
	}
	items := make([]publish.Item, min(len(next), max(1, stepBytes/len(payload))))
	for i := range items {
		items[i] = publish.Item{Account: next[i].AccountID, Event: publish.Event{
			Type: b.Type, Version: b.Version, Payload: payload, SourceID: b.SourceID, OrderingKey: b.OrderingKey, TTLSeconds: b.TTLSeconds, MadeAt: b.MadeAt,
		}}
	}
	for _, result := range r.Publisher.PublishAll(ctx, auth.CommandLineOperator(r.DB), items) {
		switch {
		case result.Err == nil:
			step.Worked++
		case fault.Refuses(result.Err):
			step.Failed++
		case step.Members == 0:
			return step, result.Err
		default: // the next step tries this account first
			return step, nil
		}
		step.Members++
	}
	return step, nil
}
