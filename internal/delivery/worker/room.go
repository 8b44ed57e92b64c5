package worker

import (
	"maps"
	"math"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
	"github.com/waybill-project/waybill/internal/webhook/cloud"
	"github.com/waybill-project/waybill/internal/webhook/transform"
)

// Signing and writing hundreds of large payloads at once would take every core.
// So an account's large requests are spaced out, and none is leased that would
// have to wait longer than maxStartDelay, which is less than a rate limit allows for.
const (
	bytesPerSecondPerCore = 32 << 20
	maxStartDelay         = 400 * time.Millisecond
)

// room shares a process's slots and payload bytes among classes and accounts.
//
// Under each limit, an account may never hold more than is left free. So one takes
// half at most, a second half of the rest, and a newcomer finds room.
type room struct {
	// changed is signalled when an endpoint joins a queue, or a slot is freed.
	changed chan struct{}

	mu       sync.Mutex
	used     usage
	accounts map[string]*holding
	queues   [classes]queue
	// next is the class whose queue has the next turn. served is true while a handler serves the queues.
	next   class
	served bool
}

func newRoom() *room {
	return &room{changed: make(chan struct{}, 1), accounts: map[string]*holding{}}
}

// usage is what is held under each limit.
type usage [len(limits)]struct{ slots, bytes int }

func (u *usage) add(c class, slots, bytes int) {
	for i, l := range limits {
		if l.covers(c) {
			u[i].slots, u[i].bytes = u[i].slots+slots, u[i].bytes+bytes
		}
	}
}

// holding is what one account has.
type holding struct {
	used usage
	// payloads has one copy of each large payload, by event id.
	payloads map[string]*payload
	// nextStart is the earliest that its next large request may leave.
	nextStart time.Time
}

// A slot is the room for one claim, then for the request that it leases, and then for that result until it is recorded.
type slot struct {
	endpoint *standing
	class    class
	// woken is true if it was taken for a place in a queue, until its claim begins.
	woken bool
}

var nothingHeld holding

func (r *room) holdingOf(account string) *holding {
	if h := r.accounts[account]; h != nil {
		return h
	}
	return &nothingHeld
}

// space is what an account can still take in a class.
type space struct {
	// slots are free beyond those that it holds. plenty is how many of them it can take before the last quarter of a limit.
	slots, plenty int
	// bytes is the largest payload that it may load. One that holds none may load any, or a payload over half a limit would never be sent.
	bytes int
}

func (r *room) spaceFor(h *holding, c class) space {
	s := space{math.MaxInt32, math.MaxInt32, math.MaxInt32}
	for i, l := range limits {
		if !l.covers(c) {
			continue
		}
		slots, bytes := l.slots-r.used[i].slots-h.used[i].slots, l.bytes()-r.used[i].bytes
		s.slots, s.plenty = min(s.slots, slots), min(s.plenty, slots-l.slots/4)
		if h.used[i].bytes > 0 || bytes <= 0 {
			s.bytes = min(s.bytes, (bytes-h.used[i].bytes)/2)
		}
	}
	return s
}

// take returns nil if there is no room.
func (r *room) take(e *standing, c class, now time.Time) *slot {
	if r.spaceFor(r.holdingOf(e.account), c).slots <= 0 {
		return nil
	}
	if r.accounts[e.account] == nil {
		r.accounts[e.account] = &holding{}
	}
	if e.slots == 0 {
		e.busySince = now
	}
	e.slots++
	r.charge(e.account, c, 1, 0)
	return &slot{endpoint: e, class: c}
}

func (r *room) charge(account string, c class, slots, bytes int) {
	r.used.add(c, slots, bytes)
	r.accounts[account].used.add(c, slots, bytes)
}

// free gives slots back. caughtUp is true if a claim has just found nothing for them.
func (r *room) free(caughtUp bool, slots ...*slot) {
	if len(slots) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range slots {
		e := s.endpoint
		s.begin()
		r.charge(e.account, s.class, -1, 0)
		e.slots--
		if e.slots == 0 && caughtUp {
			e.rest()
		}
		if r.accounts[e.account].used[0].slots == 0 {
			delete(r.accounts, e.account)
		}
	}
	loop.Signal(r.changed)
}

// keep takes a request's outcome, and reports whether its slot may go on to claim the endpoint's next send.
// Endpoints that fail or hang take turns, so one gives its slot up if another waits.
func (r *room) keep(s *slot, outcome attempt.Outcome, now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := s.endpoint
	e.learn(outcome, now)
	c := e.class(now)
	if c >= failing && r.queues[c].length > 0 {
		return false
	}
	r.charge(e.account, s.class, -1, 0)
	fits := r.spaceFor(r.accounts[e.account], c).slots > 0
	if fits {
		s.class = c
	}
	r.charge(e.account, s.class, 1, 0)
	return fits
}

