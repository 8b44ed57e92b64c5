package queue

import (
	"sync"
)

// maxInFlight caps the requests of one process.
const maxInFlight = 1024

// slots counts a process's requests in flight, by account.
type slots struct {
	mu    sync.Mutex
	total int
	held  map[string]int
}

func (s *slots) add(accountID string, n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held == nil {
		s.held = map[string]int{}
	}
	s.total += n
	if s.held[accountID] += n; s.held[accountID] == 0 {
		delete(s.held, accountID)
	}
}

// offer is what one endpoint may lease now: up to share more requests, and no
// more than ceiling in flight.
type offer struct {
	endpointID     string
	share, ceiling int
}

// ration shares the free slots among the targets.
//
// An account may never hold more than is left free. So one takes half at most,
// and however many hang, a newcomer finds room. Of an account's room, the second
// half goes only to endpoints that hold few, which does the same among its own.
func (s *slots) ration(targets []target) []offer {
	s.mu.Lock()
	defer s.mu.Unlock()
	free := maxInFlight - s.total
	offers, offered := make([]offer, 0, len(targets)), map[string]int{}
	for _, t := range targets {
		room := free - s.held[t.AccountID]
		if len(offers) == free || 2*offered[t.AccountID] >= room {
			continue
		}
		offered[t.AccountID]++
		o := offer{t.ID, (room - maxInFlight/2) / 2 / len(targets), maxInFlight}
		if o.share < 1 {
			o.share, o.ceiling = max(1, room/4/len(targets)), max(1, room/32)
		}
		offers = append(offers, o)
	}
	return offers
}
