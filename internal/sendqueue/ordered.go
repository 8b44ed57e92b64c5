package sendqueue

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/sendqueue/internal/queries"
	"github.com/waybill-project/waybill/internal/store"
)

// Head is the first send of an ordered queue. Sending is true while it is in flight.
type Head = queries.GetHeadBeforeRow

// HeadBefore returns the head of the queue that a delivery waits in, or the zero Head if it is in none.
func HeadBefore(ctx context.Context, q *store.Queries, deliveryID string) (Head, error) {
	head, err := in(q).GetHeadBefore(ctx, deliveryID)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return Head{}, fmt.Errorf("reading the ordered queue of %s: %w", deliveryID, err)
	}
	return head, nil
}

// Advanced is an endpoint after AdvanceOrdered. Leasable has the heads of its queues, and Horizon,
// unless it is zero, the latest due time that may be leased. More is true if it must be advanced again.
type Advanced = queries.AdvanceOrderedRow

// AdvanceOrdered unblocks the first send of each of the endpoints' ordered queues, and blocks a batch
// of those behind it. It passes over endpoints that are not ordered. The caller holds their locks.
func AdvanceOrdered(ctx context.Context, q *store.Queries, endpoints ...Endpoint) ([]Advanced, error) {
	var asked queries.AdvanceOrderedParams
	for _, e := range endpoints {
		if e.Ordered {
			asked.EndpointIDs, asked.ByKey = append(asked.EndpointIDs, e.ID), append(asked.ByKey, e.ByKey)
		}
	}
	if len(asked.EndpointIDs) == 0 {
		return nil, nil
	}
	// Each claim looks up the heads of mostKeys again, where a blocked send is written once.
	const leastEach, mostKeys = 4, 64
	asked.RowLimit = int32(max(leastEach, batchSize/len(asked.EndpointIDs)))
	asked.KeyLimit = min(asked.RowLimit, mostKeys)
	advanced, err := in(q).AdvanceOrdered(ctx, asked)
	if err != nil {
		return nil, fmt.Errorf("advancing ordered queues: %w", err)
	}
	return advanced, nil
}

func unblock(ctx context.Context, q *store.Queries, endpointID string) (more bool, err error) {
	unblocked, err := in(q).UnblockSends(ctx, queries.UnblockSendsParams{EndpointID: endpointID, RowLimit: batchSize})
	if err != nil {
		return false, fmt.Errorf("unblocking the sends of %s: %w", endpointID, err)
	}
	return unblocked == batchSize, nil
}

// ResumeOrdered unblocks an ordered queue whose first send was deleted, as
// retention may do, by waking its endpoint. It also reconciles an endpoint that
// has blocked sends although it is no longer ordered or active, or has just been given by_key.
func ResumeOrdered(ctx context.Context, db *store.DB, wake func(endpointIDs ...string)) error {
	endpoints, err := in(db.Queries).ListEndpointsWithBlockedSends(ctx)
	if err != nil {
		return fmt.Errorf("listing endpoints with blocked sends: %w", err)
	}
	var failures []error
	for _, e := range endpoints {
		if !e.InUse {
			failures = append(failures, Reconcile(ctx, db, e.ID))
		}
		wake(e.ID)
	}
	return errors.Join(failures...)
}
