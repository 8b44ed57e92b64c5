// Package retention removes history, then events, when they have grown old, and
// accounts that were deleted. It works in short transactions, so that delivery
// goes on beside it.
package retention

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/waybill-project/waybill/internal/store"
)

const batch = 500

// Periods says how long things are kept. Attempts is never the longer.
type Periods struct {
	Attempts, Events time.Duration
}

// Prune removes all that is past its time. It returns early if another process is pruning.
func Prune(ctx context.Context, db *store.DB, keep Periods) error {
	now, err := db.Now(ctx)
	if err == nil {
		err = pruneHistory(ctx, db, now.Add(-keep.Attempts))
	}
	if err == nil {
		err = pruneEvents(ctx, db, now.Add(-keep.Events))
	}
	if errors.Is(err, errBusy) {
		return nil
	}
	return err
}

var errBusy = errors.New("another process is pruning")

// repeat runs a step, each time in a transaction of its own, until it has no more to do.
func repeat(ctx context.Context, db *store.DB, step func(*store.Queries) (more bool, err error)) (err error) {
	for more := true; more && err == nil; {
		err = db.Pipeline(ctx, func(q *store.Queries) error {
			if alone, err := q.TryPruningLock(ctx); !alone {
				return cmp.Or(err, errBusy)
			}
			more, err = step(q)
			return err
		})
	}
	return err
}

// pruneHistory moves the mark first, so that a delivery whose attempts have gone
// reads as expired, and never as skipped.
func pruneHistory(ctx context.Context, db *store.DB, before time.Time) error {
	var endpoints []string
	err := repeat(ctx, db, func(q *store.Queries) (more bool, err error) {
		if endpoints, err = q.ListEndpointsWithOldAttempts(ctx, before); err == nil {
			err = q.DeleteOldRecoveries(ctx, before)
		}
		if err != nil {
			return false, err
		}
		return false, q.MoveHistoryMark(ctx, before)
	})
	for i := 0; err == nil && i < len(endpoints); i++ {
		// The place moves past attempts that must stay, so they hold up no others.
		place := store.ListOldAttemptsParams{EndpointID: endpoints[i], Before: before, RowLimit: batch}
		err = repeat(ctx, db, func(q *store.Queries) (bool, error) {
			old, err := q.ListOldAttempts(ctx, place)
			if err != nil || len(old) == 0 {
				return false, err
			}
			ids := make([]string, len(old))
			for i, a := range old {
				ids[i] = a.DeliveryID
			}
			pruned, err := q.PruneAttempts(ctx, store.PruneAttemptsParams{DeliveryIDs: ids, Before: before})
			if place.After = old[len(old)-1].SentAt; pruned > 0 {
				place.After = place.After.Add(-time.Microsecond) // others may share that instant
			}
			return len(old) == batch, err
		})
	}
	if err != nil {
		return err
	}
	return repeat(ctx, db, func(q *store.Queries) (bool, error) {
		n, err := q.ForgetExpiredSkips(ctx, store.ForgetExpiredSkipsParams{Before: before, RowLimit: batch})
		return n == batch, err
	})
}

func pruneEvents(ctx context.Context, db *store.DB, before time.Time) error {
	accounts, err := db.ListAccountsToPrune(ctx, before)
	for i := 0; err == nil && i < len(accounts); i++ {
		a := accounts[i]
		if a.Deleting {
			err = purge(ctx, db, a.ID)
			continue
		}
		err = repeat(ctx, db, func(q *store.Queries) (bool, error) { return deleteEvents(ctx, q, a.ID, before, false) })
		if err == nil {
			err = db.Write(ctx, func(q *store.Queries) error {
				if _, err := q.LockEventCounters(ctx, []string{a.ID}); err != nil {
					return err
				}
				return q.DeleteUnusedEndpoints(ctx, a.ID)
			})
		}
	}
	return err
}

// deleteEvents removes a batch with all that hangs from it, sends that are owed
// too. Those go only under their endpoint's lock.
func deleteEvents(ctx context.Context, q *store.Queries, accountID string, before time.Time, evenInFlight bool) (more bool, err error) {
	ids, err := q.ListOldEvents(ctx, store.ListOldEventsParams{AccountID: accountID, Before: before, RowLimit: batch / 2})
	if err != nil || len(ids) == 0 {
		return false, err
	}
	owed, err := q.ListEndpointsOwedEvents(ctx, ids)
	if err == nil && len(owed) > 0 {
		_, err = q.LockEndpoints(ctx, owed)
	}
	if err != nil {
		return false, err
	}
	deleted, err := q.DeleteEvents(ctx, store.DeleteEventsParams{EventIDs: ids, EvenInFlight: evenInFlight})
	return deleted > 0, err
}
