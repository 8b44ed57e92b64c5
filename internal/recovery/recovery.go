// Package recovery sends a stretch of an endpoint's deliveries again after an
// outage: oldest first, paced, and beside live events instead of ahead of them.
package recovery

import (
	"cmp"
	"context"
	"time"

	"github.com/waybill-project/waybill/internal/audit"
	"github.com/waybill-project/waybill/internal/auth"
	"github.com/waybill-project/waybill/internal/endpoint"
	"github.com/waybill-project/waybill/internal/fault"
	"github.com/waybill-project/waybill/internal/history"
	"github.com/waybill-project/waybill/internal/keyset"
	"github.com/waybill-project/waybill/internal/store"
)

// State is where a recovery stands.
type State string

// All but Running are endings.
const (
	Running     State = "running"
	Finished    State = "finished"
	Cancelled   State = "cancelled"
	StillDown   State = "still_down"
	EndpointOff State = "endpoint_off"
)

// Recovery is one run. Delivered and Failed count its own attempts.
type Recovery struct {
	ID               string
	Destination      history.Destination
	State            State
	Since, Until     time.Time
	EventTypes       []string
	IncludeDelivered bool
	PerSecond        int
	RequestedBy      string
	CreatedAt        time.Time
	EndedAt          *time.Time

	Total, Delivered, Failed int64
	// Passed counts deliveries that needed no send by their turn: a retry had
	// delivered them, or retention had removed them.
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
		ID: r.ID, State: State(*cmp.Or(r.Ending, new(string(Running)))), Since: r.Since, Until: r.Until, EventTypes: r.EventTypes,
		Destination: history.Destination{
			ID: r.EndpointID, URL: row.EndpointURL, Description: row.EndpointDescription,
			Status: endpoint.Status(row.EndpointStatus), Callback: row.CallbackHost != nil,
		},
		IncludeDelivered: r.IncludeDelivered, PerSecond: int(r.PerSecond), RequestedBy: r.RequestedBy, CreatedAt: r.CreatedAt,
		EndedAt: r.EndedAt, Total: r.Total, Delivered: row.Delivered, Failed: row.Failed, Passed: r.Passed,
	}, keyset.At(r.CreatedAt, r.ID)
}

// List pages through an account's recoveries.
func List(ctx context.Context, db *store.DB, scope auth.Scope, request keyset.Request) (keyset.Page[Recovery], error) {
	return find(ctx, db, scope, "", request)
}

// Get returns one recovery.
func Get(ctx context.Context, db *store.DB, scope auth.Scope, id string) (Recovery, error) {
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
			})
		}, listed)
		return err
	})
	return page, err
}

// Cancel ends a recovery. Requests in flight finish, and are counted.
func Cancel(ctx context.Context, db *store.DB, scope auth.Scope, id string) error {
	r, err := Get(ctx, db, scope, id)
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

func end(ctx context.Context, q *store.Queries, id string, how State) error {
	return q.EndRecovery(ctx, store.EndRecoveryParams{ID: id, Ending: string(how)})
}
