package action

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
)

// End ends those of the actions that are running, and returns them. No step of theirs commits afterwards.
func End(ctx context.Context, q *store.Queries, how State, actionIDs ...string) ([]store.EndActionsRow, error) {
	ended, err := q.EndActions(ctx, store.EndActionsParams{IDs: actionIDs, State: string(how)})
	if err != nil {
		return nil, fmt.Errorf("ending actions: %w", err)
	}
	return ended, nil
}

// Cancel stops an action, and logs the note if it was running. What it has done stays done, and
// requests in flight finish and are counted. If this is cut short, its recoveries end at their next result.
func (a Action) Cancel(ctx context.Context, db *store.DB, by auth.Actor, note audit.Note) error {
	if a.State != Running {
		return nil
	}
	err := db.Write(ctx, func(q *store.Queries) error {
		ended, err := End(ctx, q, Cancelled, a.ID)
		if err != nil || len(ended) == 0 {
			return err
		}
		return audit.RecordAs(ctx, q, by, a.AccountID, note)
	})
	if err != nil || !a.Kind.Resends() {
		return err
	}
	return store.Repeat(ctx, db.Pipeline, func(q *store.Queries) (bool, error) { return cancelRecoveries(ctx, q, a.ID) })
}

func cancelRecoveries(ctx context.Context, q *store.Queries, actionID string) (more bool, err error) {
	running, err := q.ListRunningRecoveriesOfAction(ctx, actionID)
	if err != nil {
		return false, fmt.Errorf("listing the action's recoveries: %w", err)
	}
	var endpointIDs []string
	for _, run := range running {
		endpointIDs = append(endpointIDs, run.EndpointID)
	}
	if _, err := sendqueue.Lock(ctx, q, endpointIDs...); err != nil {
		return false, err
	}
	for _, run := range running {
		if err := sendqueue.EndRecovery(ctx, q, run.ID, string(Cancelled)); err != nil {
			return false, err
		}
	}
	return len(running) > 0, nil
}

// Tidy stores the tallies of replays and recoveries that have ended. It deletes the lists that
// nobody needs, the previews that are too old to start, and the actions that ended before a time.
func Tidy(ctx context.Context, db *store.DB, endedBefore time.Time) error {
	if err := db.Pipeline(ctx, func(q *store.Queries) error { return q.SettleActions(ctx) }); err != nil {
		return fmt.Errorf("storing the tallies of actions: %w", err)
	}
	err := store.Repeat(ctx, db.Pipeline, func(q *store.Queries) (bool, error) {
		return q.DeleteSpentActions(ctx, store.DeleteSpentActionsParams{CountedBefore: time.Now().Add(-previewLife), EndedBefore: endedBefore})
	})
	if err != nil {
		return fmt.Errorf("deleting spent actions: %w", err)
	}
	return nil
}
