package worker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/hibiken/asynq"

	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/delivery/wakeup"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

const (
	// turnLength is how long a claim's slots keep taking the endpoint's next sends.
	// A backlog then goes back through Redis, where any worker may take it.
	turnLength = 2 * time.Second
	// shiftLength is how long one handler serves the queues, well inside its task's timeout.
	shiftLength = time.Minute
	// The wait before a locked endpoint is tried again starts at firstLockWait, and
	// doubles. Past lastLockWait, a claim is left to the scheduler.
	firstLockWait = 2 * time.Millisecond
	lastLockWait  = 64 * time.Millisecond
)

// turn is the work that follows from one claim.
type turn struct {
	*Worker
	ends time.Time
	work *sync.WaitGroup
}

// handleWake queues a task's endpoints. Unless another handler is doing so, it then claims for those in the queues as
// room allows, and sends what it leases. It ignores Asynq's context, which ends when Redis goes away: a leased
// send is finished regardless. It never fails, for there is nothing for Asynq to retry; the scheduler wakes whatever is left.
func (w *Worker) handleWake(_ context.Context, task *asynq.Task) error {
	endpointIDs, reason := wakeup.Read(task)
	endpoints, err := w.endpoints.get(endpointIDs, w.readStandings)
	if err != nil {
		w.logClaimError(err)
		return nil
	}
	if !w.room.wake(slices.Collect(maps.Values(endpoints)), reason, time.Now()) {
		return nil
	}
	var work sync.WaitGroup
	defer work.Wait()
	shift, end := context.WithTimeout(w.claiming, shiftLength)
	defer end()
	for {
		slots, more := w.room.serve(time.Now(), shift.Err() != nil)
		for _, e := range claimsOf(slots) {
			work.Go(func() { turn{w, time.Now().Add(turnLength), &work}.claim(e) })
		}
		if !more {
			return nil
		}
		select {
		case <-w.room.changed:
		case <-shift.Done():
		}
	}
}

// claimsOf makes one entry of each lane's slots for an account.
func claimsOf(slots []*slot) []entry {
	type key struct {
		account string
		backlog bool
	}
	claims := map[key]entry{}
	for _, s := range slots {
		k := key{s.endpoint.account, s.class.isBacklog()}
		claims[k] = entry{account: k.account, backlog: k.backlog, claim: append(claims[k].claim, s)}
	}
	return slices.Collect(maps.Values(claims))
}

// readStandings starts from each endpoint's latest attempts, so that a new process need not find out again which hang.
func (w *Worker) readStandings(endpointIDs []string) (map[string]*standing, error) {
	ctx, cancel := context.WithTimeout(w.sending, 10*time.Second)
	defer cancel()
	rows, err := w.config.DB.ListEndpointStandings(ctx, store.ListEndpointStandingsParams{IDs: endpointIDs, RowLimit: failuresInRow})
	if err != nil {
		return nil, fmt.Errorf("reading how the endpoints last fared: %w", err)
	}
	standings := make(map[string]*standing, len(rows))
	for _, row := range rows {
		if standings[row.ID] == nil {
			standings[row.ID] = &standing{id: row.ID, account: row.AccountID}
		}
		if row.DurationMs != nil {
			standings[row.ID].learn(attempt.Outcome{FailureKind: row.FailureKind, Duration: new(time.Duration(*row.DurationMs) * time.Millisecond)}, time.Time{})
		}
	}
	return standings, nil
}

func (w *Worker) logClaimError(err error) {
	// The scheduler reports an outage, once.
	if !store.Unavailable(err) && w.claiming.Err() == nil {
		w.config.Log.Error("could not lease sends", "error", err)
	}
}

// claim leases and sends what is due to the endpoints of the entry's slots.
func (t turn) claim(e entry) {
	for wait := firstLockWait; ; wait *= 2 {
		if err := t.committer.Do(&e, e.lane(), e.cost()); err != nil {
			t.room.free(false, e.claim...)
			t.logClaimError(err)
			return
		}
		t.follow(e)
		e.claim, e.answer = e.busy, answer{}
		if len(e.claim) == 0 {
			return
		}
		if wait == lastLockWait || !loop.Pause(t.claiming, wait) {
			t.room.free(false, e.claim...)
			return
		}
	}
}

// follow sends an entry's leases, each in a goroutine of its own, and frees the slots that got none.
func (t turn) follow(e entry) {
	t.room.free(true, e.unused...)
	if len(e.unfinished) > 0 {
		t.work.Go(func() { t.claim(entry{account: e.account, claim: e.unfinished, heavy: true}) })
	}
	for i := range e.leases {
		t.work.Go(func() { t.keepSending(&e.leases[i]) })
	}
}

// keepSending sends a lease, and then those that its results bring: recording each claims for the slot that it is done with.
func (t turn) keepSending(l *lease) {
	for l != nil {
		result, s := t.send(*l), l.slot
		*l = lease{} // frees the payload, though a slower lease keeps the slice alive
		now := time.Now()
		e := entry{account: result.owed.AccountID, result: &result}
		if t.room.keep(s, result.outcome, now) && now.Before(t.ends) {
			e.claim = []*slot{s}
		}
		e.backlog = s.class.isBacklog()
		e = t.record(e)
		if len(e.claim) == 0 {
			t.room.free(false, s)
			t.config.Waker.WakeDue(result.owed.EndpointID)
			return
		}
		l = nil
		if len(e.leases) > 0 {
			l, e.leases = &e.leases[0], e.leases[1:]
		}
		t.follow(e)
	}
}

// record commits a result, and its entry's claim unless it has to drop that. It holds
// on to the result until the endpoint's lock is free, and through an outage until Postgres is back.
func (w *Worker) record(e entry) entry {
	for wait := firstLockWait; ; wait = min(2*wait, time.Second) {
		e.answer = answer{}
		err := w.committer.Do(&e, e.lane(), e.cost())
		pause := wait
		switch {
		case err == nil && !e.locked:
			return e
		case err == nil:
			// Jitter keeps two workers from trying in step.
			err, pause = errLocked, rand.N(min(wait, lastLockWait))+firstLockWait
		case len(e.claim) > 0:
			e.claim = nil // the claim may be what failed, and the result matters more
			continue
		}
		if retry := errors.Is(err, errLocked) || store.Unavailable(err); !retry || !loop.Pause(w.recording, pause) {
			w.config.Log.Error("could not record an attempt; it will be recorded as interrupted when its lease runs out",
				"delivery", e.result.owed.DeliveryID, "error", err)
			return entry{}
		}
	}
}

var errLocked = errors.New("another transaction holds the endpoint's lock")
