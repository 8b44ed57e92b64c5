package worker

import (
	"context"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/sendqueue"
)

const (
	// schedulerTick is the longest that due work waits when its wake-up is lost.
	schedulerTick = 500 * time.Millisecond
	// schedulerRest bounds how often the scheduler looks while retries fall due
	// one after another.
	schedulerRest = 20 * time.Millisecond
	longestRest   = 2 * time.Second
)

// runScheduler wakes every endpoint with a send due, and sleeps until the next
// falls due. It reads Postgres alone, so it also refills a Redis that was emptied.
func (w *Worker) runScheduler(ctx context.Context) {
	failures := loop.FailureLog{Log: w.config.Log, Doing: "reading due sends from Postgres"}
	for {
		began := time.Now()
		next, err := w.wakeDue(ctx)
		failures.Observe(ctx, err)
		// With a crowd to look through, looking takes a fifth of the time at most.
		rest := min(max(schedulerRest, 4*time.Since(began)), longestRest)
		if !loop.Pause(ctx, rest) {
			return
		}
		select {
		case <-ctx.Done():
		case <-w.nudge:
		case <-time.After(next - rest):
		}
	}
}

func (w *Worker) wakeDue(ctx context.Context) (next time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	return sendqueue.Due(ctx, w.config.DB.Pipeline, schedulerTick, func(due []string) error {
		w.config.Waker.WakeDue(slices.DeleteFunc(due, func(endpointID string) bool {
			e, known := w.endpoints.peek(endpointID)
			return known && w.room.isQueued(e)
		})...)
		return nil
	})
}
