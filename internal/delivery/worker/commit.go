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
// slots to claim their endpoints' sends for, or both.
type entry struct {
	account string
	result  *result
	claim   []*slot
	// heavy keeps the entry out of the groups that accounts share, and backlog out of those of fresh events.
	heavy, backlog bool

	answer
}

// answer is what the commit did for an entry. Each slot of its claim is in a lease, or in one of the three lists.
type answer struct {
	leases []lease
	// locked is true if another transaction holds the lock of the result's endpoint, and busy has the slots
	// of such endpoints. Nothing was done for those.
	locked bool
	busy   []*slot
	// unfinished has a slot of each endpoint with more sends to cancel or to block.
	unfinished []*slot
	unused     []*slot
}

// crowd is the lane of all accounts' backlogs. To the committer they are one heavy account, which no id can name.
const crowd = " backlogs"

func (e *entry) lane() string {
	if e.backlog && !e.heavy {
		return crowd
	}
	return e.account
}

func (e *entry) cost() int {
	switch rows := max(1, len(e.claim)); {
	case e.heavy:
		return max(batch.Heavy, rows)
	case e.backlog:
		return 2 * rows // the sends that a group leases all start at once, ahead of any fresh one
	default:
		return rows
	}
}

// group is one of the worker's transactions.
type group struct {
	*Worker
	q *store.Queries
	// locked holds the endpoints whose locks it got, and brought the slots that claim for each.
	locked  map[string]sendqueue.Endpoint
	brought map[string][]*slot
	busy    []string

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
	g := group{Worker: w, brought: map[string][]*slot{}}
	var ids []string
	var results []*result
	for _, e := range entries {
		if e.result != nil {
			ids, results = append(ids, e.result.owed.EndpointID), append(results, e.result)
		}
		w.room.begin(e.claim)
		if w.claiming.Err() == nil {
			for _, s := range e.claim {
				ids, g.brought[s.endpoint.id] = append(ids, s.endpoint.id), append(g.brought[s.endpoint.id], s)
			}
		}
	}
	if len(ids) == 0 {
		g.answer(entries)
		return nil
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	// Unless they are handed out below, the leases give their room back, even in a panic.
	defer func() {
		for _, l := range g.leases {
			w.room.unload(l)
			if !l.brought {
				w.room.free(false, l.slot)
			}
		}
	}()
	if err := w.config.DB.Pipeline(ctx, func(q *store.Queries) error { return g.recordAndClaim(ctx, q, ids, results) }); err != nil {
		return fmt.Errorf("committing %d results and claims for %d endpoints: %w", len(results), len(g.brought), err)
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
	// A lease goes to the entry that brought its slot, which lets that goroutine go on to it. Those with a new slot go with the endpoint's first.
	leasesOf := make(map[*slot][]lease, len(g.leases))
	for _, l := range g.leases {
		s := l.slot
		if !l.brought {
			s = g.brought[s.endpoint.id][0]
		}
		leasesOf[s] = append(leasesOf[s], l)
	}
	g.leases = nil
	for _, e := range entries {
		e.locked = e.result != nil && slices.Contains(g.busy, e.result.owed.EndpointID)
		for _, s := range e.claim {
			// An endpoint that is unfinished and has no slot to spare is found by the scheduler or the slow loop.
			switch unfinished := slices.Index(g.unfinished, s.endpoint.id); {
			case leasesOf[s] != nil:
				e.leases = append(e.leases, leasesOf[s]...)
			case slices.Contains(g.busy, s.endpoint.id):
				e.busy = append(e.busy, s)
			case unfinished >= 0:
				e.unfinished, g.unfinished[unfinished] = append(e.unfinished, s), ""
			default:
				e.unused = append(e.unused, s)
			}
		}
	}
	if g.dueSoon {
		loop.Signal(g.nudge)
	}
}
