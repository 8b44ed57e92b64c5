package resend

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/delivery/action"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// GiveUpAfter is how many of a run's attempts may fail in a row, with no success at
// the endpoint since and no rejection among them, before it stops itself.
const GiveUpAfter = 20

const (
	// passOverLimit is how many members that need no send one step may pass over.
	passOverLimit = 500
	// advanceBatch is how many endpoints one transaction locks, to advance recoveries that have nothing queued.
	advanceBatch = 20
)

// AdvanceRecoveries queues the recoveries' next sends, or ends them. The caller
// holds their endpoints' locks. It runs in the transaction that records each of a
// run's results, so a run needs no process of its own and survives a restart.
func AdvanceRecoveries(ctx context.Context, q *store.Queries, recoveryIDs ...string) error {
	if len(recoveryIDs) == 0 {
		return nil
	}
	paces, err := q.ListRecoveryPaces(ctx, store.ListRecoveryPacesParams{IDs: recoveryIDs, FailureLimit: GiveUpAfter, Rejections: attempt.Rejections, RejectionCodes: attempt.RejectionCodes})
	if err != nil {
		return fmt.Errorf("reading the recoveries' progress: %w", err)
	}
	var steps []step
	for _, pace := range paces {
		if how := ending(pace); how != Running {
			if err := end(ctx, q, pace.Recovery.ID, how); err != nil {
				return err
			}
		} else if s := newStep(pace); s.free > 0 {
			steps = append(steps, s)
		}
	}
	items, err := nextItems(ctx, q, steps)
	if err != nil {
		return err
	}
	// Two runs at one endpoint may both have found a delivery with no send queued.
	queued := map[string]bool{}
	for _, s := range steps {
		if err := s.take(ctx, q, items[s.Recovery.ID], queued); err != nil {
			return fmt.Errorf("advancing recovery %s: %w", s.Recovery.ID, err)
		}
	}
	return nil
}

// ending says why a run must queue no more, or is Running.
func ending(pace store.ListRecoveryPacesRow) RecoveryState {
	switch r := pace.Recovery; {
	case r.Ending != nil:
		return RecoveryState(*r.Ending)
	case action.State(pace.State) == action.Cancelled:
		return Cancelled
	case pace.Off:
		return EndpointOff
	case pace.Failures >= GiveUpAfter && r.Taken < r.Total:
		return StillDown
	}
	return Running
}

// step is one advance of one recovery.
type step struct {
	store.ListRecoveryPacesRow
	// free is how many sends it may queue, and through how many members it has taken if it finds fewer.
	free    int32
	through int64
}

// newStep lets a run queue at most half of the endpoint's cap on requests in
// flight, which leaves the rest to live events. It also queues at most a second's
// worth, which bounds the burst after a pause. For an ordered endpoint it queues one,
// or one for each key, so that an interrupted send is repeated before the next leaves.
func newStep(pace store.ListRecoveryPacesRow) step {
	r := pace.Recovery
	window := max(1, min(pace.MaxInFlight/2, pace.PerSecond))
	if pace.Ordered && !pace.ByKey {
		window = 1
	}
	free := window - int32(pace.Owed)
	return step{pace, free, min(r.Total, r.Taken+int64(free)+passOverLimit)}
}

func (s step) trigger() attempt.Trigger {
	if action.Kind(s.Kind) == action.Replay {
		return attempt.Replay
	}
	return attempt.Recovery
}

func nextItems(ctx context.Context, q *store.Queries, steps []step) (map[string][]store.ListNextRecoveryItemsRow, error) {
	if len(steps) == 0 {
		return nil, nil
	}
	var asked store.ListNextRecoveryItemsParams
	for _, s := range steps {
		r := s.Recovery
		asked.RecoveryIDs, asked.ActionIDs = append(asked.RecoveryIDs, r.ID), append(asked.ActionIDs, r.ActionID)
		asked.EndpointIDs, asked.Triggers = append(asked.EndpointIDs, r.EndpointID), append(asked.Triggers, string(s.trigger()))
		asked.First, asked.Stop = append(asked.First, r.Total-r.Taken), append(asked.Stop, r.Total-s.through)
		asked.RowLimits, asked.ByKey = append(asked.RowLimits, s.free), append(asked.ByKey, s.ByKey)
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

// take queues the items at the recovery's rate, and ends it if nothing is left.
func (s step) take(ctx context.Context, q *store.Queries, items []store.ListNextRecoveryItemsRow, queued map[string]bool) error {
	r := s.Recovery
	move := store.MoveRecoveryParams{ID: r.ID, Taken: s.through, NextAt: r.NextAt}
	if len(items) == int(s.free) {
		move.Taken = r.Total - items[len(items)-1].Place + 1
	}
	if move.NextAt.Before(s.Now) {
		move.NextAt = s.Now
	}
	var sends []sendqueue.NewSend
	busyKeys := s.OwedKeys
	for _, item := range items {
		if item.OrderingKey != "" && slices.Contains(busyKeys, item.OrderingKey) {
			move.Taken = r.Total - item.Place // it goes on from here when that key's result comes
			break
		}
		if queued[item.DeliveryID] {
			continue
		}
		queued[item.DeliveryID], busyKeys = true, append(busyKeys, item.OrderingKey)
		sends = append(sends, sendqueue.NewSend{
			DeliveryID: item.DeliveryID, Trigger: s.trigger(), RequestedBy: &s.Actor, RecoveryID: &r.ID, DueAt: move.NextAt, KnownSuccessAt: item.KnownSuccessAt,
		})
		move.NextAt = move.NextAt.Add(time.Second / time.Duration(s.PerSecond))
	}
	move.Passed = r.Passed + move.Taken - r.Taken - int64(len(sends))
	if err := q.Later().MoveRecovery(ctx, move); err != nil {
		return err
	}
	if len(sends) > 0 || s.Owed > 0 || move.Taken < r.Total {
		return sendqueue.Add(ctx, q, sends)
	}
	return end(ctx, q, r.ID, Finished)
}

// ResumeRecoveries advances the recoveries that have nothing queued, and so wait for no result. Such a one has
// just begun among many, or has a long stretch to pass over, or has lost its sends to a withdrawal or to retention.
func ResumeRecoveries(ctx context.Context, db *store.DB) error {
	for {
		idle, err := db.ListIdleRecoveries(ctx, 50*advanceBatch)
		if err != nil || len(idle) == 0 {
			return err
		}
		for batch := range slices.Chunk(idle, advanceBatch) {
			if err := db.Pipeline(ctx, func(q *store.Queries) error { return resume(ctx, q, batch) }); err != nil {
				return err
			}
		}
	}
}

func resume(ctx context.Context, q *store.Queries, idle []store.ListIdleRecoveriesRow) error {
	var recoveryIDs, endpointIDs []string
	for _, run := range idle {
		recoveryIDs, endpointIDs = append(recoveryIDs, run.ID), append(endpointIDs, run.EndpointID)
	}
	if _, err := sendqueue.Lock(ctx, q, endpointIDs...); err != nil {
		return err
	}
	return AdvanceRecoveries(ctx, q, recoveryIDs...)
}
