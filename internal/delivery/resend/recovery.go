// Package resend is what a person can do about deliveries that did not arrive:
// replay one, skip one that blocks an ordered queue, or recover a stretch of
// them. A recovery sends oldest first, paced, and beside live events.
package resend

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// RecoveryState is where a recovery stands.
type RecoveryState string

// All but Running are endings.
const (
	Running     RecoveryState = "running"
	Finished    RecoveryState = "finished"
	Cancelled   RecoveryState = "cancelled"
	StillDown   RecoveryState = "still_down"
	EndpointOff RecoveryState = "endpoint_off"
)

// Recovery is one run. Delivered and Failed count its own attempts.
type Recovery struct {
	ID               string
	Destination      endpoint.Destination
	State            RecoveryState
	Since, Until     time.Time
	EventTypes       []string
	IncludeDelivered bool
	PerSecond        int
	// OneAtATime is true if the endpoint is ordered.
	OneAtATime  bool
	RequestedBy string
	CreatedAt   time.Time
	EndedAt     *time.Time

	Total, Delivered, Failed int64
	// Rejected counts those of Failed that the endpoint refused for their own sake,
	// and RejectedWith lists the statuses.
	Rejected     int64
	RejectedWith []int32
	// Passed counts deliveries that needed no send when they came up: a retry or a
	// replay had delivered them, or retention had removed them.
	Passed int64
}

// Remaining counts what has no result yet or, after an early end, was never sent.
func (r Recovery) Remaining() int64 {
	if r.State == Finished {
		return 0
	}
	return r.Total - r.Delivered - r.Failed - r.Passed
}

func listed(row store.ListRecoveriesRow) (Recovery, keyset.Key) {
	r := row.Recovery
	return Recovery{
		ID: r.ID, State: RecoveryState(*cmp.Or(r.Ending, new(string(Running)))), Since: r.Since, Until: r.Until, EventTypes: r.EventTypes,
		Destination: endpoint.Destination{
			ID: r.EndpointID, URL: row.EndpointURL, Description: row.EndpointDescription,
			Status: endpoint.Status(row.EndpointStatus), Callback: row.CallbackHost != nil,
		},
		IncludeDelivered: r.IncludeDelivered, PerSecond: int(r.PerSecond), RequestedBy: r.RequestedBy, CreatedAt: r.CreatedAt,
		EndedAt: r.EndedAt, Total: r.Total, Delivered: row.Delivered, Failed: row.Failed, Passed: r.Passed,
		Rejected: row.Rejected, RejectedWith: row.RejectedWith, OneAtATime: row.Ordered,
	}, keyset.At(r.CreatedAt, r.ID)
}

// ListRecoveries pages through an account's recoveries.
func ListRecoveries(ctx context.Context, db *store.DB, scope auth.Scope, request keyset.Request) (keyset.Page[Recovery], error) {
	return find(ctx, db, scope, "", request)
}

// GetRecovery returns one recovery.
func GetRecovery(ctx context.Context, db *store.DB, scope auth.Scope, id string) (Recovery, error) {
	page, err := find(ctx, db, scope, id, keyset.Request{Limit: 1})
	if len(page.Items) == 0 || id == "" {
		return Recovery{}, cmp.Or(err, fault.NotFound("recovery", id))
	}
	return page.Items[0], err
}

func find(ctx context.Context, db *store.DB, scope auth.Scope, id string, request keyset.Request) (page keyset.Page[Recovery], err error) {
	err = db.Read(ctx, func(q *store.Queries) error {
		page, err = keyset.Fetch(request, func(w keyset.Window) ([]store.ListRecoveriesRow, error) {
			return q.ListRecoveries(ctx, store.ListRecoveriesParams{
				AccountID: scope.Account(), ID: id, BeforeTime: w.Before.Time(), BeforeID: w.Before.ID, RowLimit: w.Rows(),
				Rejections: attempt.Rejections,
			})
		}, listed)
		return err
	})
	if err != nil {
		return page, fmt.Errorf("listing recoveries: %w", err)
	}
	return page, nil
}

// CancelRecovery ends a recovery. Requests in flight finish, and are counted.
func CancelRecovery(ctx context.Context, db *store.DB, scope auth.Scope, id string) error {
	r, err := GetRecovery(ctx, db, scope, id)
	if err := cmp.Or(err, scope.Require(auth.Replay)); err != nil || r.State != Running {
		return err
	}
	return db.Write(ctx, func(q *store.Queries) error {
		to, err := endpoint.Lock(ctx, q, scope, r.Destination.ID, auth.Replay)
		if err != nil {
			return err
		}
		if err := end(ctx, q, id, Cancelled); err != nil {
			return err
		}
		return audit.Record(ctx, q, scope, audit.Note{Action: audit.CancelledRecovery, SubjectID: id, SubjectName: endpoint.Name(to.Description, to.URL)})
	})
}

func end(ctx context.Context, q *store.Queries, id string, how RecoveryState) error {
	return sendqueue.EndRecovery(ctx, q, id, string(how))
}
