package worker

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/hibiken/asynq"

	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/store"
)

const (
	// taskRunLength is how long one handler keeps refilling an endpoint's slots.
	// A backlog then goes back through Redis, where any worker may take it.
	taskRunLength = 2 * time.Second
	// The wait before a locked endpoint is tried again starts at firstLockWait, and
	// doubles. Past lastLockWait, a claim is left to the scheduler.
	firstLockWait = 2 * time.Millisecond
	lastLockWait  = 64 * time.Millisecond
)

// taskRun is the work that follows from one wake-up task.
type taskRun struct {
	*Worker
	ends time.Time
	work sync.WaitGroup
}

// handleWake ignores Asynq's context, which ends when Redis goes away: a leased
// send is finished regardless. It never fails, for there is nothing for Asynq
// to retry; the scheduler wakes whatever is left.
func (w *Worker) handleWake(_ context.Context, task *asynq.Task) error {
	t := taskRun{Worker: w, ends: time.Now().Add(taskRunLength)}
	accountOf, err := w.accounts.get(strings.Fields(string(task.Payload())), w.readAccounts)
	if err != nil {
		w.logClaimError(err)
		return nil
	}
	byAccount := map[string][]string{}
	for endpointID, accountID := range accountOf {
		if _, waiting := w.unclaimed.LoadOrStore(endpointID, struct{}{}); !waiting {
			byAccount[accountID] = append(byAccount[accountID], endpointID)
		}
	}
	for accountID, endpointIDs := range byAccount {
		t.work.Go(func() { t.claim(entry{account: accountID, claim: endpointIDs}) })
	}
	t.work.Wait()
	return nil
}

// readAccounts returns the account of each endpoint.
func (w *Worker) readAccounts(endpointIDs []string) (map[string]string, error) {
	ctx, cancel := context.WithTimeout(w.sending, 10*time.Second)
	defer cancel()
	rows, err := w.config.DB.ListAccountsOfEndpoints(ctx, endpointIDs)
	if err != nil {
		return nil, fmt.Errorf("finding the accounts of endpoints: %w", err)
	}
	accounts := make(map[string]string, len(rows))
	for _, row := range rows {
		accounts[row.ID] = row.AccountID
	}
	return accounts, nil
}

func (w *Worker) logClaimError(err error) {
	// The scheduler reports an outage, once.
	if !store.Unavailable(err) && w.claiming.Err() == nil {
		w.config.Log.Error("could not lease sends", "error", err)
	}
}

// beginClaim lets the next wake-up for the endpoints through.
func (w *Worker) beginClaim(endpointIDs []string) {
	for _, id := range endpointIDs {
		w.unclaimed.Delete(id)
	}
}

// claim leases and sends what is due to the entry's endpoints.
func (t *taskRun) claim(e entry) {
	for wait := firstLockWait; wait <= lastLockWait; wait *= 2 {
		if err := t.committer.Do(&e, e.account, e.cost()); err != nil {
			t.beginClaim(e.claim) // the commit may not have begun
			t.logClaimError(err)
			return
		}
		t.follow(e)
		e.claim, e.answer = e.busy, answer{}
		if len(e.claim) == 0 || !loop.Pause(t.claiming, wait) {
			return
		}
	}
}

// follow sends an entry's leases, each in a goroutine of its own.
func (t *taskRun) follow(e entry) {
	if len(e.unfinished) > 0 {
		again := entry{account: e.account, claim: e.unfinished, heavy: true}
		t.work.Go(func() { t.claim(again) })
	}
	for i := range e.leases {
		t.work.Go(func() { t.keepSending(&e.leases[i]) })
	}
}

// keepSending sends a lease, and then those that its results bring: recording each claims the slot that it frees.
func (t *taskRun) keepSending(l *lease) {
	for l != nil {
		result := t.send(*l)
		*l = lease{} // frees the payload, though a slower lease keeps the slice alive
		if !time.Now().Before(t.ends) {
			t.record(result)
			t.config.Waker.Wake(result.owed.EndpointID)
			return
		}
		e := t.record(result, result.owed.EndpointID)
		l = nil
		if len(e.leases) > 0 {
			l, e.leases = &e.leases[0], e.leases[1:]
		}
		t.follow(e)
	}
}

// record commits a result, with a claim on its endpoint if one is given. It holds
// on to the result until the endpoint's lock is free, and through an outage until
// Postgres is back.
func (w *Worker) record(r result, claim ...string) entry {
	for wait := firstLockWait; ; wait = min(2*wait, time.Second) {
		e := entry{account: r.owed.AccountID, result: &r, claim: claim}
		err := w.committer.Do(&e, e.account, e.cost())
		pause := wait
		switch {
		case err == nil && len(e.busy) == 0:
			return e
		case err == nil:
			// Jitter keeps two workers from trying in step.
			err, pause = errLocked, rand.N(min(wait, lastLockWait))+firstLockWait
		case len(claim) > 0:
			claim = nil // the claim may be what failed, and the result matters more
			continue
		}
		if retry := errors.Is(err, errLocked) || store.Unavailable(err); !retry || !loop.Pause(w.recording, pause) {
			w.config.Log.Error("could not record an attempt; it will be recorded as interrupted when its lease runs out",
				"delivery", r.owed.DeliveryID, "error", err)
			return entry{}
		}
	}
}

var errLocked = errors.New("another transaction holds the endpoint's lock")
