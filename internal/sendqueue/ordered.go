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
type Head = queries.GetOrderedHeadRow

// OrderedHead returns the first send of an endpoint's ordered queue, or the
// zero Head if the queue is empty.
func OrderedHead(ctx context.Context, q *store.Queries, endpointID string) (Head, error) {
	head, err := in(q).GetOrderedHead(ctx, endpointID)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return Head{}, fmt.Errorf("reading the ordered queue of %s: %w", endpointID, err)
	}
	return head, nil
}

// Advanced is an ordered queue after AdvanceOrdered. Leasable is the id of the one
// send that may be leased, or 0. More is true if it must be advanced again first.
type Advanced = queries.AdvanceOrderedRow

// AdvanceOrdered unblocks the first send of each ordered queue, and blocks a batch
// of those behind it. The caller holds the endpoints' locks.
func AdvanceOrdered(ctx context.Context, q *store.Queries, endpointIDs ...string) ([]Advanced, error) {
	if len(endpointIDs) == 0 {
		return nil, nil
	}
	const leastEach = 4
	advanced, err := in(q).AdvanceOrdered(ctx, queries.AdvanceOrderedParams{
		EndpointIDs: endpointIDs, RowLimit: int32(max(leastEach, batchSize/len(endpointIDs))),
	})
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
// has blocked sends although it is no longer ordered or active.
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
