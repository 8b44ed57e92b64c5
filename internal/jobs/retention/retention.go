// Package retention removes history, then events, when they have grown old, and
// accounts that were deleted. It works in short transactions, so that delivery
// goes on beside it.
package retention

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
)

const batch = 500

// Periods says how long things are kept, unless an account has a shorter retention. Attempts is never the longer.
type Periods struct {
	Attempts, Events time.Duration
}

// Prune removes all that is past its time. It returns early if another process is pruning.
func Prune(ctx context.Context, db *store.DB, keep Periods) error {
	return (&Pruner{DB: db, Keep: keep}).Round(ctx)
}

// Pruner prunes in rounds. It is not safe for concurrent use.
type Pruner struct {
	DB   *store.DB
	Keep Periods

	endpoints, accounts sweep
}

// Round is Prune the first time. Later rounds look for old attempts and events
// in the next slice of the endpoints and accounts.
func (p *Pruner) Round(ctx context.Context) error {
	if err := p.prune(ctx); !errors.Is(err, errBusy) {
		return err
	}
	return nil
}

var errBusy = errors.New("another process is pruning")

func (p *Pruner) prune(ctx context.Context) error {
	db := p.DB
	now, err := db.Now(ctx)
	if err != nil {
		return fmt.Errorf("reading the time: %w", err)
	}
	if err := p.pruneHistory(ctx, now); err != nil {
		return err
	}
	if err := p.pruneEvents(ctx, now); err != nil {
		return err
	}
	return prunePeriods(ctx, p.DB, now.Add(-p.Keep.Events))
}

// prunePeriods deletes the revisions of endpoints, the holds and the incidents that ended before every event that is kept.
func prunePeriods(ctx context.Context, db *store.DB, before time.Time) error {
	return repeat(ctx, db, func(q *store.Queries) (more bool, err error) {
		deleted, err := q.DeleteOldPeriods(ctx, store.DeleteOldPeriodsParams{Before: before, RowLimit: batch})
		if err != nil {
			return false, fmt.Errorf("deleting old revisions, holds and incidents: %w", err)
		}
		return deleted > 0, nil
	})
}

// repeat is store.Repeat under the lock that keeps two processes from pruning at once.
func repeat(ctx context.Context, db *store.DB, step func(*store.Queries) (more bool, err error)) error {
	return store.Repeat(ctx, db.Pipeline, func(q *store.Queries) (bool, error) {
		alone, err := q.TryPruningLock(ctx)
		if err != nil {
			return false, fmt.Errorf("taking the pruning lock: %w", err)
		}
		if !alone {
			return false, errBusy
		}
		return step(q)
	})
}

// pruneHistory moves history_pruned_before first, so that a delivery whose
// attempts have gone reads as expired, and never as skipped.
func (p *Pruner) pruneHistory(ctx context.Context, now time.Time) error {
	db, before := p.DB, now.Add(-p.Keep.Attempts)
	err := repeat(ctx, db, func(q *store.Queries) (more bool, err error) {
		if err := q.DeleteOldRecoveries(ctx, before); err != nil {
			return false, fmt.Errorf("deleting old recoveries: %w", err)
		}
		if err := q.MoveHistoryMark(ctx, before); err != nil {
			return false, fmt.Errorf("saving how far history is pruned: %w", err)
		}
		return false, nil
	})
	if err != nil {
		return err
	}
	err = p.endpoints.advance(now, p.Keep.Attempts, func(after string) (last string, err error) {
		var found store.FindEndpointsWithOldAttemptsRow
		err = db.Pipeline(ctx, func(q *store.Queries) (err error) {
			found, err = q.FindEndpointsWithOldAttempts(ctx, store.FindEndpointsWithOldAttemptsParams{After: after, Before: before, RowLimit: sliceSize})
			return err
		})
		if err != nil {
			return "", fmt.Errorf("listing endpoints with old attempts: %w", err)
		}
		for _, endpointID := range found.IDs {
			if err := pruneAttempts(ctx, db, endpointID, before); err != nil {
				return "", fmt.Errorf("pruning the attempts of %s: %w", endpointID, err)
			}
		}
		return found.Last, nil
	})
	if err != nil {
		return err
	}
	return repeat(ctx, db, func(q *store.Queries) (bool, error) { return sendqueue.ForgetSkipped(ctx, q, before) })
}

