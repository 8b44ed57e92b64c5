package worker

import (
	"context"
	"fmt"
	"slices"

	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/store/batch"
)

// entry is one member of a group commit, for one account: a result to record,
// endpoints to claim sends for, or both.
type entry struct {
	account string
	result  *result
	claim   []string
	// heavy keeps the entry out of the groups that accounts share.
	heavy bool

	answer
}

// answer is what the commit did for an entry.
type answer struct {
	leases []lease
	// busy lists the entry's endpoints whose locks another transaction holds.
	// Nothing was done for those.
	busy []string
	// unfinished lists the claimed endpoints with more sends to cancel or to block.
	unfinished []string
}

func (e *entry) cost() int {
	if e.heavy {
		return max(batch.Heavy, len(e.claim))
	}
	return max(1, len(e.claim))
}

// group is one of the worker's transactions.
type group struct {
	*Worker
	q *store.Queries
	// locked holds the endpoints whose locks it got, and claimants the entries that claim each.
	locked    map[string]sendqueue.Endpoint
	claimants map[string][]*entry
	busy      []string

	recorded []*result
	// dueSoon is true if a send now falls due before the scheduler's next look.
	dueSoon    bool
	leases     []lease
	unfinished []string
}

// commit records results and leases the next sends, in a fixed number of round
// trips. It locks the endpoints first, and reads settings and leases in later
// statements. So an edit, a pause or the cap on requests in flight holds in every
// process. It waits for no endpoint's lock: the entry is told, and tries again.
func (w *Worker) commit(ctx context.Context, entries []*entry) error {
	g := group{Worker: w, claimants: map[string][]*entry{}}
	var ids []string
	var results []*result
	for _, e := range entries {
		if e.result != nil {
			ids, results = append(ids, e.result.owed.EndpointID), append(results, e.result)
		}
		w.beginClaim(e.claim)
		if w.claiming.Err() == nil {
			for _, id := range e.claim {
				ids, g.claimants[id] = append(ids, id), append(g.claimants[id], e)
			}
		}
	}
	if len(ids) == 0 {
		return nil
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	// Unless they are handed out below, the leases give their room back, even in a panic.
	defer func() {
		for _, l := range g.leases {
			w.inFlight.release(l)
		}
	}()
	done, err := g.commitFast(ctx, ids, results)
	if err == nil && !done {
		err = w.config.DB.Pipeline(ctx, func(q *store.Queries) error { return g.recordAndClaim(ctx, q, ids, results) })
	}
	if err != nil {
		return fmt.Errorf("committing %d results and claims for %d endpoints: %w", len(results), len(g.claimants), err)
	}
	g.answer(entries)
	return nil
}

func (g *group) recordAndClaim(ctx context.Context, q *store.Queries, endpointIDs []string, results []*result) error {
	g.q = q
	ended, settled, err := g.lockAndEndLeases(ctx, endpointIDs, results)
	if err != nil {
		return err
	}
	if err := g.writeResults(ctx, ended, settled); err != nil {
		return err
	}
	return g.claim(ctx)
}

// answer passes on what a transaction has committed.
func (g *group) answer(entries []*entry) {
	for _, r := range g.recorded {
		g.config.Metrics.Attempt(r.owed.Trigger, r.outcome, r.sentAt.Sub(r.owed.DueAt))
	}
	for _, e := range entries {
		for _, id := range g.busy {
			if e.result != nil && e.result.owed.EndpointID == id || slices.Contains(e.claim, id) {
				e.busy = append(e.busy, id)
			}
		}
	}
	given := make(map[string]int, len(g.claimants))
	for _, l := range g.leases {
		// Dealing the leases out in turn lets most goroutines go on to another send, which saves growing new stacks.
		turns := g.claimants[l.OwedSend.EndpointID]
		e := turns[given[l.OwedSend.EndpointID]%len(turns)]
		e.leases = append(e.leases, l)
		given[l.OwedSend.EndpointID]++
	}
	g.leases = nil
	for _, id := range g.unfinished {
		// Without a claimant, the scheduler or the slow loop finds the endpoint.
		if turns := g.claimants[id]; turns != nil {
			turns[0].unfinished = append(turns[0].unfinished, id)
		}
	}
	if g.dueSoon {
		loop.Signal(g.nudge)
	}
}
