// Package jobs is a worker's slow loop: alerts, retention and other background
// work. Every job is safe to run in several processes at once.
package jobs

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/action"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/consent"
	"github.com/waybill-project/waybill/internal/identity/staff"
	"github.com/waybill-project/waybill/internal/identity/submission"
	"github.com/waybill-project/waybill/internal/jobs/alert"
	"github.com/waybill-project/waybill/internal/jobs/broadcast"
	"github.com/waybill-project/waybill/internal/jobs/bulk"
	"github.com/waybill-project/waybill/internal/jobs/retention"
	"github.com/waybill-project/waybill/internal/jobs/sealing"
	"github.com/waybill-project/waybill/internal/report/fleet"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
)

const (
	slow = 10 * time.Second
	// quick is for work that a person may be watching.
	quick = time.Second
)

// Loop holds what the jobs need.
type Loop struct {
	alert.Alerter
	Keep retention.Periods
}

type job struct {
	name string
	run  func(context.Context) error
}

// lane is jobs that run in turn. Each lane has its own goroutine, so that a slow
// mail server or a long pruning holds up nothing else.
type lane struct {
	every time.Duration
	jobs  []job
}

func (l Loop) lanes(alerts func(context.Context) error) []lane {
	expiry := alert.ExpiryWatch{Alerter: l.Alerter, Keep: l.Keep.Events}
	sunsets := alert.SunsetWatch{Alerter: l.Alerter}
	pruner := retention.Pruner{DB: l.DB, Keep: l.Keep}
	return []lane{
		{quick, []job{{"bulk actions", bulk.Runner{DB: l.DB, Wake: l.Wake}.Run}}},
		{quick, []job{{"recoveries", func(ctx context.Context) error { return resend.ResumeRecoveries(ctx, l.DB) }}}},
		{quick, []job{{"broadcasts", broadcast.Runner{DB: l.DB, Publisher: l.Publisher}.Run}}},
		{quick, []job{
			{"counts", func(ctx context.Context) error { return fleet.FoldCounts(ctx, l.DB) }},
			{"released holds", func(ctx context.Context) error { return sendqueue.Release(ctx, l.DB) }},
		}},
		{quick, []job{{"sunsets", func(ctx context.Context) error { return endpoint.EndVersions(ctx, l.DB) }}}},
		{quick, []job{{"stale events", func(ctx context.Context) error { return sendqueue.DropStale(ctx, l.DB) }}}},
		{slow, []job{
			{"fleet alerts", l.Fleet},
			{"downgrade alerts", l.Downgrades},
			{"switched-off alerts", l.Switches},
			{"endpoint alerts", alerts},
			{"delivery alerts", l.Deliveries},
			{"ordered queues", func(ctx context.Context) error { return sendqueue.ResumeOrdered(ctx, l.DB, l.Wake) }},
			{"chart tallies", l.foldTallies},
			{"expired integrations", func(ctx context.Context) error { return endpoint.CutOffExpired(ctx, l.DB) }},
			{"expired logins", l.DB.DeleteExpiredLogins},
			{"sent forms", func(ctx context.Context) error { return submission.Prune(ctx, l.DB) }},
			{"expired impersonations", func(ctx context.Context) error { return staff.CloseExpiredImpersonations(ctx, l.DB) }},
			{"expired requests for access", func(ctx context.Context) error { return consent.CloseExpired(ctx, l.DB) }},
		}},
		{slow, []job{{"audit numbers", func(ctx context.Context) error { return audit.Number(ctx, l.DB) }}}},
		{slow, []job{
			{"expiry warnings", expiry.Round},
			{"expiring keys", l.Keys},
			{"sunset warnings", sunsets.Round},
			{"retention", pruner.Round},
			{"old fleet counts", l.DB.PruneFleetCounts},
			{"ended actions", func(ctx context.Context) error { return action.Tidy(ctx, l.DB, time.Now().Add(-l.Keep.Events)) }},
		}},
		{slow, []job{{"sealing", func(ctx context.Context) error { return sealing.Run(ctx, l.DB) }}}},
		{slow, []job{{"alert mail", l.SendMail}}},
	}
}

// foldTallies rules out a sequential scan. The planner cannot tell that the old
// rows are all whole hours, and would read the table to find no old minutes.
func (l Loop) foldTallies(ctx context.Context) error {
	return l.DB.Pipeline(ctx, func(q *store.Queries) error { return q.FoldTallies(ctx) })
}

// runAll runs every job, whatever became of those before it, and logs each failure.
func (l Loop) runAll(ctx context.Context, jobs []job) error {
	var failures []error
	for _, j := range jobs {
		err := loop.Guard(func() error { return j.run(ctx) })
		if err == nil {
			continue
		}
		failures = append(failures, fmt.Errorf("%s: %w", j.name, err))
		if ctx.Err() == nil {
			l.Log.Warn("a background job failed, and will be tried again", "job", j.name, "error", err)
		}
	}
	return errors.Join(failures...)
}

// Once runs every job once, over all accounts and endpoints, and returns the errors of all that failed.
func (l Loop) Once(ctx context.Context) error {
	var all []job
	for _, lane := range l.lanes(l.AllEndpoints) {
		all = append(all, lane.jobs...)
	}
	return l.runAll(ctx, all)
}

// Run runs every job now, and then at its lane's tick, until ctx ends.
func (l Loop) Run(ctx context.Context) error {
	var running sync.WaitGroup
	for _, lane := range l.lanes(l.Endpoints) {
		running.Go(func() {
			for ticks := time.Tick(lane.every); ctx.Err() == nil; {
				_ = l.runAll(ctx, lane.jobs) // it has logged them
				select {
				case <-ctx.Done():
				case <-ticks:
				}
			}
		})
	}
	running.Wait()
	return nil
}
