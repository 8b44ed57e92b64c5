package publish

import (
	"context"
	"sync"

	"github.com/waybill-project/waybill/internal/base/fair"
)

// A small event can have a large answer: a verdict or a delivery for each endpoint that
// subscribes to it. These are counted as its reach, and each takes about 150 bytes.
const (
	// maxReach is for all calls in progress. It has room for two batches of 1,000 events to 100 endpoints.
	maxReach = 200_000
	// A call whose reach is within either of these takes no more than its request is counted as, and never waits.
	freeReachPerCall  = 128
	freeReachPerEvent = 4
)

// room is one call's part of maxReach. It is safe for concurrent use.
type room struct {
	of     *fair.Semaphore
	events int

	taken sync.Once
	grant fair.Grant
}

// take waits until the call may go on. Reach is known only from a try, so
// the requests that have just had one stand for all of the call's.
func (room *room) take(tried []*request) {
	widest, sum := tried[0], 0
	for _, r := range tried {
		sum += r.reach()
		if r.reach() > widest.reach() {
			widest = r
		}
	}
	reach := sum * room.events / len(tried)
	if reach <= max(freeReachPerCall, freeReachPerEvent*room.events) {
		return
	}
	room.taken.Do(func() {
		room.grant, _ = room.of.Acquire(context.Background(), widest.account, reach) // only a context that ends can fail it
	})
}

func (room *room) release() { room.grant.Release() }
