// Package upkeep is the slow background work of a worker. Every job is safe to
// run in several processes at once.
package upkeep

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/waybill-project/waybill/internal/alert"
	"github.com/waybill-project/waybill/internal/endpoint"
	"github.com/waybill-project/waybill/internal/recovery"
	"github.com/waybill-project/waybill/internal/retention"
	"github.com/waybill-project/waybill/internal/staff"
)

const tick = 10 * time.Second

// Upkeep is what the jobs need.
type Upkeep struct {
	alert.Watch
	Keep retention.Periods
}

type job = func(context.Context) error

// lanes groups the jobs, so that a slow mail server or a long pruning holds up nothing else.
func (u Upkeep) lanes() [][]job {
	return [][]job{
		{
			u.Endpoints, u.Deliveries, u.moveLines, u.DB.FoldTallies, u.DB.DeleteExpiredLogins,
			func(ctx context.Context) error { return recovery.Resume(ctx, u.DB) },
			func(ctx context.Context) error { return staff.CloseExpiredVisits(ctx, u.DB) },
		},
		{func(ctx context.Context) error { return retention.Prune(ctx, u.DB, u.Keep) }},
		{u.SendMail},
	}
}

// moveLines moves a line whose front went without a result, as when retention
// removed it, and ends one whose endpoint no longer has any.
func (u Upkeep) moveLines(ctx context.Context) error {
	lines, err := u.DB.ListEndpointsWithLines(ctx)
	for _, line := range lines {
		if !line.InUse {
			err = cmp.Or(err, endpoint.Settle(ctx, u.DB, line.ID))
		}
		u.Wake(line.ID)
	}
	return err
}

func runAll(ctx context.Context, jobs []job) (err error) {
	for _, do := range jobs {
		err = cmp.Or(err, do(ctx))
	}
	return err
}

// Once does every job once.
func (u Upkeep) Once(ctx context.Context) error { return runAll(ctx, slices.Concat(u.lanes()...)) }

// Run does every job now, and then every ten seconds, until ctx ends.
func (u Upkeep) Run(ctx context.Context) error {
	var running sync.WaitGroup
	for _, lane := range u.lanes() {
		running.Go(func() {
			for ticks := time.Tick(tick); ctx.Err() == nil; {
				if err := runAll(ctx, lane); err != nil && ctx.Err() == nil {
					u.Log.Warn("background work failed, and will be tried again", "error", err)
				}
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
