package queue

import (
	"context"
	"time"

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
	state := outage{log: w.config.Log, loop: "reading due sends from Postgres"}
	for {
		next, err := w.wakeDue(ctx)
		state.observe(ctx, err)
		if !pause(ctx, schedulerRest) {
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
	err = w.config.DB.Pipeline(ctx, func(q *store.Queries) error {
		waiting, err := q.ListWaitingEndpoints(ctx, schedulerTick.Seconds())
		for _, e := range waiting {
			if e.Due {
				w.config.Waker.Wake(e.EndpointID)
			}
			next = min(next, time.Duration(e.NextInSeconds*float64(time.Second)))
		}
		return err
	})
	return next, err
}
