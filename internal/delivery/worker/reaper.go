package worker

import (
	"context"
	"sync"
	"time"

	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

const reaperTick = time.Second

// runReaper records each lease that has run out as an interrupted attempt, so
// that a receiver never sees a request that the history lacks.
func (w *Worker) runReaper(ctx context.Context) {
	failures := loop.FailureLog{Log: w.config.Log, Doing: "reading expired leases from Postgres"}
	lastOutage := time.Now().Add(-time.Hour) // longer ago than any lease lasts
	for loop.Pause(ctx, reaperTick) {
		err := w.reap(ctx, time.Since(lastOutage))
		if err != nil {
			lastOutage = time.Now()
		}
		failures.Observe(ctx, err)
	}
}

func (w *Worker) reap(ctx context.Context, reachableFor time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	var expired []sendqueue.Expired
	err := w.config.DB.Pipeline(ctx, func(q *store.Queries) (err error) {
		expired, err = sendqueue.ListExpired(ctx, q, reachableFor, maxInFlight)
		return err
	})
	if err != nil || len(expired) == 0 {
		return err
	}
	w.config.Log.Warn("leases ran out without a result; recording them as interrupted", "count", len(expired))
	var records sync.WaitGroup
	for _, row := range expired {
		records.Go(func() {
			// One try is enough: the next round finds a lease whose endpoint was locked.
			e := entry{account: row.OwedSend.AccountID, backlog: true, result: &result{
				owed: row.OwedSend, policy: retrypolicy.FromRow(store.RetryPolicyVersion(row.RetryPolicyVersion)).Policy,
				sentAt: *row.OwedSend.LeasedAt, endedAt: row.Now, test: row.Test,
				outcome: attempt.Interruption("the sender stopped before it could record a result"),
			}}
			if err := w.committer.Do(&e, e.lane(), e.cost()); err != nil && !store.Unavailable(err) {
				w.config.Log.Error("could not record an interrupted attempt", "delivery", row.OwedSend.DeliveryID, "error", err)
			}
		})
	}
	records.Wait()
	return nil
}

// runLockBreaker frees the locks of a process that froze. It has its own
// loop, because the reaper may be waiting for one of those locks.
func (w *Worker) runLockBreaker(ctx context.Context) {
	failures := loop.FailureLog{Log: w.config.Log, Doing: "looking for frozen transactions in Postgres"}
	for loop.Pause(ctx, reaperTick) {
		brief, cancel := context.WithTimeout(ctx, 10*time.Second)
		ended, err := w.config.DB.EndFrozenWrites(brief)
		cancel()
		failures.Observe(ctx, err)
		if ended > 0 {
			w.config.Log.Warn("ended the transactions of a process that froze while it held locks", "count", ended)
		}
	}
}
