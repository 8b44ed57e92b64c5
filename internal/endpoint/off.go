package endpoint

import (
	"context"

	"github.com/waybill-project/waybill/internal/audit"
	"github.com/waybill-project/waybill/internal/store"
)

// Cause is why Waybill itself disabled an endpoint.
type Cause string

// The two causes.
const (
	Gone    Cause = "gone"
	Failing Cause = "failing"
)

// Words finishes the sentence "It is disabled: …".
func (c Cause) Words() string {
	if c == Gone {
		return "it answered 410 Gone"
	}
	return "it failed every delivery for seven days"
}

// settleBatch keeps an endpoint's lock brief. A worker that waits for it holds
// up the other endpoints in its transaction.
const settleBatch = 500

// Disable switches off an endpoint whose lock the caller holds. What it is owed
// is dropped by CancelSends.
func Disable(ctx context.Context, q *store.Queries, endpointID string, cause Cause) error {
	row, err := q.DisableEndpoint(ctx, store.DisableEndpointParams{ID: endpointID, DisabledFor: string(cause)})
	if err != nil {
		return err
	}
	return audit.RecordAs(ctx, q, audit.System, row.AccountID, note(audit.DisabledEndpoint, row, "Because "+cause.Words()))
}

// CancelSends drops a batch of the unleased sends of an endpoint that is off,
// and ends its recovery. The caller holds its lock.
func CancelSends(ctx context.Context, q *store.Queries, endpointID string) (more bool, err error) {
	running, err := q.ListRunningRecoveries(ctx, endpointID)
	if err == nil && len(running) > 0 {
		err = q.EndRecovery(ctx, store.EndRecoveryParams{ID: running[0].ID, Ending: "endpoint_off"})
	}
	if err != nil {
		return false, err
	}
	cancelled, err := q.CancelEndpointSends(ctx, store.CancelEndpointSendsParams{EndpointID: endpointID, RowLimit: settleBatch})
	if err != nil || len(cancelled) == 0 {
		return false, err
	}
	return len(cancelled) == settleBatch, q.RefreshUndelivered(ctx, cancelled)
}

// Settle brings what an endpoint is owed in line with its settings, a batch to a
// transaction: it cancels the sends of one that is off, and frees the line of one
// that is no longer ordered. Claims and upkeep finish what it leaves undone.
func Settle(ctx context.Context, db *store.DB, endpointID string) (err error) {
	for more := true; more && err == nil; {
		err = db.Pipeline(ctx, func(q *store.Queries) error {
			more = false
			locked, err := q.LockEndpoints(ctx, []string{endpointID})
			switch {
			case len(locked) == 0:
			case Status(locked[0].Status).Off():
				more, err = CancelSends(ctx, q, endpointID)
			case !locked[0].Ordered:
				var freed int64
				freed, err = q.DisbandLine(ctx, store.DisbandLineParams{EndpointID: endpointID, RowLimit: settleBatch})
				more = freed == settleBatch
			}
			return err
		})
	}
	return err
}
