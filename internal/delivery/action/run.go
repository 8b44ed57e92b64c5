package action

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/store"
)

// Member is an event or an account, with its place in the list.
type Member = store.ListNextMembersRow

// Step is what one transaction did. It dealt with the first Members of those that it was offered, one at least.
type Step struct {
	Members        int
	Worked, Failed int64
	// Wake lists the endpoints to wake after the commit.
	Wake []string
}

// Runner does the work of some kinds of action in small steps, so that it survives a restart. Any number may run at once.
type Runner struct {
	DB    *store.DB
	Wake  func(endpointIDs ...string)
	Kinds []Kind
	// Offer is the most members in a step, and so bounds how long a cancellation waits.
	Offer int32
	// Step runs under the action's lock.
	Step func(ctx context.Context, q *store.Queries, a Action, next []Member) (Step, error)
}

// Run works until every action has ended, or is in another worker's hands. They take turns, and
// it rests after each step for as long as that took, which leaves Postgres to live events.
func (r Runner) Run(ctx context.Context) error {
	running := func(ctx context.Context) ([]string, error) { return r.DB.ListRunningActions(ctx, names(r.Kinds)) }
	return loop.TakeTurns(ctx, running, func(ctx context.Context, actionID string) (moved bool, err error) {
		defer loop.Rest(ctx, time.Now())
		var step Step
		err = r.DB.Pipeline(ctx, func(q *store.Queries) error {
			locked, err := q.TryLockAction(ctx, actionID)
			if err != nil || len(locked) == 0 {
				return err
			}
			step, err = r.step(ctx, q, fromRow(locked[0]))
			return err
		})
		if err == nil && len(step.Wake) > 0 {
			r.Wake(step.Wake...)
		}
		return step.Members > 0, err
	})
}

func (r Runner) step(ctx context.Context, q *store.Queries, a Action) (step Step, err error) {
	next, err := q.ListNextMembers(ctx, store.ListNextMembersParams{ActionID: a.ID, Remaining: a.Remaining(), RowLimit: r.Offer})
	if err != nil {
		return step, fmt.Errorf("listing the next members: %w", err)
	}
	var remaining int64
	if len(next) > 0 {
		if step, err = r.Step(ctx, q, a, next); err != nil {
			return step, err
		}
		last := next[step.Members-1]
		remaining, a.LastAccount = last.Place-1, last.AccountID
	}
	move := store.MoveActionParams{ID: a.ID, Worked: a.Worked + step.Worked, Failed: a.Failed + step.Failed, LastAccount: a.LastAccount}
	move.Passed = a.Total - remaining - move.Worked - move.Failed
	if err := q.Later().MoveAction(ctx, move); err != nil || remaining > 0 {
		return step, err
	}
	_, err = End(ctx, q, Finished, a.ID)
	return step, err
}
