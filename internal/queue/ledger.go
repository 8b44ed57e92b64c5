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

// entry is one member of a group commit: a result to record, endpoints to
// claim sends for, or both.
type entry struct {
	result *result
	claim  []string
	// leases is the answer to the claim.
	leases []lease
}

// target is an endpoint as it stands under its lock.
type target store.LockEndpointsRow

func (t target) status() endpoint.Status { return endpoint.Status(t.Status) }

// commit is the one transaction of the pipeline. It locks the endpoints, and
// only then, in later statements, reads what it decides by. So an edit, a pause
// or the cap on requests in flight holds in every process.
func (w *Worker) commit(ctx context.Context, entries []*entry) error {
	var ids []string
	var results []*result
	claimants := map[string]*entry{}
	for _, e := range entries {
		if e.result != nil {
			ids, results = append(ids, e.result.owed.EndpointID), append(results, e.result)
		}
		if w.claiming.Err() == nil {
			for _, id := range e.claim {
				ids, claimants[id] = append(ids, id), e
			}
		}
	}
	if len(ids) == 0 {
		return nil
	}
	var leases []lease
	var written written
	err := w.config.DB.Pipeline(ctx, func(q *store.Queries) error {
		locked, err := q.LockEndpoints(ctx, ids)
		if err != nil {
			return err
		}
		targets := make(map[string]target, len(locked))
		for _, row := range locked {
			targets[row.ID] = target(row)
		}
		if written, err = writeResults(ctx, q, results, targets); err != nil {
			return err
		}
		leases, err = w.claim(ctx, q, targets, claimants)
		return err
	})
	if err != nil {
		return err
	}
	for _, r := range written.results {
		w.config.Metrics.Attempt(r.owed.Trigger, r.outcome, r.sentAt.Sub(r.owed.DueAt))
	}
	for _, l := range leases {
		w.inFlight.add(l.OwedSend.AccountID, 1)
		e := claimants[l.OwedSend.EndpointID]
		e.leases = append(e.leases, l)
	}
	if written.dueSoon {
		signal(w.nudge)
	}
	return nil
}

// claim leases only what can leave at once, and drops what an endpoint that is
// off is still owed.
func (w *Worker) claim(ctx context.Context, q *store.Queries, targets map[string]target, claimants map[string]*entry) ([]lease, error) {
	var open []target
	for id, t := range targets {
		if t.status().Off() {
			more, err := endpoint.CancelSends(ctx, q, id)
			if err != nil {
				return nil, err
			}
			if more {
				w.config.Waker.Wake(id)
			}
		} else if t.status() == endpoint.Active && claimants[id] != nil {
			open = append(open, t)
		}
	}
	offers := w.inFlight.ration(open)
	if len(offers) == 0 {
		return nil, nil
	}
	params := store.LeaseDueSendsParams{LeaseToken: rand.Int64(), GraceMs: leaseGrace.Milliseconds()}
	for _, o := range offers {
		params.EndpointIDs = append(params.EndpointIDs, o.endpointID)
		params.Shares, params.Ceilings = append(params.Shares, int32(o.share)), append(params.Ceilings, int32(o.ceiling))
	}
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
