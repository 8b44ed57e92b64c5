package endpoint

import (
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/store"
)

// Cause is why Waybill itself disabled an endpoint.
type Cause string

// The causes.
const (
	Gone     Cause = "gone"
	Failing  Cause = "failing"
	KeyEnded Cause = "key_ended"
)

// Words finishes the sentence "It is disabled: …".
func (c Cause) Words() string {
	switch c {
	case Gone:
		return "it answered 410 Gone"
	case KeyEnded:
		return "the integration key that made it was revoked or has expired"
	default:
		return "it failed every delivery for seven days"
	}
}

// Disable switches off endpoints whose locks the caller holds. Their queued
// sends are left for sendqueue.CancelEndpoints.
func Disable(ctx context.Context, q *store.Queries, cause Cause, endpointIDs ...string) error {
	if len(endpointIDs) == 0 {
		return nil
	}
	rows, err := q.DisableEndpoints(ctx, store.DisableEndpointsParams{IDs: endpointIDs, DisabledFor: string(cause)})
	if err != nil {
		return fmt.Errorf("disabling endpoints: %w", err)
	}
	for _, row := range rows {
		if err := audit.RecordAs(ctx, q.Later(), audit.System, row.AccountID, note(audit.DisabledEndpoint, row, "Because "+cause.Words())); err != nil {
			return err
		}
	}
	return nil
}
