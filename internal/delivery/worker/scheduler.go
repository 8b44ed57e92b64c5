package worker

import (
	"context"
	"time"

	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
)

const (
	// schedulerTick is the longest that due work waits when its wake-up is lost.
	schedulerTick = 500 * time.Millisecond
	// schedulerRest bounds how often the scheduler looks while retries fall due
	// one after another.
	schedulerRest = 20 * time.Millisecond
)

// runScheduler wakes every endpoint with a send due, and sleeps until the next
// falls due. It reads Postgres alone, so it also refills a Redis that was emptied.
func (w *Worker) runScheduler(ctx context.Context) {
	failures := loop.FailureLog{Log: w.config.Log, Doing: "reading due sends from Postgres"}
	for {
		next, err := w.wakeDue(ctx)
		failures.Observe(ctx, err)
		if !loop.Pause(ctx, schedulerRest) {
			return
		}
		select {
		case <-ctx.Done():
		case <-w.nudge:
		case <-time.After(next - schedulerRest):
		}
	}
}

func (w *Worker) wakeDue(ctx context.Context) (next time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	next = schedulerTick
	err = w.config.DB.Pipeline(ctx, func(q *store.Queries) (err error) {
		var due []string
		due, next, err = sendqueue.Due(ctx, q, schedulerTick)
		w.config.Waker.Wake(due...)
		return err
	})
	return next, err
}
