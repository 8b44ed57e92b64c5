// Package jobs is a worker's slow loop: alerts, retention and other background
// work. Every job is safe to run in several processes at once.
package jobs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/delivery/sendqueue"
	"github.com/waybill-project/waybill/internal/identity/staff"
	"github.com/waybill-project/waybill/internal/identity/submission"
	"github.com/waybill-project/waybill/internal/jobs/alert"
	"github.com/waybill-project/waybill/internal/jobs/broadcast"
	"github.com/waybill-project/waybill/internal/jobs/bulk"
	"github.com/waybill-project/waybill/internal/jobs/retention"
	"github.com/waybill-project/waybill/internal/report/fleet"
	"github.com/waybill-project/waybill/internal/store"
)

// The first lanes, which a person may be watching, run at quickTick.
const (
	tick       = 10 * time.Second
	quickTick  = time.Second
	quickLanes = 3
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

// lanes groups the jobs. Each lane has its own goroutine, so that a slow mail
// server or a long pruning holds up nothing else.
func (l Loop) lanes(alerts func(context.Context) error) [][]job {
	pruner := retention.Pruner{DB: l.DB, Keep: l.Keep}
	return [][]job{
		{{"bulk actions", bulk.Runner{DB: l.DB, Wake: l.Wake}.Run}},
		{{"broadcasts", broadcast.Runner{DB: l.DB, Publisher: l.Publisher}.Run}},
		{
			{"counts", func(ctx context.Context) error { return fleet.FoldCounts(ctx, l.DB) }},
			{"released holds", func(ctx context.Context) error { return sendqueue.Release(ctx, l.DB) }},
		},
		{
			{"fleet alerts", l.Fleet},
			{"switched-off alerts", l.Switches},
			{"endpoint alerts", alerts},
			{"delivery alerts", l.Deliveries},
			{"ordered queues", func(ctx context.Context) error { return sendqueue.ResumeOrdered(ctx, l.DB, l.Wake) }},
			{"chart tallies", l.foldTallies},
			{"expired logins", l.DB.DeleteExpiredLogins},
			{"sent forms", func(ctx context.Context) error { return submission.Prune(ctx, l.DB) }},
			{"recoveries", func(ctx context.Context) error { return resend.ResumeRecoveries(ctx, l.DB) }},
			{"expired impersonations", func(ctx context.Context) error { return staff.CloseExpiredImpersonations(ctx, l.DB) }},
		},
		{
			{"retention", pruner.Round},
			{"old fleet counts", l.DB.PruneFleetCounts},
			{"old broadcasts", func(ctx context.Context) error { return l.DB.PruneBroadcasts(ctx, time.Now().Add(-l.Keep.Events)) }},
			{"old bulk actions", func(ctx context.Context) error { return bulk.Prune(ctx, l.DB, time.Now().Add(-l.Keep.Events)) }},
		},
		{{"alert mail", l.SendMail}},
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
	return l.runAll(ctx, slices.Concat(l.lanes(l.AllEndpoints)...))
}

// Run runs every job now, and then at its lane's tick, until ctx ends.
func (l Loop) Run(ctx context.Context) error {
	var running sync.WaitGroup
	for i, lane := range l.lanes(l.Endpoints) {
		every := tick
		if i < quickLanes {
			every = quickTick
		}
		running.Go(func() {
			for ticks := time.Tick(every); ctx.Err() == nil; {
				_ = l.runAll(ctx, lane) // it has logged them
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
