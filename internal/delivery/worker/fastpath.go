package worker

import (
	"context"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
)

// commitFast is commit in one round trip, for the steady flow of a busy endpoint. Every result must be a
// first success, of an endpoint on the fast path. It reports false if it has changed nothing.
func (g *group) commitFast(ctx context.Context, endpointIDs []string, results []*result) (done bool, err error) {
	successes := make([]sendqueue.Attempt, len(results))
	accounts := map[string]string{}
	for i, r := range results {
		successes[i] = r.attempt()
		if !r.fastPath || !successes[i].IsFirstSuccess() {
			return false, nil
		}
		accounts[r.owed.EndpointID] = r.owed.AccountID
	}
	if len(accounts) < len(endpointIDs) { // nothing is known of an endpoint that was only woken
		return false, nil
	}
	var open []sendqueue.Endpoint
	for id := range g.claimants {
		open = append(open, sendqueue.Endpoint{ID: id, AccountID: accounts[id]})
	}
	offers, loaded := g.inFlight.offer(open)
	asked := time.Now()
	fast, err := sendqueue.CommitFast(ctx, g.config.DB, endpointIDs, successes, offers, loaded)
	if err != nil || !fast.Done {
		return false, err
	}
	g.recorded = slices.DeleteFunc(results, func(r *result) bool { return !slices.Contains(fast.Recorded, r.owed.ID) })
	unsent := g.admit(fast.Leased, asked, func(string) bool { return true })
	// The leases are committed. After an error from here on they run out, as those of a worker that died.
	if err := g.addPolicies(ctx, g.config.DB.Queries); err != nil || len(g.leases) == len(fast.Leased) {
		return true, err
	}
	err = g.config.DB.Pipeline(ctx, func(q *store.Queries) error {
		g.q = q
		if _, err := sendqueue.Lock(ctx, q, unsent.EndpointIDs()...); err != nil {
			return err
		}
		return g.settle(ctx, unsent)
	})
	if err != nil {
		g.logClaimError(err)
	}
	return true, nil
}
