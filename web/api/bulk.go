package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/delivery/action"
	"github.com/waybill-project/waybill/internal/delivery/hold"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/jobs/bulk"
)

// Tally splits what an action has done.
type Tally struct {
	Worked int64  `json:"worked" doc:"Those of done that were withdrawn, erased, delivered or published to"`
	Failed int64  `json:"failed"`
	Passed int64  `json:"passed_over" doc:"Those of done that needed nothing by their turn"`
	RestID string `json:"continued_by,omitempty" doc:"The action that has gone on with the rest"`
}

func tallyOf(a action.Action) Tally { return Tally{a.Worked, a.Failed, a.Passed, a.RestID} }

// BulkAction is a withdrawal, an erasure or a recovery across accounts.
type BulkAction struct {
	ID        string       `json:"id,omitempty" doc:"Absent for a dry run"`
	PreviewID string       `json:"preview_id,omitempty" doc:"Only in a dry run. Send it to act on exactly what was counted"`
	Action    action.Kind  `json:"action" enum:"withdraw,recover,erase"`
	State     action.State `json:"state,omitempty" enum:"running,finished,cancelled" doc:"Absent for a dry run"`
	Total     int64        `json:"total" doc:"Events or, for a recovery, deliveries"`
	Done      int64        `json:"done" doc:"Under total at the end, if a recovery stopped itself or the action was cancelled"`
	Tally
	Since      *timestamp `json:"since" nullable:"true" doc:"Null for the erasure of a subject"`
	Until      timestamp  `json:"until"`
	EventTypes []string   `json:"event_types" nullable:"false"`
	Accounts   []string   `json:"accounts" nullable:"false"`
	Reason     string     `json:"reason"`
	EndedAt    *timestamp `json:"ended_at" nullable:"true"`
}

func fromAction(a action.Action) BulkAction {
	b := BulkAction{
		a.ID, "", a.Kind, a.State, a.Total, a.Done(), tallyOf(a), (*timestamp)(a.Since), timestamp(a.Until),
		append([]string{}, a.EventTypes...), a.Accounts, a.Reason, (*timestamp)(a.EndedAt),
	}
	if a.State == action.Counted {
		b.ID, b.PreviewID, b.State = "", a.ID, ""
	}
	return b
}

// BulkRequest starts a bulk action, or counts what it would touch.
type BulkRequest struct {
	Action     string   `json:"action" doc:"withdraw, recover or erase"`
	Since      string   `json:"since" doc:"When the events were published: RFC 3339, or a date for its midnight in UTC. Included"`
	Until      string   `json:"until,omitempty" doc:"Not included. Now at the latest"`
	EventTypes []string `json:"event_types,omitempty" doc:"Types, or wildcards such as invoice.*. None means all"`
	Accounts   []string `json:"accounts,omitempty" doc:"Up to 1,000 ids. None means all"`
	Reason     string   `json:"reason,omitempty" doc:"Required, except in a dry run. Customers read it"`
	DryRun     bool     `json:"dry_run,omitempty"`
	PreviewID  string   `json:"preview_id,omitempty" doc:"From a dry run in the last hour with the same action, period, types and accounts, or else the answer is 409"`
	PerSecond  *int     `json:"per_second,omitempty" doc:"A recovery's rate limit for each endpoint; 50 by default"`
}

// BulkEndpoint is an endpoint that had received an action's events, or that it recovers.
type BulkEndpoint struct {
	AccountID  string `json:"account_id"`
	EndpointID string `json:"endpoint_id"`
	URL        string `json:"url"`
	Deliveries int64  `json:"deliveries" doc:"Those that had been sent and may have arrived or, for a recovery, those to send"`
	Accepted   int64  `json:"accepted" doc:"Those of them with a 2xx and no refusal"`
}

// BulkPath is the path of one bulk action.
type BulkPath struct {
	ID string `path:"id"`
}

func (a *api) bulkActions() {
	start := route("POST /bulk-actions", "startBulkAction", "Withdraw, recover or erase across accounts", http.StatusAccepted)
	start.Responses = map[string]*huma.Response{
		"200":     {Description: "A dry run", Content: content[BulkAction](a, "application/json")},
		"default": {Description: "Error", Content: content[huma.ErrorModel](a, "application/problem+json")},
	}
	operate(a, start, func(ctx context.Context, op auth.Operator, in *struct{ Body BulkRequest }) (*putReply[BulkAction], error) {
		b := in.Body
		request := bulk.Request{
			Kind: b.Action, Period: input.Period{Since: b.Since, Until: b.Until}, Reach: hold.Reach{EventTypes: b.EventTypes, Accounts: b.Accounts},
			Reason: b.Reason, PerSecond: b.PerSecond, PreviewID: b.PreviewID,
		}
		if b.DryRun {
			preview, err := bulk.Try(ctx, a.DB, op, request)
			return &putReply[BulkAction]{http.StatusOK, fromAction(preview.Action)}, err
		}
		started, err := bulk.Start(ctx, a.DB, op, request)
		return &putReply[BulkAction]{http.StatusAccepted, fromAction(started)}, err
	})

	operate(a, route("GET /bulk-actions", "listBulkActions", "List bulk actions", http.StatusOK),
		func(ctx context.Context, op auth.Operator, in *Paging) (*reply[List[BulkAction]], error) {
			page, err := bulk.List(ctx, a.DB, op, in.request())
			return list(page, fromAction), err
		})

	operate(a, route("GET /bulk-actions/{id}", "getBulkAction", "Get a bulk action's progress", http.StatusOK),
		func(ctx context.Context, op auth.Operator, in *BulkPath) (*reply[BulkAction], error) {
			found, err := bulk.Get(ctx, a.DB, op, in.ID)
			return &reply[BulkAction]{fromAction(found)}, err
		})

	operate(a, route("POST /bulk-actions/{id}/cancel", "cancelBulkAction", "Cancel a bulk action. What it has done stays done", http.StatusOK),
		func(ctx context.Context, op auth.Operator, in *BulkPath) (*reply[BulkAction], error) {
			found, err := bulk.Cancel(ctx, a.DB, op, in.ID)
			return &reply[BulkAction]{fromAction(found)}, err
		})

	operate(a, route("POST /bulk-actions/{id}/continue", "continueBulkAction", "Start a bulk action on what an ended one did not reach", http.StatusAccepted),
		func(ctx context.Context, op auth.Operator, in *BulkPath) (*reply[BulkAction], error) {
			rest, err := bulk.Continue(ctx, a.DB, op, in.ID)
			return &reply[BulkAction]{fromAction(rest)}, err
		})

	operate(a, route("GET /bulk-actions/{id}/endpoints", "listBulkEndpoints", "List the endpoints that had received its events", http.StatusOK),
		func(ctx context.Context, op auth.Operator, in *struct {
			BulkPath
			Paging
		}) (*reply[List[BulkEndpoint]], error) {
			found, err := bulk.Get(ctx, a.DB, op, in.ID)
			if err != nil {
				return nil, err
			}
			page, err := bulk.Receivers(ctx, a.DB, found, in.request())
			return list(page, func(r bulk.Receiver) BulkEndpoint {
				return BulkEndpoint{r.AccountID, r.EndpointID, r.URL, r.Deliveries, r.Accepted}
			}), err
		})
}
