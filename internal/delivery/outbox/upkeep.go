package outbox

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/delivery/outbox/internal/queries"
)

// No index tells marked rows apart, so upkeep reads them all, the refused ones too. It then rests
// for restFactor times as long as that took, which bounds its load however many there are.
const (
	restFactor = 10
	// idleRest is the least rest while no row waits for anything. Only another worker can have changed that.
	idleRest = 2 * time.Second
)

// upkeep says when marked rows are next looked at.
type upkeep struct {
	endedAt time.Time
	rest    time.Duration
	idle    bool
}

func (u *upkeep) due() bool {
	rested := time.Since(u.endedAt)
	return rested >= u.rest && (!u.idle || rested >= idleRest)
}

func (u *upkeep) expectWork() { u.idle = false }

// unfinished is true if the last upkeep stopped at a limit.
func (u *upkeep) unfinished() bool { return u.rest == 0 }

// keepUp moves marked rows on. It may be run by several workers at once.
func (d *Drainer) keepUp(ctx context.Context) error {
	began := time.Now()
	found, err := d.Outbox.table.SurveyMarks(ctx, queries.SurveyMarksParams{
		AccountPrefix: awaitingAccount, StandbyPrefix: awaitingStandby, ServerPrefix: d.server.markPrefix(), Seconds: accountWait.Seconds(),
	})
	if err != nil {
		return fmt.Errorf("looking for marked rows: %w", withCure(err))
	}
	if found.AwaitStandby && d.epoch == 0 { // the worker before this one saw a standby, which may be cut off now
		d.server.expect(1)
	}
	moreWaiting, err := d.keepUpWaiting(ctx, found)
	if err != nil {
		return err
	}
	moreKept, err := d.keepUpKept(ctx, found)
	if err != nil {
		return err
	}
	d.upkeep = upkeep{endedAt: time.Now(), idle: !found.AwaitAccount && !found.AwaitStandby}
	if !moreWaiting && !moreKept {
		d.upkeep.rest = max(idlePause, restFactor*time.Since(began))
	}
	return nil
}

func (d *Drainer) keepUpWaiting(ctx context.Context, found queries.SurveyMarksRow) (more bool, err error) {
	if !found.AwaitAccount {
		d.newAccounts = noneWaitedAt(d.server.Now)
		return false, nil
	}
	more, err = d.release(ctx)
	if more || err != nil || !found.Overdue || d.newAccounts.incomplete {
		return more, err
	}
	return d.expire(ctx)
}

func (d *Drainer) keepUpKept(ctx context.Context, found queries.SurveyMarksRow) (more bool, err error) {
	if found.OfOtherServer {
		more, err = d.takeBack(ctx)
		if more || err != nil {
			return more, err
		}
	} else {
		d.behindKeptRow = nil
	}
	d.epoch = d.server.Epoch
	if !found.AwaitStandby {
		return false, nil
	}
	return d.deleteKept(ctx)
}
