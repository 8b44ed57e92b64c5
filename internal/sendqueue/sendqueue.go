// Package sendqueue owns the table owed_sends, which has a row for each request
// that Waybill still has to make. No other package adds, leases or removes those
// rows, or writes the undelivered cache that follows from them.
//
// Rows are leased, changed and removed only under their endpoint's row lock. A
// function that takes a *store.Queries runs in the caller's transaction, with
// a fixed number of round trips however many rows it is given.
package sendqueue

import (
	"context"
	"fmt"
	"slices"

	"github.com/waybill-project/waybill/internal/sendqueue/internal/queries"
	"github.com/waybill-project/waybill/internal/store"
)

// Send is one row of the queue.
type Send = queries.OwedSend

// Endpoint is an endpoint or a callback host, as read under its lock. Off is
// true if it is disabled or deleted; a paused one is neither Active nor Off.
type Endpoint = queries.LockEndpointsRow

// Delivery is a delivery whose endpoint is locked.
type Delivery = queries.LockEndpointOfDeliveryRow

// in binds this package's queries to the caller's transaction.
func in(q *store.Queries) *queries.Queries { return queries.New(q.Conn()) }

// Lock takes the endpoints' row locks, and returns those that exist.
func Lock(ctx context.Context, q *store.Queries, endpointIDs ...string) ([]Endpoint, error) {
	locked, err := in(q).LockEndpoints(ctx, endpointIDs)
	if err != nil {
		return nil, fmt.Errorf("locking endpoints: %w", err)
	}
	return locked, nil
}

// Locks is what TryLock got.
type Locks struct {
	// Locked has the endpoints by id. RateLimit is the lower of an endpoint's own and its account's.
	Locked map[string]Endpoint
	// Busy lists the endpoints that another transaction holds.
	Busy []string

	notEnded []int64
}

// Ended reports whether TryLock removed one of the sends that it was given. A worker and a
// reaper may both hold a result for one send, and only the one that removes the row may Record it.
func (l Locks) Ended(send *Send) bool {
	_, locked := l.Locked[send.EndpointID]
	return locked && !slices.Contains(l.notEnded, send.ID)
}

// TryLock is Lock without waiting. Of the endpoints that it locks, it also removes
// those of the leased sends that still carry their token.
func TryLock(ctx context.Context, q *store.Queries, endpointIDs []string, leased []*Send) (l Locks, err error) {
	asked := queries.TryLockEndpointsParams{IDs: endpointIDs, SendIDs: make([]int64, len(leased))}
	for i, send := range leased {
		asked.SendIDs[i] = send.ID
		if !slices.Contains(asked.LeaseTokens, *send.LeaseToken) {
			asked.LeaseTokens = append(asked.LeaseTokens, *send.LeaseToken)
		}
	}
	rows, err := in(q).TryLockEndpoints(ctx, asked)
	if err != nil {
		return l, fmt.Errorf("locking endpoints, and ending leases: %w", err)
	}
	l.Locked = make(map[string]Endpoint, len(rows))
	for _, row := range rows {
		if row.Busy {
			l.Busy = append(l.Busy, row.ID)
			continue
		}
		if limit := row.AccountRateLimit; limit > 0 && (row.RateLimit == nil || *row.RateLimit > limit) {
			row.RateLimit = &limit
		}
		l.Locked[row.ID], l.notEnded = Endpoint(row), row.NotEnded
	}
	return l, nil
}

// LockDelivery locks the endpoint of an account's delivery.
func LockDelivery(ctx context.Context, q *store.Queries, accountID, deliveryID string) (Delivery, error) {
	d, err := in(q).LockEndpointOfDelivery(ctx, queries.LockEndpointOfDeliveryParams{AccountID: accountID, ID: deliveryID})
	return d, store.Missing(err, "delivery", deliveryID)
}