// offer says what each endpoint may lease, and which of their accounts' large payloads are loaded already. An endpoint gets
// a send for each slot that it has brought, and a share of the rest. The last quarter of a limit goes only to those that hold few.
func (r *room) offer(brought map[string][]*slot, endpointIDs []string) (offers []sendqueue.Offer, loadedEventIDs []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	endpointsOf := map[string]int{}
	for _, id := range endpointIDs {
		endpointsOf[brought[id][0].endpoint.account]++
	}
	loading, offered := map[string]bool{}, 0
	for _, id := range endpointIDs {
		s := brought[id][0]
		account := s.endpoint.account
		h := r.accounts[account]
		space := r.spaceFor(h, s.class)
		// Each account gets an equal part of the transaction, however many endpoints it has.
		parts := len(endpointsOf) * endpointsOf[account]
		more, ceiling := space.plenty/2/parts, maxInFlight
		if space.plenty <= 0 {
			more, ceiling = space.slots/4/parts, max(1, space.slots/32)
		}
		more = max(0, min(max(more, 1), space.slots/2-offered))
		offered += more
		o := sendqueue.Offer{EndpointID: id, Share: len(brought[id]) + more, Ceiling: ceiling}
		if time.Until(h.nextStart) <= maxStartDelay/2 { // or else admit would refuse most large ones
			o.MaxBytes, loading[account] = space.bytes, true
		}
		offers = append(offers, o)
	}
	for account := range loading {
		loadedEventIDs = slices.AppendSeq(loadedEventIDs, maps.Keys(r.accounts[account].payloads))
	}
	return offers, loadedEventIDs
}

// admit gives a lease room for its payload, and a slot: the spare one, or if that is nil a new one like the
// other. It has the last word, because offers know no sizes, and several transactions get offers at once.
func (r *room) admit(l *lease, spare, like *slot) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := like.endpoint
	h := r.accounts[e.account]
	if spare == nil && r.spaceFor(h, like.class).slots <= 0 {
		return false
	}
	if l.PayloadSize > sendqueue.InlineBytes && !r.admitLarge(h, l, like) {
		return false
	}
	l.slot, l.brought = spare, spare != nil
	if spare == nil {
		l.slot = r.take(e, like.class, time.Now())
	}
	e.behind = l.OwedSend.LeasedAt.Sub(l.OwedSend.DueAt) > backlogAfter
	return true
}

// admitLarge gives a lease its event's payload, and its time to leave.
func (r *room) admitLarge(h *holding, l *lease, like *slot) bool {
	size, eventID := int(l.PayloadSize), l.OwedSend.EventID
	wait := max(0, time.Until(h.nextStart))
	needs := l.bodyBytes()
	if h.payloads[eventID] == nil {
		needs += size
	}
	if wait > maxStartDelay || needs > 0 && needs > r.spaceFor(h, like.class).bytes {
		return false
	}
	r.charge(like.endpoint.account, like.class, 0, needs)
	if h.payloads[eventID] == nil {
		if h.payloads == nil {
			h.payloads = map[string]*payload{}
		}
		h.payloads[eventID] = &payload{eventID: eventID, class: like.class}
	}
	l.large, l.largeClass, l.startAt = h.payloads[eventID], like.class, time.Now().Add(wait)
	l.large.users++
	h.nextStart = l.startAt.Add(time.Duration(size) * time.Second / time.Duration(bytesPerSecondPerCore*runtime.GOMAXPROCS(0)))
	return true
}

// bodyBytes is the room for a transformed body, or a request that wraps one, which each send has to itself.
func (l *lease) bodyBytes() int {
	if !l.makesBody() && !cloud.Kind(l.Kind).Wraps() {
		return 0
	}
	return transform.MaxBodyBytes(int(l.PayloadSize))
}

// unload gives back the bytes that admit took. The lease still has its slot.
func (r *room) unload(l lease) {
	if l.large == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	account := l.slot.endpoint.account
	r.charge(account, l.largeClass, 0, -l.bodyBytes())
	l.large.users--
	if l.large.users == 0 {
		l.large.bytes = nil
		delete(r.accounts[account].payloads, l.large.eventID)
		r.charge(account, l.large.class, 0, -int(l.PayloadSize))
	}
}

// crowds says what the process is full of: each limit that has a sixteenth or less of its slots or bytes free.
func (r *room) crowds() (full []sendqueue.Crowd) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, l := range slices.Backward(limits[:]) {
		isFull := r.used[i].slots >= l.slots-l.slots/16 || r.used[i].bytes >= l.bytes()-l.bytes()/16
		if isFull && !slices.Contains(full, l.of) {
			full = append(full, l.of)
		}
	}
	return full
}
