package sendqueue

import (
	"context"
	"fmt"
	"slices"

	"github.com/waybill-project/waybill/internal/sendqueue/internal/queries"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// IsFirstSuccess reports whether nothing follows from an attempt: no retry, no recovery and no change of a cache.
func (a *Attempt) IsFirstSuccess() bool {
	return a.Succeeded() && !a.Test && a.Send.Trigger == attempt.Automatic && *a.Send.Number == 1
}

// FastCommit is what CommitFast did.
type FastCommit struct {
	// Done is false if an endpoint was locked or has left the fast path, and then nothing has changed.
	Done bool
	// Recorded has the ids of the sends whose leases were still there.
	Recorded []int64
	// Leased is committed already. The caller passes it to Sort.
	Leased []Leased
}

// CommitFast records first successes and leases the next sends of their endpoints, in a transaction of one round
// trip. On the fast path, no statement depends on what the one before it has read.
func CommitFast(ctx context.Context, db *store.DB, endpointIDs []string, successes []Attempt, offers []Offer, loadedEventIDs []string) (p FastCommit, err error) {
	record := successColumns(successes)
	lease := leaseParams(offers, loadedEventIDs)
	lease.OnlyOnFastPath = true
	var endpoints []queries.TryLockEndpointsRow
	err = db.PipelineAtOnce(ctx,
		func(q *store.Queries) (err error) {
			endpoints, err = in(q).TryLockEndpoints(ctx, queries.TryLockEndpointsParams{IDs: endpointIDs})
			return err
		},
		func(q *store.Queries) (err error) {
			p.Recorded, err = in(q).RecordFirstSuccesses(ctx, record)
			return err
		},
		func(q *store.Queries) (err error) { p.Leased, err = in(q).LeaseDueSends(ctx, lease); return err },
	)
	if err != nil {
		return FastCommit{}, fmt.Errorf("recording successes and leasing: %w", err)
	}
	p.Done = slices.ContainsFunc(endpoints, func(e queries.TryLockEndpointsRow) bool { return e.AllFastPath })
	return p, nil
}
