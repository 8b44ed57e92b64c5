package queue

import (
	"context"

	"github.com/waybill-project/waybill/internal/endpoint"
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
