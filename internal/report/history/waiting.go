package history

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/delivery/hold"
	"github.com/waybill-project/waybill/internal/report/incident"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
)

// BlockedCap is where the count of an ordered queue's blocked sends stops.
const BlockedCap = 5000

// Queue is how an endpoint's queued sends stand, and what may keep one waiting after it is due.
type Queue struct {
	// AtMaxInFlight is true if the endpoint has as many requests in flight as it allows.
	AtMaxInFlight bool
	// Reduced is the lower limit on requests in flight that holds after a 429, or nil.
	Reduced *int
	// RetryAfterUntil is the end of the latest wait that a Retry-After asked for. AskedToWait is true until then.
	RetryAfterUntil *time.Time
	AskedToWait     bool
	// RateLimit is the endpoint's rate limit if recent requests have used some of it, and otherwise nil.
	RateLimit *int32
	// Head is the first delivery in an ordered queue, while others are blocked behind it.
	Head *Head
	// TransformID names the transform that the next send gets, if any.
	TransformID *int64
	// URLChangedAt is when the endpoint last got a new URL. It may be nil.
	URLChangedAt *time.Time
	// ExpiresAt is set if retention will soon delete what waits behind its pause.
	ExpiresAt *time.Time
	// RecoveryID is set while a recovery is running.
	RecoveryID *string
	// Holds are the operator's on the account, and Incidents are across all accounts.
	Holds     hold.Notices
	Incidents incident.Incidents
}

// Head is the delivery that an ordered endpoint must accept before any other.
type Head struct {
	DeliveryID, EventID, EventType string
	// Failures counts its automatic attempts so far.
	Failures int
	// Behind counts the blocked sends, up to BlockedCap.
	Behind int64
}

// ReadQueues returns the Queue of each of an account's endpoints, by its id.
func ReadQueues(ctx context.Context, q *store.Queries, accountID string, endpointIDs []string) (map[string]Queue, error) {
	loads, err := q.ListEndpointLoads(ctx, store.ListEndpointLoadsParams{AccountID: accountID, EndpointIDs: endpointIDs, RowLimit: BlockedCap})
	if err != nil {
		return nil, fmt.Errorf("reading the endpoints' queues: %w", err)
	}
	var limited []string
	for _, load := range loads {
		if load.RateLimit > 0 {
			limited = append(limited, load.ID)
		}
	}
	uses, err := sendqueue.ReadRateUse(ctx, q, limited...)
	if err != nil {
		return nil, err
	}
	holds, err := hold.On(ctx, q, accountID)
	if err != nil {
		return nil, err
	}
	incidents, err := incident.Recent(ctx, q)
	if err != nil {
		return nil, err
	}
	queues := make(map[string]Queue, len(loads))
	for _, load := range loads {
		queue := Queue{AtMaxInFlight: load.InFlight >= int64(load.MaxInFlight), RecoveryID: load.RecoveryID, RetryAfterUntil: load.RetryAfterUntil, AskedToWait: load.AskedToWait, TransformID: load.TransformID}
		queue.Holds, queue.Incidents, queue.URLChangedAt = holds, incidents, load.URLChangedAt
		queue.ExpiresAt = load.ExpiresAt
		if n := load.ReducedInFlight; n != nil && *n < float64(load.MaxInFlight) {
			queue.Reduced = new(int(*n))
			queue.AtMaxInFlight = load.InFlight >= int64(*n)
		}
		if uses[load.ID].Used > 0 {
			queue.RateLimit = &load.RateLimit
		}
		if load.HeadNumber != nil {
			queue.Head = &Head{*load.HeadID, *load.HeadEventID, *load.HeadEventType, int(*load.HeadNumber) - 1, load.Blocked}
		}
		queues[load.ID] = queue
	}
	return queues, nil
}
