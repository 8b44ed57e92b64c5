package publish

import (
	"context"
	"fmt"
	"slices"
	"sync"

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
	var apart sync.WaitGroup
	for len(queues) > 0 {
		// An account with many events, or the only one, gets a lane of its own.
		alone := len(queues) == 1
		queues = slices.DeleteFunc(queues, func(queue []*request) bool {
			if !alone && costOf(queue) < batch.Heavy {
				return false
			}
			apart.Go(func() { p.finish(ctx, queue) })
			return true
		})
		queues = p.tryTogether(ctx, queues)
	}
	apart.Wait()
	results := make([]Result, len(items))
	for i, r := range requests {
		results[i] = r.result()
	}
	return results
}

// tryTogether publishes as many accounts' queues as fit one transaction, and returns the queues that still have requests.
func (p *Publisher) tryTogether(ctx context.Context, queues [][]*request) [][]*request {
	taken := 0
	for cost := 0; taken < len(queues) && cost < batch.MaxCost; taken++ {
		cost += costOf(queues[taken])
	}
	if taken == 0 {
		return nil
	}
	err := p.try(slices.Concat(queues[:taken]...), ManyAccounts)
	for i, queue := range queues[:taken] {
		if store.Unavailable(err) {
			fail(queue, err)
		} else if err != nil {
			p.finish(ctx, queue)
		}
		queues[i] = unanswered(queue)
	}
	return slices.DeleteFunc(queues, func(queue []*request) bool { return len(queue) == 0 })
}

// finish answers one account's requests, in order.
func (p *Publisher) finish(ctx context.Context, queue []*request) {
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
		switch err := p.try(queue[:taken], queue[0].account); {
		case err == nil:
		case taken > 1 && !store.Unavailable(err):
			most = 1 // to find the one at fault
		default:
			fail(queue, err)
		}
	}
}

// try submits requests to one group commit. Those that come back unanswered must be retried.
func (p *Publisher) try(member []*request, share string) error {
	for _, r := range member {
		if err := p.checkSchema(r); err != nil {
			return err
		}
		if len(r.pendingFilters) > 0 {
			r.evaluateFilters()
		}
	}
	err := p.groups.Do(member, share, costOf(member))
	if err != nil {
		for _, r := range member {
			r.receipt, r.refusal = nil, nil // the transaction was rolled back
		}
	}
	return err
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
