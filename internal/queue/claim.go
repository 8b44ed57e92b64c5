package queue

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/waybill-project/waybill/internal/attempt"
	"github.com/waybill-project/waybill/internal/endpoint"
	"github.com/waybill-project/waybill/internal/policy"
	"github.com/waybill-project/waybill/internal/retry"
	"github.com/waybill-project/waybill/internal/store"
)

// claim leases only what can leave at once.
func (w *Worker) claim(ctx context.Context, q *store.Queries, targets map[string]target, claimants map[string]*entry) ([]lease, error) {
	var open []target
	heads := map[string]int64{}
	for id, t := range targets {
		var err error
		if t.status().Off() {
			err = w.drop(ctx, q, id)
		} else if t.Ordered {
			heads[id], err = formLine(ctx, q, id) // also with no claimant: a result may have cleared the front
		}
		if err != nil {
			return nil, err
		}
		if t.status() == endpoint.Active && claimants[id] != nil {
			open = append(open, t)
		}
	}
	params := store.LeaseDueSendsParams{LeaseToken: rand.Int64(), GraceMs: leaseGrace.Milliseconds()}
	for _, o := range w.inFlight.ration(open) {
		share, err := w.withinRate(ctx, q, targets[o.endpointID], o.share)
		if err != nil {
			return nil, err
		}
		params.EndpointIDs, params.Heads = append(params.EndpointIDs, o.endpointID), append(params.Heads, heads[o.endpointID])
		params.Shares, params.Ceilings = append(params.Shares, int32(share)), append(params.Ceilings, int32(o.ceiling))
	}
	if len(params.EndpointIDs) == 0 {
		return nil, nil
	}
	return w.lease(ctx, q, params)
}

// drop cancels a batch of what an endpoint that is off is still owed.
func (w *Worker) drop(ctx context.Context, q *store.Queries, endpointID string) error {
	more, err := endpoint.CancelSends(ctx, q, endpointID)
	if more {
		w.config.Waker.Wake(endpointID)
	}
	return err
}

// withinRate cuts a share to what the endpoint's rate limit has left, and asks
// for a wake-up when it next has more.
func (w *Worker) withinRate(ctx context.Context, q *store.Queries, t target, share int) (int, error) {
	if t.RateLimit == nil {
		return share, nil
	}
	use, err := q.GetRateUse(ctx, t.ID)
	if use.Used > 0 {
		w.config.Waker.WakeIn(t.ID, time.Duration(use.FreesInSeconds*float64(time.Second)))
	}
	return min(share, int(*t.RateLimit)-int(use.Used)), err
}

// lease drops an automatic send whose delivery has a 2xx already.
func (w *Worker) lease(ctx context.Context, q *store.Queries, params store.LeaseDueSendsParams) ([]lease, error) {
	asked := time.Now()
	rows, err := q.LeaseDueSends(ctx, params)
	if err != nil {
		return nil, err
	}
	leases := make([]lease, 0, len(rows))
	var needless []store.OwedSend
	for _, row := range rows {
		if row.Delivered && row.OwedSend.Trigger == attempt.Automatic {
			needless = append(needless, row.OwedSend)
			continue
		}
		schedule, err := w.policies.get(ctx, q, row.PolicyVersionID)
		if err != nil {
			return nil, err
		}
		leases = append(leases, lease{row, schedule, asked})
	}
	_, err = endLeases(ctx, q, needless)
	return leases, err
}

// policyCache holds policy versions, which never change. Only commit uses it,
// and commits run one at a time.
type policyCache map[int64]retry.Policy

func (c policyCache) get(ctx context.Context, q *store.Queries, version int64) (retry.Policy, error) {
	if _, known := c[version]; !known {
		row, err := q.GetPolicyVersion(ctx, version)
		if err != nil {
			return retry.Policy{}, err
		}
		c[version] = policy.FromRow(row).Policy
	}
	return c[version], nil
}
