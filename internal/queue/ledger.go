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
type target struct {
	status endpoint.Status
	url    string
	// callback is true for a host of callback URLs.
	callback bool
}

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
	var dueSoon bool
	err := w.config.DB.Pipeline(ctx, func(q *store.Queries) error {
		locked, err := q.LockEndpoints(ctx, ids)
		if err != nil {
			return err
		}
		targets := make(map[string]target, len(locked))
		for _, row := range locked {
			targets[row.ID] = target{endpoint.Status(row.Status), row.URL, row.CallbackHost != nil}
		}
		if dueSoon, err = writeResults(ctx, q, results, targets); err != nil {
			return err
		}
		leases, err = w.claim(ctx, q, targets, claimants)
		return err
	})
	if err != nil {
		return err
	}
	w.inFlight.Add(int64(len(leases)))
	for _, l := range leases {
		e := claimants[l.OwedSend.EndpointID]
		e.leases = append(e.leases, l)
	}
	if dueSoon {
		signal(w.nudge)
	}
	return nil
}

// claim leases only what can leave at once, and drops what an endpoint that is
// off is still owed.
func (w *Worker) claim(ctx context.Context, q *store.Queries, targets map[string]target, claimants map[string]*entry) ([]lease, error) {
	room := maxInFlight - int(w.inFlight.Load())
	var open []string
	for id, t := range targets {
		if t.status.Off() {
			more, err := endpoint.CancelSends(ctx, q, id)
			if err != nil {
				return nil, err
			}
			if more {
				w.config.Waker.Wake(id)
			}
		} else if t.status == endpoint.Active && claimants[id] != nil && len(open) < room {
			open = append(open, id)
		}
	}
	if len(open) == 0 {
		return nil, nil
	}
	share, ceiling := ration(room, len(open))
	asked := time.Now()
	rows, err := q.LeaseDueSends(ctx, store.LeaseDueSendsParams{
		EndpointIDs: open, Share: int32(share), Ceiling: int32(ceiling),
		LeaseToken: rand.Int64(), GraceMs: leaseGrace.Milliseconds(),
	})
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

// ration says how many of the process's free slots each of the endpoints may
// take now, and how many requests it may then have in flight. The second half
// of the slots goes only to endpoints that hold few, so receivers that hang
// cannot take them all.
func ration(room, endpoints int) (share, ceiling int) {
	if share = (room - maxInFlight/2) / endpoints; share > 0 {
		return share, maxInFlight
	}
	return max(1, room/2/endpoints), max(1, room/32)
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
