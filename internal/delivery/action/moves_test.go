package action_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/delivery/action"
	"github.com/waybill-project/waybill/internal/delivery/hold"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/jobs/bulk"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
)

// A move is what one person does. It runs beside another, so it returns its error and does not end the test.
type move struct {
	name string
	make func(*round, *rand.Rand) error
}

var moves = []move{
	{"replay selected", func(r *round, _ *rand.Rand) error {
		_, err := resend.ReplaySelected(r.ctx, r.DB, r.Waker.Wake, r.scope, r.failed, r.failed)
		return err
	}},
	{"replay all", func(r *round, _ *rand.Rand) error {
		_, err := r.replayAll()
		return err
	}},
	{"replay all, cancel and go on", (*round).cancelAReplay},
	{"recover", func(r *round, random *rand.Rand) error {
		_, err := resend.StartRecovery(r.ctx, r.DB, r.Waker.Wake, r.scope, r.endpoints[random.IntN(2)], resend.RecoveryRequest{Period: always})
		return err
	}},
	{"recover in bulk", func(r *round, _ *rand.Rand) error {
		_, err := r.startBulk(action.Recover)
		return err
	}},
	{"withdraw", func(r *round, _ *rand.Rand) error {
		if _, err := r.startBulk(action.Withdraw, "bad.*"); err != nil {
			return err
		}
		return r.stopped("the withdrawal", func(eventID string) bool { return r.bad[eventID] }, nil)
	}},
	{"withdraw, cancel and go on", func(r *round, _ *rand.Rand) error {
		a, err := r.startBulk(action.Withdraw, "bad.*")
		if err != nil {
			return err
		}
		if a, err = bulk.Cancel(r.ctx, r.DB, r.Operator, a.ID); err != nil || !a.HasRest() {
			return err
		}
		if _, err := bulk.Continue(r.ctx, r.DB, r.Operator, a.ID); err != nil {
			return err
		}
		return r.stopped("the rest of the withdrawal", func(eventID string) bool { return r.bad[eventID] }, nil)
	}},
	{"erase a subject", func(r *round, _ *rand.Rand) error {
		if _, err := bulk.EraseSubject(r.ctx, r.DB, r.Operator, r.scope.Account(), "about-bad.one", ""); err != nil {
			return err
		}
		return r.stopped("the erasure", func(eventID string) bool { return r.bad[eventID] && !r.old[eventID] }, nil)
	}},
	{"hold", func(r *round, random *rand.Rand) error {
		name := fmt.Sprint("hold", random.Uint32())
		if _, err := hold.Place(r.ctx, r.DB, r.Operator, name, hold.Spec{Reason: "A test", Reach: r.reach("bad.*")}); err != nil {
			return err
		}
		return r.stopped("the hold", func(eventID string) bool { return r.bad[eventID] }, func() error { return hold.Release(r.ctx, r.DB, r.Operator, name) })
	}},
	{"suspend", func(r *round, _ *rand.Rand) error {
		suspend := func(on bool) error {
			return account.SetPlan(r.ctx, r.DB, r.Operator, r.scope.Account(), account.PlanChange{Suspended: &on})
		}
		if err := suspend(true); err != nil {
			return err
		}
		return r.stopped("the suspension", func(string) bool { return true }, func() error { return suspend(false) })
	}},
}

var always = input.Period{Since: "2020-01-01"}

// refusedByTheOther is true for what one move may rightly be told because of the other, such as that sending is held.
func refusedByTheOther(err error) bool {
	return fault.Is(err, fault.KindConflict) && !errors.Is(err, action.ErrRecount)
}

func (r *round) reach(eventTypes ...string) hold.Reach {
	return hold.Reach{EventTypes: eventTypes, Accounts: []string{r.scope.Account()}}
}

func (r *round) startBulk(kind action.Kind, eventTypes ...string) (action.Action, error) {
	request := bulk.Request{Kind: string(kind), Period: always, Reach: r.reach(eventTypes...), Reason: "A test"}
	preview, err := bulk.Try(r.ctx, r.DB, r.Operator, request)
	if err != nil {
		return preview.Action, err
	}
	request.PreviewID = preview.ID
	return bulk.Start(r.ctx, r.DB, r.Operator, request)
}

// replayAll has a filter that a delivery still matches once it is delivered.
func (r *round) replayAll() (replayID string, err error) {
	preview, err := resend.PreviewReplay(r.ctx, r.DB, r.scope, "", history.Matches(r.scope, history.DeliveryFilter{Cause: "connect"}))
	if err != nil {
		return "", err
	}
	r.mu.Lock()
	r.copies = r.copies || preview.Standings[action.Standing(history.Delivered)] > 0
	r.mu.Unlock()
	return preview.ID, resend.StartReplay(r.ctx, r.DB, r.Waker.Wake, r.scope, preview.ID)
}

func (r *round) cancelAReplay(random *rand.Rand) error {
	replayID, err := r.replayAll()
	if err != nil {
		return err
	}
	loop.Pause(r.ctx, time.Duration(random.IntN(80))*time.Millisecond)
	if err := resend.CancelReplay(r.ctx, r.DB, r.scope, replayID); err != nil {
		return err
	}
	const itsOwn = "recovery_id IN (SELECT id FROM recoveries WHERE action_id = $2)"
	begun, err := r.begun(itsOwn, replayID)
	if err != nil {
		return err
	}
	sent := func() int64 {
		return int64(r.Count("attempts WHERE account_id = $1 AND "+itsOwn, r.scope.Account(), replayID))
	}
	r.add(stop{"the cancellation", int64(len(begun)), sent, true}, func() error {
		if _, err := resend.ContinueReplay(r.ctx, r.DB, r.Waker.Wake, r.scope, replayID); !refusedByTheOther(err) {
			return err
		}
		return nil
	})
	return nil
}

// A stop allows so many of the requests that it covers: those that had left, or were in flight, when it was accepted.
type stop struct {
	name    string
	allowed int64
	sent    func() int64
	forGood bool
}

// stopped notes a stop on some events that has just been accepted. undo is nil if it is for good.
func (r *round) stopped(name string, covers func(eventID string) bool, undo func() error) error {
	if shown, err := r.feedHas(covers); err != nil || shown {
		return fmt.Errorf("the feed has an event after %s (%w)", name, err)
	}
	begun, err := r.begun("trigger <> $2", "")
	allowed := len(slices.DeleteFunc(begun, func(eventID string) bool { return !covers(eventID) }))
	r.add(stop{name, int64(allowed), func() int64 { return r.count(func(got request) bool { return covers(got.event) }) }, undo == nil}, undo)
	return err
}

func (r *round) add(s stop, undo func() error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stops = append(r.stops, s)
	if undo != nil {
		r.undo = append(r.undo, undo)
	}
}

// begun lists the event of each request that has left or is in flight. The locks wait for the claims that are under way.
func (r *round) begun(where, argument string) (eventIDs []string, err error) {
	err = r.DB.Write(r.ctx, func(q *store.Queries) error {
		if _, err := sendqueue.Lock(r.ctx, q, r.endpoints...); err != nil {
			return err
		}
		return q.Conn().QueryRow(r.ctx, `SELECT array_agg(event_id) FROM (
			SELECT account_id, event_id, trigger, recovery_id FROM attempts WHERE status IS NOT NULL UNION ALL
			SELECT account_id, event_id, trigger, recovery_id FROM owed_sends WHERE lease_token IS NOT NULL) requests
			WHERE account_id = $1 AND `+where, r.scope.Account(), argument).Scan(&eventIDs)
	})
	return eventIDs, err
}
