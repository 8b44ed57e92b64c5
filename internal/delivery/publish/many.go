package publish

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/store/batch"
)

// ManyAccounts is the lane that a batch's light accounts share, so that a batch for a thousand
// of them gets no more of the group commit than one busy account. No account's id has a space.
const ManyAccounts = "many accounts"

// Item is an event with its account.
type Item struct {
	Account string
	Event
}

// Result is the answer that an item would have had alone.
type Result struct {
	Receipt Receipt
	Err     error
}

// PublishAll stores events, and keeps their order within each account. An event that is refused holds
// up no other. After any other error, which is not a fault.Error, the account's later events get it too.
//
// Once ctx ends, an account that has had some of its events answered gets that error for the rest.
func (p *Publisher) PublishAll(ctx context.Context, op auth.Operator, items []Item) []Result {
	requests := make([]*request, len(items))
	var queues [][]*request
	places := map[string]int{}
	for i, item := range items {
		requests[i] = p.newRequest(op, item.Account, item.Event)
		if requests[i].answered() {
			continue
		}
		place, seen := places[item.Account]
		if !seen {
			place = len(queues)
			places[item.Account] = place
			queues = append(queues, nil)
		}
		queues[place] = append(queues[place], requests[i])
	}
	c := p.newCall(len(items))
	defer c.room.release()
	var apart sync.WaitGroup
	for len(queues) > 0 {
		// An account with many events, or the only one, gets a lane of its own.
		alone := len(queues) == 1
		queues = slices.DeleteFunc(queues, func(queue []*request) bool {
			if !alone && costOf(queue) < batch.Heavy {
				return false
			}
			apart.Go(func() { c.finish(ctx, queue) })
			return true
		})
		queues = c.tryTogether(ctx, queues)
	}
	apart.Wait()
	return each.Map(requests, (*request).result)
}

// PublishApart is PublishAll for one account's events, and for a caller who publishes for many
// accounts at once, so that none waits for another. While they are light, they share the caller's lane.
//
// Once ctx ends it takes no more events, so there may be results for only the first few.
func (p *Publisher) PublishApart(ctx context.Context, op auth.Operator, lane, accountID string, events []Event) []Result {
	var requests []*request
	for _, event := range events {
		requests = append(requests, p.newRequest(op, accountID, event))
		if ctx.Err() != nil {
			break
		}
	}
	c := p.newCall(len(requests))
	defer c.room.release()
	c.lightLane = lane
	c.finish(ctx, slices.DeleteFunc(slices.Clone(requests), (*request).answered))
	return each.Map(requests, (*request).result)
}

// call is what the requests of one call to a Publisher share.
type call struct {
	*Publisher
	room room
	// lightLane, unless empty, takes the place of the account's own while its requests are light.
	lightLane string
}

func (p *Publisher) newCall(events int) *call {
	return &call{Publisher: p, room: room{of: p.reach, events: events}}
}

// tryTogether publishes as many accounts' queues as fit one transaction, and returns the queues that still have requests.
func (c *call) tryTogether(ctx context.Context, queues [][]*request) [][]*request {
	taken := 0
	for cost := 0; taken < len(queues) && cost < batch.MaxCost; taken++ {
		cost += costOf(queues[taken])
	}
	if taken == 0 {
		return nil
	}
	err := c.try(slices.Concat(queues[:taken]...), ManyAccounts)
	for i, queue := range queues[:taken] {
		if store.Unavailable(err) {
			fail(queue, err)
		} else if err != nil {
			c.finish(ctx, queue)
		}
		queues[i] = unanswered(queue)
	}
	return slices.DeleteFunc(queues, func(queue []*request) bool { return len(queue) == 0 })
}

// finish answers one account's requests, in order.
func (c *call) finish(ctx context.Context, queue []*request) {
	most := batch.MaxCost
	for all := len(queue); len(queue) > 0; queue = unanswered(queue) {
		if ctx.Err() != nil && len(queue) < all {
			fail(queue, ctx.Err())
			return
		}
		taken := 0
		for cost := 0; taken < len(queue) && cost < most; taken++ {
			cost += queue[taken].cost()
		}
		lane := queue[0].account
		if c.lightLane != "" && costOf(queue[:taken]) < batch.Heavy {
			lane = c.lightLane
		}
		switch err := c.try(queue[:taken], lane); {
		case err == nil:
		case taken > 1 && !store.Unavailable(err):
			most = 1 // to find the one at fault
		default:
			fail(queue, err)
		}
	}
}

// try submits requests to one group commit. Those that come back unanswered must be retried.
func (c *call) try(member []*request, lane string) error {
	for _, r := range member {
		if err := c.checkSchema(r); err != nil {
			return err
		}
		r.evaluateFilters()
	}
	if err := c.groups.Do(member, lane, costOf(member)); err != nil {
		for _, r := range member {
			r.receipt, r.refusal = nil, nil // the transaction was rolled back
		}
		return err
	}
	answered := 0
	for _, r := range member {
		if r.answered() {
			r.filters = filtering{} // or a batch would hold every event's verdicts until its last
			answered++
		}
	}
	if answered < c.room.events {
		c.room.take(member)
	}
	return nil
}

// unanswered drops the requests that are answered, which in one account's queue come first.
func unanswered(queue []*request) []*request {
	for len(queue) > 0 && queue[0].answered() {
		queue = queue[1:]
	}
	return queue
}

func fail(queue []*request, err error) {
	for _, r := range queue {
		r.refusal = fmt.Errorf("publishing an event: %w", err)
	}
}
