// Package resend is what a person can do about deliveries that did not arrive:
// replay one or many, skip one that blocks an ordered queue, or recover a stretch of them. Many
// are an action, in which each endpoint has a recovery that sends oldest first, at a rate, beside live events.
package resend

import (
	"cmp"
	"context"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/action"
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

// Recovery is one endpoint's share of an action. Delivered and Failed count its own attempts.
type Recovery struct {
	ID, ActionID string
	// OfReplay is true if the action is a replay, which has no period.
	OfReplay         bool
	Destination      endpoint.Destination
	State            RecoveryState
	Since, Until     time.Time
	EventTypes       []string
	IncludeDelivered bool
	PerSecond        int
	// Ordered and ByKey are the endpoint's.
	Ordered, ByKey bool
	RequestedBy    string
	CreatedAt      time.Time
	EndedAt        *time.Time

	Total, Delivered, Failed int64
	// Rejected counts those of Failed that the endpoint refused for their own sake,
	// and RejectedWith lists the statuses.
	Rejected     int64
	RejectedWith []int32
	// Passed counts deliveries that needed no send when they came up: another request had delivered them or
	// was queued to, or they were withdrawn, or retention had removed them.
	Passed int64
	// HasRest is true if it ended early, and RestID is the recovery that has gone on with the rest instead.
	HasRest bool
	RestID  string

	// owner is the account of its action, which is empty for the operator's.
	owner string
}

// Remaining counts what has no result yet or, after an early end, was never sent.
func (r Recovery) Remaining() int64 { return r.Tally().Remaining() }

// Tally gives the counts as those of an action.
func (r Recovery) Tally() action.Tally {
	return action.Tally{Total: r.Total, Worked: r.Delivered, Failed: r.Failed, Passed: r.Passed}
}

func listed(row store.ListRecoveriesRow) (Recovery, keyset.Key) {
	run, a := row.Recovery, row.Action
	r := Recovery{
		ID: run.ID, ActionID: a.ID, OfReplay: action.Kind(a.Kind) == action.Replay, State: RecoveryState(*cmp.Or(run.Ending, new(string(Running)))),
		Destination: endpoint.Destination{
			ID: run.EndpointID, URL: row.EndpointURL, Description: row.EndpointDescription,
			Status: endpoint.Status(row.EndpointStatus), Callback: row.CallbackHost != nil,
		},
		Since: *cmp.Or(a.Since, &a.Until), Until: a.Until, EventTypes: a.EventTypes, IncludeDelivered: a.IncludeDelivered,
		PerSecond: int(a.PerSecond), Ordered: row.Ordered, ByKey: row.ByKey, RequestedBy: a.Actor, CreatedAt: run.CreatedAt, EndedAt: run.EndedAt,
		Total: run.Total, Delivered: row.Delivered, Failed: row.Failed, Passed: row.Passed, Rejected: row.Rejected, RejectedWith: row.RejectedWith,
		RestID: row.RestID, owner: *cmp.Or(a.AccountID, new("")),
	}
	r.HasRest = !row.Open && r.Remaining() > 0 && a.Listed && r.RestID == ""
	return r, keyset.At(r.CreatedAt, r.ID)
}

// ListRecoveries pages through an account's recoveries, but for those of replays.
func ListRecoveries(ctx context.Context, db *store.DB, scope auth.Scope, request keyset.Request) (keyset.Page[Recovery], error) {
	return find(ctx, db, scope, store.ListRecoveriesParams{}, request)
}

// GetRecovery returns one recovery.
func GetRecovery(ctx context.Context, db *store.DB, scope auth.Scope, id string) (Recovery, error) {
	return findOne(ctx, db, scope, store.ListRecoveriesParams{ID: id})
}

func findOne(ctx context.Context, db *store.DB, scope auth.Scope, which store.ListRecoveriesParams) (Recovery, error) {
	page, err := find(ctx, db, scope, which, keyset.Request{Limit: 1})
	if len(page.Items) == 0 || which.ID+which.ActionID == "" {
		return Recovery{}, cmp.Or(err, fault.NotFound("recovery", which.ID))
	}
	return page.Items[0], err
}

func find(ctx context.Context, db *store.DB, scope auth.Scope, which store.ListRecoveriesParams, request keyset.Request) (keyset.Page[Recovery], error) {
	which.AccountID, which.IntegrationID, which.Rejections = scope.Account(), scope.Integration(), attempt.Rejections
	which.RejectionCodes = attempt.RejectionCodes
	return keyset.Fetch(request, func(w keyset.Window) ([]store.ListRecoveriesRow, error) {
		which.BeforeTime, which.BeforeID, which.RowLimit = w.Before.Time(), w.Before.ID, w.Rows()
		return store.ReadRows(ctx, db, "recoveries", (*store.Queries).ListRecoveries, which)
	}, listed)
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
