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

// ManyAccounts names the one share of all publishing that spans accounts, so that a
// batch for a thousand of them counts as one heavy neighbour. No account's id has a space.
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
		if requests[i] = p.newRequest(op, item.Account, item.Event); requests[i].answered() {
			continue
		}
		place, seen := places[item.Account]
		if !seen {
			place, places[item.Account], queues = len(queues), len(queues), append(queues, nil)
		}
		queues[place] = append(queues[place], requests[i])
	}
	var apart sync.WaitGroup
	for len(queues) > 0 {
		// An account with much to do, or the only one, goes in its own name.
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

// tryTogether tries the first accounts' requests as one member of a group, and returns what is left of all.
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

// try joins requests to one group, which may leave some of them over.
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
			r.receipt, r.refusal = nil, nil // they are of a transaction that failed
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
