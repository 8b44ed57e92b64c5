package history

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

const (
	watchInterval = 100 * time.Millisecond
	// These bound the readers that wait in one process.
	maxWaitingPerAccount = 256
	maxWaiting           = 4096
)

// FeedWatch lets readers wait for an account's next event. One query serves them
// all, and none runs while nobody waits. It polls, since LISTEN does not pass a pooler.
type FeedWatch struct {
	DB *store.DB

	mu      sync.Mutex
	waiters map[string][]*feedWaiter
	waiting int
	polling bool
}

type feedWaiter struct {
	after int64
	// holdID is set if the feed waits for that hold to end, whatever is published meanwhile.
	holdID string
	ready  chan struct{}
}

// Wait returns once something has been published since the feed was read, or its hold has ended, or ctx has.
func (w *FeedWatch) Wait(ctx context.Context, scope auth.Scope, read Feed) error {
	waiter := &feedWaiter{after: read.last, ready: make(chan struct{}, 1)}
	if read.Held != nil {
		waiter.holdID = read.Held.holdID
	}
	if err := w.add(scope.Account(), waiter); err != nil {
		return err
	}
	defer w.remove(scope.Account(), waiter)
	select {
	case <-waiter.ready:
	case <-ctx.Done():
	}
	return nil
}

func (w *FeedWatch) add(account string, waiter *feedWaiter) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch held := len(w.waiters[account]); {
	case held >= maxWaitingPerAccount:
		return fault.TooMany("%d of this account's polls are waiting already, which is the limit", maxWaitingPerAccount)
	case held >= maxWaiting-w.waiting:
		return fault.Busy("the server has too many polls waiting; try again in a second")
	}
	if w.waiters == nil {
		w.waiters = map[string][]*feedWaiter{}
	}
	w.waiters[account], w.waiting = append(w.waiters[account], waiter), w.waiting+1
	if !w.polling {
		w.polling = true
		go w.poll()
	}
	return nil
}

func (w *FeedWatch) remove(account string, waiter *feedWaiter) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiting--
	if w.waiters[account] = slices.DeleteFunc(w.waiters[account], func(other *feedWaiter) bool { return other == waiter }); len(w.waiters[account]) == 0 {
		delete(w.waiters, account)
	}
}

func (w *FeedWatch) poll() {
	for {
		time.Sleep(watchInterval)
		w.mu.Lock()
		accounts, holds := slices.Collect(maps.Keys(w.waiters)), w.awaitedHolds()
		w.polling = len(accounts) > 0
		w.mu.Unlock()
		if len(accounts) == 0 {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		counters, _ := w.DB.ListLastSequences(ctx, accounts) // in an outage, each reader meets the error when its wait ends
		var ended []string
		if len(holds) > 0 {
			ended, _ = w.DB.ListEndedAmongHolds(ctx, holds)
		}
		cancel()
		w.wake(counters, ended)
	}
}

func (w *FeedWatch) awaitedHolds() (holdIDs []string) {
	for _, waiters := range w.waiters {
		for _, waiter := range waiters {
			if waiter.holdID != "" {
				holdIDs = append(holdIDs, waiter.holdID)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(holdIDs)))
}

func (w *FeedWatch) wake(counters []store.ListLastSequencesRow, endedHolds []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range counters {
		for _, waiter := range w.waiters[c.AccountID] {
			if waiter.holdID == "" && c.LastSequence > waiter.after || slices.Contains(endedHolds, waiter.holdID) {
				loop.Signal(waiter.ready)
			}
		}
	}
}
