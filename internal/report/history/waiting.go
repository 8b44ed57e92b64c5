package history

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/delivery/hold"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
)

const (
	// BlockedCap is where the count of an ordered queue's blocked sends stops.
	BlockedCap = 5000
	// waitingSample is how many of an endpoint's sends are compared with the holds.
	waitingSample = 200
)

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
	// TakesTurns is true if its latest attempt failed, and so many endpoints fail that a worker rations them.
	TakesTurns bool
	// Head is the first delivery in an ordered queue, while others are blocked behind it. Of many keys, it is that of the one blocked longest.
	Head *Head
	// Blocked counts the blocked sends of all its keys, up to BlockedCap.
	Blocked int64
	// DismissedAt is when its undelivered events were last dismissed. It may be nil.
	DismissedAt *time.Time
	// ExpiresAt is set if retention will soon delete what waits behind its pause.
	ExpiresAt *time.Time
	// RecoveryID is set while a recovery is running.
	RecoveryID *string
	// Holds are the operator's on the account.
	Holds hold.Notices
	// Unconverted counts the sends that a failed downgrade holds, up to BlockedCap.
	Unconverted int64
	// HeldTypes are the event types of the endpoint's queued sends that those cover.
	HeldTypes []string
	// RecoveryHold is set if one of them keeps its recovery waiting.
	RecoveryHold *hold.Notice
}

// ReadQueues returns the Queue of each of an account's endpoints, by its id.
func ReadQueues(ctx context.Context, q *store.Queries, accountID string, endpointIDs []string) (map[string]Queue, error) {
	loads, err := q.ListEndpointLoads(ctx, store.ListEndpointLoadsParams{AccountID: accountID, EndpointIDs: endpointIDs, RowLimit: BlockedCap})
	if err != nil {
		return nil, fmt.Errorf("reading the endpoints' queues: %w", err)
	}
	var limited []string
	var blocked []Line
	for _, load := range loads {
		if load.Blocked > 0 {
			blocked = append(blocked, Line{load.ID, load.BlockedKey})
		}
		if load.RateLimit > 0 {
			limited = append(limited, load.ID)
		}
	}
	uses, err := sendqueue.ReadRateUse(ctx, q, limited...)
	if err != nil {
		return nil, err
	}
	heads, err := ReadHeads(ctx, q, accountID, blocked)
	if err != nil {
		return nil, err
	}
	holds, err := hold.On(ctx, q, accountID)
	if err != nil {
		return nil, err
	}
	var full sendqueue.Full
	if slices.ContainsFunc(loads, func(load store.ListEndpointLoadsRow) bool { return load.Failing }) {
		if full, err = sendqueue.ReadFull(ctx, q); err != nil {
			return nil, err
		}
	}
	queues := make(map[string]Queue, len(loads))
	for _, load := range loads {
		queue := Queue{
			AtMaxInFlight: load.InFlight >= int64(load.MaxInFlight), RetryAfterUntil: load.RetryAfterUntil, AskedToWait: load.AskedToWait,
			Head: heads[Line{load.ID, load.BlockedKey}], Blocked: load.Blocked, DismissedAt: load.DismissedAt, ExpiresAt: load.ExpiresAt, RecoveryID: load.RecoveryID, Holds: holds,
			TakesTurns: load.Failing && full.Rations(), Unconverted: load.Unconverted,
		}
		if n := load.ReducedInFlight; n != nil && *n < float64(load.MaxInFlight) {
			queue.Reduced = new(int(*n))
			queue.AtMaxInFlight = load.InFlight >= int64(*n)
		}
		if uses[load.ID].Used > 0 {
			queue.RateLimit = &load.RateLimit
		}
		queues[load.ID] = queue
	}
	if len(holds) == 0 {
		return queues, nil
	}
	waiting, err := q.ListWaitingTypes(ctx, store.ListWaitingTypesParams{AccountID: accountID, EndpointIDs: endpointIDs, RowLimit: waitingSample})
	if err != nil {
		return nil, fmt.Errorf("listing the types of the endpoints' queued sends: %w", err)
	}
	for _, row := range waiting {
		queues[row.ID] = queues[row.ID].withWaiting(row.EventType, row.OfRecovery)
	}
	return queues, nil
}

// withWaiting notes the hold, if there is one, on a queued send's type.
func (queue Queue) withWaiting(eventType string, ofRecovery bool) Queue {
	n := queue.Holds.Of(eventType)
	if n == nil {
		return queue
	}
	queue.HeldTypes = append(queue.HeldTypes, eventType)
	if ofRecovery {
		queue.RecoveryHold = n
	}
	return queue
}
