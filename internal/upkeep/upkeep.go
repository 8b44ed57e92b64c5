// Package upkeep is the slow background work of a worker. Every job is safe to
// run in several processes at once.
package upkeep

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/waybill-project/waybill/internal/endpoint"
	"github.com/waybill-project/waybill/internal/health"
	"github.com/waybill-project/waybill/internal/recovery"
	"github.com/waybill-project/waybill/internal/staff"
	"github.com/waybill-project/waybill/internal/store"
)

const tick = 30 * time.Second

// Upkeep is what the jobs need.
type Upkeep struct {
	DB *store.DB
	// Wake tells the workers of an endpoint that they have something to do for.
	Wake func(endpointIDs ...string)
	Log  *slog.Logger
}

// Run does every job now, and then twice a minute, until ctx ends.
func (u Upkeep) Run(ctx context.Context) error {
	for ticks := time.Tick(tick); ; {
		if err := u.Once(ctx); err != nil && ctx.Err() == nil {
			u.Log.Warn("background work failed, and will be tried again", "error", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
	}
}

// Once does every job once.
func (u Upkeep) Once(ctx context.Context) error {
	return errors.Join(
		u.disableFailing(ctx), recovery.Resume(ctx, u.DB), u.DB.FoldTallies(ctx),
		staff.CloseExpiredVisits(ctx, u.DB), u.DB.DeleteExpiredLogins(ctx),
	)
}

// disableFailing judges each endpoint again under its lock, so that a success
// or an edit that has just been recorded saves it.
func (u Upkeep) disableFailing(ctx context.Context) error {
	failing, err := u.DB.ListFailingEndpoints(ctx)
	for i := 0; err == nil && i < len(failing); i++ {
		e, disabled := failing[i], false
		err = u.DB.Write(ctx, func(q *store.Queries) error {
			if _, err := q.LockEndpoints(ctx, []string{e.ID}); err != nil {
				return err
			}
			h, now, err := health.Judge(ctx, q, e.AccountID, e.ID)
			if disabled = err == nil && h.DisableAt != nil && !h.DisableAt.After(now); !disabled {
				return err
			}
			if err = endpoint.Disable(ctx, q, e.ID, endpoint.Failing); err == nil {
				_, err = endpoint.CancelSends(ctx, q, e.ID)
			}
			return err
		})
		if disabled {
			u.Wake(e.ID) // a claim drops what one batch left
		}
	}
	return err
}
