package broadcast

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/loop"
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

// Run works until every broadcast has ended, or is in another worker's hands. They take turns, and
// it rests after each step for as long as that took, which leaves Postgres to other events.
func (r Runner) Run(ctx context.Context) error {
	return loop.TakeTurns(ctx, r.DB.ListRunningBroadcasts, func(ctx context.Context, broadcastID string) (bool, error) {
		defer loop.Rest(ctx, time.Now())
		return r.step(ctx, broadcastID)
	})
}

// step holds the broadcast's lock while it publishes in other transactions. If it dies
// before it has saved its progress, the events' source id makes the repeat harmless.
func (r Runner) step(ctx context.Context, broadcastID string) (moved bool, err error) {
	var failure error
	err = r.DB.Write(ctx, func(q *store.Queries) error {
		locked, err := q.TryLockBroadcast(ctx, broadcastID)
		if err != nil || len(locked) == 0 {
			return err
		}
		event := publish.Event{Type: locked[0].Type, Payload: locked[0].Payload, SourceID: locked[0].SourceID}
		accounts, err := q.ListNextBroadcastAccounts(ctx, store.ListNextBroadcastAccountsParams{
			ID: broadcastID, RowLimit: int32(min(stepAccounts, max(1, stepBytes/len(event.Payload)))),
		})
		if err != nil {
			return fmt.Errorf("listing the next accounts: %w", err)
		}
		items := make([]publish.Item, len(accounts))
		for i, account := range accounts {
			items[i] = publish.Item{Account: account, Event: event}
		}
		progress := store.MoveBroadcastParams{ID: broadcastID}
		for i, result := range r.Publisher.PublishAll(ctx, auth.CommandLineOperator(r.DB), items) {
			if fault.Refuses(result.Err) {
				progress.Refused++
			} else if result.Err != nil {
				failure = result.Err
				continue
			}
			progress.AccountIDs, moved = append(progress.AccountIDs, accounts[i]), true
		}
		if err := q.Later().MoveBroadcast(ctx, progress); err != nil {
			return fmt.Errorf("saving the progress: %w", err)
		}
		return q.Later().FinishBroadcast(ctx, broadcastID)
	})
	return moved, errors.Join(err, failure)
}
