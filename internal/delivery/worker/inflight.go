package worker

import (
	"maps"
	"math"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/webhook/transform"
)

// A process's limits on requests in flight, and on the large payloads that they
// hold. A payload of up to sendqueue.InlineBytes counts as its slot alone.
const (
	maxInFlight     = 1024
	maxPayloadBytes = 64 << 20
)

// Signing and writing hundreds of large payloads at once would take every core.
// So an account's large requests are spaced out, and none is leased that would
// have to wait longer than maxStartDelay, which is less than a rate limit allows for.
const (
	bytesPerSecondPerCore = 32 << 20
	maxStartDelay         = 400 * time.Millisecond
)

// inFlight shares a process's slots and payload bytes among accounts.
//
// An account may never hold more of either than is left free. So one takes half
// at most, and however many hang, a newcomer finds room. The zero value is empty.
type inFlight struct {
	mu           sync.Mutex
	slots, bytes int
	accounts     map[string]*holding
}

// holding is what one account has in flight.
type holding struct {
	slots, bytes int
	// payloads has one copy of each large payload, by event id.
	payloads map[string]*payload
	// nextStart is the earliest that its next large request may leave.
	nextStart time.Time
}

func (f *inFlight) holdingOf(accountID string) *holding {
	if h := f.accounts[accountID]; h != nil {
		return h
	}
	return &holding{}
}

// roomFor is the largest payload that an account may load now. One that holds
// none may load any, or a payload over half the budget would never be sent.
func (f *inFlight) roomFor(h *holding) int {
	free := maxPayloadBytes - f.bytes
	if h.bytes == 0 && free > 0 {
		return math.MaxInt32
	}
	return (free - h.bytes) / 2
}

// offer says what each endpoint may lease, and which of its accounts' large
// payloads are loaded already. The second half of an account's room goes only to
// endpoints that hold few, so that hanging ones leave room for its others.
func (f *inFlight) offer(endpoints []sendqueue.Endpoint) (offers []sendqueue.Offer, loadedEventIDs []string) {
	byAccount := map[string][]string{}
	for _, e := range endpoints {
		byAccount[e.AccountID] = append(byAccount[e.AccountID], e.ID)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for accountID, ids := range byAccount {
		h := f.holdingOf(accountID)
		room := maxInFlight - f.slots - h.slots
		if room <= 0 {
			continue
		}
		// Each account gets an equal part of the transaction, however many endpoints it has.
		parts := len(byAccount) * len(ids)
		o := sendqueue.Offer{Share: (room - maxInFlight/2) / 2 / parts, Ceiling: maxInFlight, MaxBytes: f.roomFor(h)}
		if o.Share < 1 {
			o.Share, o.Ceiling = max(1, room/4/parts), max(1, room/32)
		}
		if time.Until(h.nextStart) > maxStartDelay/2 {
			o.MaxBytes = 0 // admit would refuse most of them
		} else {
			loadedEventIDs = slices.AppendSeq(loadedEventIDs, maps.Keys(h.payloads))
		}
		for _, o.EndpointID = range ids[:min(len(ids), (room+1)/2)] {
			offers = append(offers, o)
		}
	}
	return offers, loadedEventIDs
}

// admit takes a slot for a lease, and room for its payload. It has the last word,
// because offers know no sizes, and several transactions get offers at once.
func (f *inFlight) admit(l *lease) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	h := f.holdingOf(l.OwedSend.AccountID)
	if h.slots >= maxInFlight-f.slots {
		return false
	}
	if l.PayloadSize > sendqueue.InlineBytes && !f.admitLarge(h, l) {
		return false
	}
	if f.accounts == nil {
		f.accounts = map[string]*holding{}
	}
	f.accounts[l.OwedSend.AccountID] = h
	h.slots, f.slots = h.slots+1, f.slots+1
	return true
}

// admitLarge gives a lease its event's payload, and its time to leave.
func (f *inFlight) admitLarge(h *holding, l *lease) bool {
	size, eventID := int(l.PayloadSize), l.OwedSend.EventID
	wait := max(0, time.Until(h.nextStart))
	needs := l.bodyBytes()
	if h.payloads[eventID] == nil {
		needs += size
	}
	if wait > maxStartDelay || needs > 0 && needs > f.roomFor(h) {
		return false
	}
	h.bytes, f.bytes = h.bytes+needs, f.bytes+needs
	if h.payloads[eventID] == nil {
		if h.payloads == nil {
			h.payloads = map[string]*payload{}
		}
		h.payloads[eventID] = &payload{eventID: eventID}
	}
	l.large, l.startAt = h.payloads[eventID], time.Now().Add(wait)
	l.large.users++
	h.nextStart = l.startAt.Add(time.Duration(size) * time.Second / time.Duration(bytesPerSecondPerCore*runtime.GOMAXPROCS(0)))
	return true
}

// bodyBytes is the room for a transformed body, which each send has to itself.
func (l *lease) bodyBytes() int {
	if !l.transform().IsSet() {
		return 0
	}
	return transform.MaxBodyBytes(int(l.PayloadSize))
}

// release gives back what admit took.
func (f *inFlight) release(l lease) {
	f.mu.Lock()
	defer f.mu.Unlock()
	h := f.accounts[l.OwedSend.AccountID]
	if l.large != nil {
		h.bytes, f.bytes = h.bytes-l.bodyBytes(), f.bytes-l.bodyBytes()
		if l.large.users--; l.large.users == 0 {
			l.large.bytes = nil
			delete(h.payloads, l.large.eventID)
			h.bytes, f.bytes = h.bytes-int(l.PayloadSize), f.bytes-int(l.PayloadSize)
		}
	}
	if h.slots, f.slots = h.slots-1, f.slots-1; h.slots == 0 {
		delete(f.accounts, l.OwedSend.AccountID)
	}
}
