package resend

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// GiveUpAfter is how many of a run's attempts may fail in a row, with no success at
// the endpoint since and no rejection among them, before it stops itself.
const GiveUpAfter = 20

// passOverLimit is how many items that need no send one step may pass over.
const passOverLimit = 500

// AdvanceRecoveries queues the recoveries' next sends, or ends them. The caller
// holds their endpoints' locks. It runs in the transaction that records each of a
// run's results, so a run needs no process of its own and survives a restart.
//
// It reports whether a run is left with nothing queued, because it has more items
// to pass over. No result will then advance that run, and ResumeRecoveries does.
func AdvanceRecoveries(ctx context.Context, q *store.Queries, recoveryIDs ...string) (stalled bool, err error) {
	if len(recoveryIDs) == 0 {
		return false, nil
	}
	paces, err := q.ListRecoveryPaces(ctx, store.ListRecoveryPacesParams{IDs: recoveryIDs, FailureLimit: GiveUpAfter, Rejections: attempt.Rejections})
	if err != nil {
		return false, fmt.Errorf("reading the recoveries' pace: %w", err)
	}
	var steps []step
	for _, pace := range paces {
		if r := pace.Recovery; r.Ending != nil || pace.Failures >= GiveUpAfter && r.Taken < r.Total {
			if err := end(ctx, q, r.ID, StillDown); err != nil {
				return false, err
			}
		} else if s := newStep(pace); s.free > 0 {
			steps = append(steps, s)
		}
	}
	items, err := nextItems(ctx, q, steps)
	if err != nil {
		return false, err
	}
	for _, s := range steps {
		idle, err := s.take(ctx, q, items[s.Recovery.ID])
		if err != nil {
			return false, fmt.Errorf("advancing recovery %s: %w", s.Recovery.ID, err)
		}
		stalled = stalled || idle
	}
	return stalled, nil
}

// step is one advance of one recovery.
type step struct {
	store.ListRecoveryPacesRow
	// free is how many sends it may queue, and through the last position that it reads.
	free    int32
	through int64
}

// newStep lets a run queue at most half of the endpoint's cap on requests in
// flight, which leaves the rest to live events. It also queues at most a second's
// worth, which bounds the burst after a pause. For an ordered endpoint it queues one,
// so that an interrupted send is repeated before the next leaves.
func newStep(pace store.ListRecoveryPacesRow) step {
	r := pace.Recovery
	window := max(1, min(pace.MaxInFlight/2, r.PerSecond))
	if pace.Ordered {
		window = 1
	}
	free := window - int32(pace.Owed)
	return step{pace, free, min(r.Total, r.Taken+int64(free)+passOverLimit)}
}

func nextItems(ctx context.Context, q *store.Queries, steps []step) (map[string][]store.ListNextRecoveryItemsRow, error) {
	if len(steps) == 0 {
		return nil, nil
	}
	var asked store.ListNextRecoveryItemsParams
	for _, s := range steps {
		asked.RecoveryIDs, asked.IncludeDelivered = append(asked.RecoveryIDs, s.Recovery.ID), append(asked.IncludeDelivered, s.Recovery.IncludeDelivered)
		asked.After, asked.Through, asked.RowLimits = append(asked.After, s.Recovery.Taken), append(asked.Through, s.through), append(asked.RowLimits, s.free)
	}
	rows, err := q.ListNextRecoveryItems(ctx, asked)
	if err != nil {
		return nil, fmt.Errorf("listing the recoveries' next deliveries: %w", err)
	}
	items := map[string][]store.ListNextRecoveryItemsRow{}
	for _, row := range rows {
		items[row.RecoveryID] = append(items[row.RecoveryID], row)
	}
	return items, nil
}

// take queues the items at the recovery's pace, and ends it if nothing is left.
func (s step) take(ctx context.Context, q *store.Queries, items []store.ListNextRecoveryItemsRow) (stalled bool, err error) {
	r := s.Recovery
	move := store.MoveRecoveryParams{ID: r.ID, Taken: s.through, NextAt: r.NextAt}
	if len(items) == int(s.free) {
		move.Taken = items[len(items)-1].Position
	}
	move.Passed = r.Passed + move.Taken - r.Taken - int64(len(items))
	if move.NextAt.Before(s.Now) {
		move.NextAt = s.Now
	}
	sends := make([]sendqueue.NewSend, len(items))
	for i, item := range items {
		sends[i] = sendqueue.NewSend{
			AccountID: r.AccountID, EventID: item.EventID, EndpointID: r.EndpointID, DeliveryID: item.DeliveryID,
			Trigger: attempt.Recovery, RequestedBy: &r.RequestedBy, RecoveryID: &r.ID, DueAt: move.NextAt,
		}
		move.NextAt = move.NextAt.Add(time.Second / time.Duration(r.PerSecond))
	}
	if err := q.Later().MoveRecovery(ctx, move); err != nil {
		return false, err
	}
	switch {
	case len(sends) > 0 || s.Owed > 0:
		return false, sendqueue.Add(ctx, q, sends)
	case move.Taken < r.Total:
		return true, nil
	}
	return false, end(ctx, q, r.ID, Finished)
}

// ResumeRecoveries advances every running recovery. One stalls if it has a long
// stretch to pass over, or if retention removed all the sends that it had queued.
func ResumeRecoveries(ctx context.Context, db *store.DB) error {
	running, err := db.ListRunningRecoveries(ctx)
	if err != nil {
		return fmt.Errorf("listing running recoveries: %w", err)
	}
	for _, run := range running {
		for stalled := true; stalled; {
			err := db.Pipeline(ctx, func(q *store.Queries) error {
				_, err := sendqueue.Lock(ctx, q, run.EndpointID)
				if err != nil {
					return err
				}
				stalled, err = AdvanceRecoveries(ctx, q, run.ID)
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}
