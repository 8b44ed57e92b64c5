package worker

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/retry"
)

// claim leases the due sends of the locked endpoints for which slots were brought. It
// leases only what can leave at once.
func (g *group) claim(ctx context.Context) error {
	var off, open, limited []string
	var ordered []sendqueue.Endpoint
	for id, e := range g.locked {
		if e.Off {
			off = append(off, id)
		} else if e.Ordered {
			ordered = append(ordered, e) // even with no claim, for a result may have removed the first send
		}
		if e.Active && g.brought[id] != nil {
			open = append(open, id)
			if e.RateLimit != nil {
				limited = append(limited, id)
			}
		}
	}
	more, err := sendqueue.CancelEndpoints(ctx, g.q, off...)
	if err != nil {
		return err
	}
	if more {
		g.unfinished = off
	}
	orders, err := g.advanceOrdered(ctx, ordered)
	if err != nil {
		return err
	}
	rates, err := sendqueue.ReadRateUse(ctx, g.q, limited...)
	if err != nil {
		return err
	}
	offers, loaded := g.room.offer(g.brought, open)
	for i, o := range offers {
		offers[i].Order = orders[o.EndpointID]
		if limit := g.locked[o.EndpointID].AccountMaxInFlight; limit > 0 {
			offers[i].Ceiling = min(o.Ceiling, int(limit))
		}
		if limit := g.locked[o.EndpointID].RateLimit; limit != nil {
			offers[i].Share = min(o.Share, int(*limit)-rates[o.EndpointID].Used)
		}
	}
	if err := g.lease(ctx, offers, loaded); err != nil {
		return err
	}
	g.wakeWhenRateFrees(rates)
	return nil
}

// advanceOrdered returns what each ordered endpoint may lease.
func (g *group) advanceOrdered(ctx context.Context, endpoints []sendqueue.Endpoint) (orders map[string]sendqueue.Advanced, err error) {
	advanced, err := sendqueue.AdvanceOrdered(ctx, g.q, endpoints...)
	if err != nil {
		return nil, err
	}
	orders = make(map[string]sendqueue.Advanced, len(advanced))
	for _, a := range advanced {
		orders[a.EndpointID] = a
		if a.More {
			g.unfinished = append(g.unfinished, a.EndpointID)
		}
	}
	return orders, nil
}

// wakeWhenRateFrees asks for a wake-up for each endpoint that has used up its rate limit.
func (g *group) wakeWhenRateFrees(rates map[string]sendqueue.RateUse) {
	leased := map[string]int{}
	for _, l := range g.leases {
		leased[l.OwedSend.EndpointID]++
	}
	for id, rate := range rates {
		if rate.Used+leased[id] >= int(*g.locked[id].RateLimit) {
			g.config.Waker.WakeIn(id, rate.FreesIn)
		}
	}
}

func (g *group) lease(ctx context.Context, offers []sendqueue.Offer, loadedEventIDs []string) error {
	asked := time.Now()
	leased, err := sendqueue.Lease(ctx, g.q, offers, loadedEventIDs)
	if err != nil {
		return err
	}
	unsent := g.admit(leased, asked)
	if err := cmp.Or(g.addPolicies(ctx), g.addDowngrades(ctx)); err != nil {
		return err
	}
	return g.settle(ctx, unsent)
}

// admit makes leases of the sends that can leave, and returns the rest.
func (g *group) admit(leased []sendqueue.Leased, asked time.Time) sendqueue.Unsent {
	g.leases = make([]lease, 0, len(leased))
	answered, taken := time.Now(), map[string]int{}
	return sendqueue.Sort(leased, func(row *sendqueue.Leased) bool {
		l := lease{Leased: *row, asked: asked, clock: g.clock.correct(asked, *row.OwedSend.LeasedAt, answered)}
		endpointID := row.OwedSend.EndpointID
		var spare *slot
		if slots := g.brought[endpointID]; taken[endpointID] < len(slots) {
			spare = slots[taken[endpointID]]
		}
		if !g.room.admit(&l, spare, g.brought[endpointID][0]) {
			return false
		}
		taken[endpointID]++
		g.leases = append(g.leases, l)
		return true
	})
}

func (g *group) addPolicies(ctx context.Context) error {
	versions := make([]int64, len(g.leases))
	for i := range g.leases {
		versions[i] = g.leases[i].PolicyVersionID
	}
	policies, err := g.policies.get(versions, func(missing []int64) (map[int64]retry.Policy, error) { return readPolicies(ctx, g.q, missing) })
	for i, version := range versions {
		g.leases[i].policy = policies[version]
	}
	return err
}

// settle takes back the leases that will not be sent. No result will follow them, so it also
// advances their recoveries and ordered queues, and nudges the scheduler to fill their slots.
func (g *group) settle(ctx context.Context, unsent sendqueue.Unsent) error {
	dropped, err := unsent.Settle(ctx, g.q)
	if err != nil {
		return err
	}
	var recoveries []string
	endpoints := map[string]sendqueue.Endpoint{}
	for _, send := range dropped {
		g.dueSoon = true
		endpoints[send.EndpointID] = g.locked[send.EndpointID]
		if send.RecoveryID != nil {
			recoveries = append(recoveries, *send.RecoveryID)
		}
	}
	if _, err := g.advanceOrdered(ctx, slices.Collect(maps.Values(endpoints))); err != nil {
		return err
	}
	return resend.AdvanceRecoveries(ctx, g.q, recoveries...)
}

func readPolicies(ctx context.Context, q *store.Queries, versions []int64) (map[int64]retry.Policy, error) {
	rows, err := q.ListPolicyVersions(ctx, versions)
	if err != nil {
		return nil, fmt.Errorf("reading retry policies: %w", err)
	}
	policies := make(map[int64]retry.Policy, len(rows))
	for _, row := range rows {
		policies[row.ID] = retrypolicy.FromRow(row).Policy
	}
	return policies, nil
}
