package worker

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/sendqueue"
)

// runReporter tells Postgres each second what the worker is full of, if anything, for the doctor, the metrics and the pages.
func (w *Worker) runReporter(ctx context.Context) {
	failures := loop.FailureLog{Log: w.config.Log, Doing: "telling Postgres that this worker is full"}
	for name := rand.Text(); loop.Pause(ctx, time.Second); {
		if full := w.room.crowds(); len(full) > 0 {
			brief, cancel := context.WithTimeout(ctx, 10*time.Second)
			failures.Observe(ctx, sendqueue.ReportFull(brief, w.config.DB, name, full))
			cancel()
		}
	}
}
