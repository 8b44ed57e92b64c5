package worker

import (
	"time"

	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/delivery/wakeup"
)

// maxQueued bounds a class's queue. An endpoint that does not fit is woken again by the scheduler.
const maxQueued = 20_000

// queue is the woken endpoints of one class that wait for a slot. Accounts take turns.
type queue struct {
	turns   []string
	waiting map[string][]waiter
	length  int
}

type waiter struct {
	endpoint *standing
	since    time.Time
}

func (q *queue) push(w waiter) {
	account := w.endpoint.account
	if q.waiting == nil {
		q.waiting = map[string][]waiter{}
	}
	if q.waiting[account] == nil {
		q.turns = append(q.turns, account)
	}
	q.waiting[account] = append(q.waiting[account], w)
	q.length++
}

// pop takes the first waiter of the next account that has room.
func (q *queue) pop(hasRoom func(account string) bool) (w waiter, found bool) {
	for tries := len(q.turns); tries > 0 && !found; tries-- {
		account := q.turns[0]
		q.turns = q.turns[1:]
		if found = hasRoom(account); found {
			w, q.waiting[account] = q.waiting[account][0], q.waiting[account][1:]
			q.length--
		}
		if len(q.waiting[account]) > 0 {
			q.turns = append(q.turns, account)
		} else {
			delete(q.waiting, account)
		}
	}
	return w, found
}

// wake queues endpoints for a claim. It reports whether the caller
// is now the one that serves the queues, and must call serve until that says to stop.
func (r *room) wake(endpoints []*standing, reason wakeup.Reason, now time.Time) (serves bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range endpoints {
		if reason != wakeup.Due {
			e.askedAt = now
		}
		if reason == wakeup.Probed {
			e.hung, e.behind, e.failures = false, false, min(e.failures, failuresInRow-1)
		}
		r.enqueue(e, now)
	}
	loop.Signal(r.changed)
	serves, r.served = !r.served, true
	return serves
}

func (r *room) enqueue(e *standing, now time.Time) {
	if c := e.class(now); e.queued&(1<<c) == 0 && r.queues[c].length < maxQueued {
		e.queued |= 1 << c
		r.queues[c].push(waiter{e, now})
	}
}

// serve gives a slot to each waiting endpoint for which there is room. The classes take turns. Once nothing
// waits, or if the caller is leaving, more is false and the next to wake an endpoint serves the queues.
func (r *room) serve(now time.Time, leaving bool) (slots []*slot, more bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for idle := class(0); idle < classes && !leaving; r.next = (r.next + 1) % classes {
		idle++
		if s, moved := r.serveOne(r.next, now); moved {
			idle = 0
			if s != nil {
				slots = append(slots, s)
			}
		}
	}
	for _, q := range r.queues {
		more = more || q.length > 0
	}
	r.served = more && !leaving
	return slots, r.served
}

// serveOne gives no slot to an endpoint whose class has become a worse one while it waited, and queues it there.
func (r *room) serveOne(c class, now time.Time) (s *slot, moved bool) {
	if r.queues[c].length == 0 || r.spaceFor(&nothingHeld, c).slots <= 0 {
		return nil, false
	}
	w, found := r.queues[c].pop(func(account string) bool { return r.spaceFor(r.holdingOf(account), c).slots > 0 })
	if !found {
		return nil, false
	}
	e := w.endpoint
	overdue := !c.isBacklog() && now.Sub(w.since) > backlogAfter
	e.behind = e.behind || overdue
	if present := e.class(now); overdue || present >= failing && present != c {
		e.queued &^= 1 << c
		r.enqueue(e, now)
		return nil, true
	}
	s = r.take(e, c, now)
	s.woken = true
	return s, true
}

// begin lets the next wake-up for the slots' endpoints through, once their claim has begun.
func (r *room) begin(slots []*slot) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range slots {
		s.begin()
	}
}

func (s *slot) begin() {
	if s.woken {
		s.woken = false
		s.endpoint.queued &^= 1 << s.class
	}
}

// isQueued reports whether waking an endpoint again would add nothing.
func (r *room) isQueued(e *standing) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.served && e.queued != 0
}
