package sendqueue

import (
	"context"
	"fmt"
	"slices"

	"github.com/waybill-project/waybill/internal/sendqueue/internal/queries"
	"github.com/waybill-project/waybill/internal/store"
)

// batchSize bounds the rows of one transaction, and so how long it holds its locks.
const batchSize = 500

// CancelRetries removes a delivery's automatic send, unless it is in flight.
// The caller holds its endpoint's lock.
func CancelRetries(ctx context.Context, q *store.Queries, deliveryID string) error {
	if err := deleteRetries(ctx, q, []string{deliveryID}); err != nil {
		return err
	}
	return RefreshUndelivered(ctx, q, deliveryID)
}

func deleteRetries(ctx context.Context, q *store.Queries, deliveryIDs []string) error {
	if len(deliveryIDs) == 0 {
		return nil
	}
	if err := in(q.Later()).CancelRetries(ctx, deliveryIDs); err != nil {
		return fmt.Errorf("cancelling retries: %w", err)
	}
	return nil
}

// EndRecovery marks a recovery as ended, and removes its sends that are not in
// flight. The caller holds its endpoint's lock.
func EndRecovery(ctx context.Context, q *store.Queries, recoveryID, ending string) error {
	if err := in(q.Later()).EndRecovery(ctx, queries.EndRecoveryParams{ID: recoveryID, Ending: ending}); err != nil {
		return fmt.Errorf("ending recovery %s: %w", recoveryID, err)
	}
	return nil
}

// CancelEndpoints ends the recoveries of disabled or deleted endpoints, and removes
// a batch of their sends that are not in flight. The caller holds their locks.
func CancelEndpoints(ctx context.Context, q *store.Queries, endpointIDs ...string) (more bool, err error) {
	if len(endpointIDs) == 0 {
		return false, nil
	}
	if err := in(q.Later()).EndRecoveriesOfEndpoints(ctx, endpointIDs); err != nil {
		return false, fmt.Errorf("ending the endpoints' recoveries: %w", err)
	}
	cancelled, err := in(q).CancelEndpointSends(ctx, queries.CancelEndpointSendsParams{EndpointIDs: endpointIDs, RowLimit: batchSize})
	if err != nil {
		return false, fmt.Errorf("cancelling the endpoints' sends: %w", err)
	}
	return len(cancelled) == batchSize, RefreshUndelivered(ctx, q, cancelled...)
}

// Reconcile makes an endpoint's queue agree with its settings, one batch to a
// transaction. It cancels the sends of a disabled or deleted endpoint, and
// unblocks those of one that is no longer ordered as a whole. If it is cut short, the
// workers finish the job.
func Reconcile(ctx context.Context, db *store.DB, endpointID string) error {
	err := store.Repeat(ctx, db.Pipeline, func(q *store.Queries) (bool, error) { return reconcileBatch(ctx, q, endpointID) })
	if err != nil {
		return fmt.Errorf("applying the settings of %s to its queue: %w", endpointID, err)
	}
	return nil
}

func reconcileBatch(ctx context.Context, q *store.Queries, endpointID string) (more bool, err error) {
	locked, err := Lock(ctx, q, endpointID)
	switch {
	case err != nil, len(locked) == 0:
		return false, err
	case locked[0].Off:
		return CancelEndpoints(ctx, q, endpointID)
	case !locked[0].Ordered:
		return unblock(ctx, q, endpointID)
	case locked[0].ByKey:
		return in(q).SortByKey(ctx, queries.SortByKeyParams{EndpointID: endpointID, RowLimit: batchSize})
	}
	return false, nil
}

// DeleteEvents deletes events with their deliveries, attempts and owed sends,
// and returns how many went. An event with a request in flight stays, unless
// evenInFlight is set.
func DeleteEvents(ctx context.Context, q *store.Queries, eventIDs []string, evenInFlight bool) (int64, error) {
	endpointIDs, err := in(q).ListEndpointsWithSendsOfEvents(ctx, eventIDs)
	if err != nil {
		return 0, fmt.Errorf("finding the events' queued sends: %w", err)
	}
	if len(endpointIDs) > 0 {
		if _, err := Lock(ctx, q, endpointIDs...); err != nil {
			return 0, err
		}
	}
	deleted, err := in(q).DeleteEvents(ctx, queries.DeleteEventsParams{EventIDs: eventIDs, EvenInFlight: evenInFlight})
	if err != nil {
		return 0, fmt.Errorf("deleting events: %w", err)
	}
	if err := deleteChildren(ctx, q, deleted); err != nil {
		return 0, fmt.Errorf("deleting the events' deliveries: %w", err)
	}
	return int64(len(deleted)), nil
}

// deleteChildren does what foreign keys would. Each statement has a new snapshot, and the one before has waited for whoever
// was adding its rows: a Send locks its event, a replay or a retry its delivery, and a result the send that it ends.
func deleteChildren(ctx context.Context, q *store.Queries, eventIDs []string) error {
	deliveryIDs, err := in(q).DeleteDeliveriesOfEvents(ctx, eventIDs)
	if err != nil {
		return err
	}
	if err := in(q.Later()).DeleteSendsOfDeliveries(ctx, deliveryIDs); err != nil {
		return err
	}
	return in(q.Later()).DeleteAttemptsOfDeliveries(ctx, deliveryIDs)
}

// Withdraw locks the events' endpoints, and removes their sends that are not in flight. The caller
// then records the withdrawals. It returns the events' deliveries, and the endpoints to wake,
// whose ordered queues may have a new head.
func Withdraw(ctx context.Context, q *store.Queries, eventIDs []string) (deliveryIDs, endpointIDs []string, err error) {
	deliveries, err := in(q).ListDeliveriesOfEvents(ctx, eventIDs)
	if err != nil {
		return nil, nil, fmt.Errorf("listing the events' deliveries: %w", err)
	}
	for _, d := range deliveries {
		deliveryIDs, endpointIDs = append(deliveryIDs, d.ID), append(endpointIDs, d.EndpointID)
	}
	endpointIDs = slices.Compact(slices.Sorted(slices.Values(endpointIDs)))
	if _, err := Lock(ctx, q, endpointIDs...); err != nil {
		return nil, nil, err
	}
	waiting, err := in(q).ListWaitingSends(ctx, deliveryIDs)
	if err != nil {
		return nil, nil, fmt.Errorf("listing the events' queued sends: %w", err)
	}
	if err := in(q.Later()).DeleteNeedlessSends(ctx, waiting); err != nil {
		return nil, nil, fmt.Errorf("removing the events' queued sends: %w", err)
	}
	return deliveryIDs, endpointIDs, ForgetPruned(ctx, q, deliveryIDs)
}
