package recovery

import (
	"context"
	"time"

	"github.com/waybill-project/waybill/internal/attempt"
	"github.com/waybill-project/waybill/internal/store"
)

// GiveUpAfter is how many of a run's attempts may fail, with no success at the
// endpoint since, before it stops itself.
const GiveUpAfter = 20

// Advance owes a recovery's next sends, or ends it. The caller holds the
// endpoint's lock. It runs in the transaction that records each of the run's
// results, so a run needs no process of its own and survives a restart.
//
// A run is owed at most half of the endpoint's requests in flight, which leaves
// the rest to live events, and at most a second's worth, which bounds the burst
// after a pause.
func Advance(ctx context.Context, q *store.Queries, recoveryID string) error {
	pace, err := q.GetRecoveryPace(ctx, store.GetRecoveryPaceParams{ID: recoveryID, FailureLimit: GiveUpAfter})
	if err != nil {
		return err
	}
	r := pace.Recovery
	if r.Ending != nil || pace.Failures >= GiveUpAfter && r.Taken < r.Total {
		return end(ctx, q, recoveryID, StillDown)
	}
	free := max(1, min(pace.MaxInFlight/2, r.PerSecond)) - int32(pace.Owed)
	if free <= 0 {
		return nil
	}
	items, err := q.ListNextRecoveryItems(ctx, store.ListNextRecoveryItemsParams{
		RecoveryID: recoveryID, Taken: r.Taken, IncludeDelivered: r.IncludeDelivered, RowLimit: free,
	})
	if err != nil {
		return err
	}
	move := store.MoveRecoveryParams{ID: recoveryID, Taken: r.Total, NextAt: r.NextAt}
	if len(items) == int(free) {
		move.Taken = items[len(items)-1].Position
	}
	move.Passed = r.Passed + move.Taken - r.Taken - int64(len(items))
	if move.NextAt.Before(pace.Now) {
		move.NextAt = pace.Now
	}
	sends := make([]store.InsertOwedSendsParams, len(items))
	for i, item := range items {
		sends[i] = store.InsertOwedSendsParams{
			AccountID: r.AccountID, EventID: item.EventID, EndpointID: r.EndpointID, DeliveryID: item.DeliveryID,
			Trigger: attempt.Recovery, RequestedBy: &r.RequestedBy, RecoveryID: &r.ID, DueAt: move.NextAt,
		}
		move.NextAt = move.NextAt.Add(time.Second / time.Duration(r.PerSecond))
	}
	if err := q.MoveRecovery(ctx, move); err != nil {
		return err
	}
	if len(sends) == 0 && pace.Owed == 0 {
		return end(ctx, q, recoveryID, Finished)
	}
	_, err = q.InsertOwedSends(ctx, sends)
	return err
}

// Resume advances every running recovery. One can stall only if retention
// removed all the sends that it was owed.
func Resume(ctx context.Context, db *store.DB) error {
	running, err := db.ListRunningRecoveries(ctx, "")
	for i := 0; err == nil && i < len(running); i++ {
		err = db.Write(ctx, func(q *store.Queries) error {
			if _, err := q.LockEndpoints(ctx, []string{running[i].EndpointID}); err != nil {
				return err
			}
			return Advance(ctx, q, running[i].ID)
		})
	}
	return err
}