func pruneAttempts(ctx context.Context, db *store.DB, endpointID string, before time.Time) error {
	// The cursor skips attempts that cannot be pruned yet.
	cursor := store.ListOldAttemptsParams{EndpointID: endpointID, Before: before, RowLimit: batch}
	return repeat(ctx, db, func(q *store.Queries) (bool, error) {
		old, err := q.ListOldAttempts(ctx, cursor)
		if err != nil || len(old) == 0 {
			return false, err
		}
		ids := each.Map(old, func(a store.ListOldAttemptsRow) string { return a.DeliveryID })
		pruned, err := q.PruneAttempts(ctx, store.PruneAttemptsParams{DeliveryIDs: ids, Before: before})
		if err != nil {
			return false, err
		}
		cursor.After = old[len(old)-1].SentAt
		if len(pruned) > 0 {
			cursor.After = cursor.After.Add(-time.Microsecond) // other attempts may share that instant
		}
		return len(old) == batch, sendqueue.ForgetPruned(ctx, q, pruned)
	})
}

func (p *Pruner) pruneEvents(ctx context.Context, now time.Time) error {
	db, before := p.DB, now.Add(-p.Keep.Events)
	closed, err := db.ListClosedAccounts(ctx)
	if err != nil {
		return fmt.Errorf("listing closed accounts: %w", err)
	}
	for _, accountID := range closed {
		if err := purge(ctx, db, accountID); err != nil {
			return fmt.Errorf("purging account %s: %w", accountID, err)
		}
	}
	return p.accounts.advance(now, p.Keep.Events, func(after string) (last string, err error) {
		var found store.FindAccountsWithOldEventsRow
		err = db.Pipeline(ctx, func(q *store.Queries) (err error) {
			found, err = q.FindAccountsWithOldEvents(ctx, store.FindAccountsWithOldEventsParams{After: after, Before: before, RowLimit: sliceSize})
			return err
		})
		if err != nil {
			return "", fmt.Errorf("listing accounts with old events: %w", err)
		}
		for _, accountID := range found.IDs {
			if err := pruneAccount(ctx, db, accountID, before); err != nil {
				return "", fmt.Errorf("pruning account %s: %w", accountID, err)
			}
		}
		return found.Last, nil
	})
}

// pruneAccount deletes an account's old events, and then the deleted endpoints
// and callback hosts that no delivery refers to any more.
func pruneAccount(ctx context.Context, db *store.DB, accountID string, before time.Time) error {
	err := repeat(ctx, db, func(q *store.Queries) (bool, error) { return deleteEvents(ctx, q, accountID, before, false) })
	if err != nil {
		return err
	}
	err = repeat(ctx, db, func(q *store.Queries) (bool, error) { return deletePastOwnRetention(ctx, q, accountID) })
	if err != nil {
		return err
	}
	return db.Write(ctx, func(q *store.Queries) error {
		if err := q.LockEventCounters(ctx, []string{accountID}); err != nil {
			return fmt.Errorf("locking its counter: %w", err)
		}
		if err := q.DeleteUnusedEndpoints(ctx, accountID); err != nil {
			return fmt.Errorf("deleting unused endpoints: %w", err)
		}
		return nil
	})
}

// deleteEvents deletes a batch of events, with their deliveries, attempts and queued sends.
func deleteEvents(ctx context.Context, q *store.Queries, accountID string, before time.Time, evenInFlight bool) (more bool, err error) {
	ids, err := q.ListOldEvents(ctx, store.ListOldEventsParams{AccountID: accountID, Before: before, RowLimit: batch / 2})
	if err != nil {
		return false, fmt.Errorf("listing old events: %w", err)
	}
	if len(ids) == 0 {
		return false, nil
	}
	// Another process may have just deleted the same ones, and an account's purge must not take that for the end.
	deleted, err := sendqueue.DeleteEvents(ctx, q, ids, evenInFlight)
	return deleted > 0 || evenInFlight, err
}

// deletePastOwnRetention is deleteEvents for an account's own retention. Just after that
// was shortened it stops at the first event with a queued send, whose warning is still new.
func deletePastOwnRetention(ctx context.Context, q *store.Queries, accountID string) (more bool, err error) {
	old, err := q.ListEventsPastOwnRetention(ctx, store.ListEventsPastOwnRetentionParams{AccountID: accountID, RowLimit: batch / 2})
	if err != nil {
		return false, fmt.Errorf("listing the events past its own retention: %w", err)
	}
	var ids []string
	mark := store.MoveEventMarkParams{AccountID: accountID}
	for _, event := range old {
		if event.Spared {
			break
		}
		ids, mark.Until = append(ids, event.ID), event.CreatedAt
	}
	if len(ids) == 0 {
		return false, nil
	}
	deleted, err := sendqueue.DeleteEvents(ctx, q, ids, false)
	if err != nil || deleted == 0 {
		return false, err
	}
	if err := q.MoveEventMark(ctx, mark); err != nil {
		return false, fmt.Errorf("saving how far its events are deleted: %w", err)
	}
	return true, nil
}
