package api

import (
	"context"
	"net/http"

	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/identity/auth"
)

// Recovery is one run that resends an endpoint's deliveries from a period.
type Recovery struct {
	ID               string               `json:"id"`
	EndpointID       string               `json:"endpoint_id"`
	State            resend.RecoveryState `json:"state" enum:"running,finished,cancelled,still_down,endpoint_off"`
	Total            int64                `json:"total"`
	Delivered        int64                `json:"delivered"`
	Failed           int64                `json:"failed"`
	Rejected         int64                `json:"rejected" doc:"Those of failed that the endpoint refused for their own sake, as with 400 or 422. They do not stop a recovery"`
	RejectedWith     []int32              `json:"rejected_with" nullable:"false" doc:"The statuses of those rejections"`
	Passed           int64                `json:"passed_over" doc:"Needed no send by their turn, because another request had delivered them or was queued to, or they were withdrawn, or retention had removed them"`
	Remaining        int64                `json:"remaining" doc:"Have no result yet or, after an early end, were never sent"`
	RestID           string               `json:"continued_by,omitempty" doc:"The recovery that has gone on with the rest"`
	Since            timestamp            `json:"since"`
	Until            timestamp            `json:"until"`
	EventTypes       []string             `json:"event_types" nullable:"false"`
	IncludeDelivered bool                 `json:"include_delivered"`
	PerSecond        int                  `json:"per_second"`
	RequestedBy      string               `json:"requested_by"`
	CreatedAt        timestamp            `json:"created_at"`
	EndedAt          *timestamp           `json:"ended_at" nullable:"true"`
}

func fromRecovery(r resend.Recovery) Recovery {
	return Recovery{
		r.ID, r.Destination.ID, r.State, r.Total, r.Delivered, r.Failed, r.Rejected, r.RejectedWith, r.Passed, r.Remaining(), r.RestID,
		timestamp(r.Since), timestamp(r.Until), r.EventTypes, r.IncludeDelivered, r.PerSecond, r.RequestedBy, timestamp(r.CreatedAt), (*timestamp)(r.EndedAt),
	}
}

// RecoveryRequest chooses failed, retrying and skipped deliveries by when their events were published.
type RecoveryRequest struct {
	Since            string   `json:"since" doc:"RFC 3339, or a date for its midnight in UTC. Included"`
	Until            string   `json:"until,omitempty" doc:"Not included. Now by default"`
	EventTypes       []string `json:"event_types,omitempty" doc:"Names and wildcards. None means every type"`
	IncludeDelivered bool     `json:"include_delivered,omitempty" doc:"Also send delivered events again, with the same webhook-id"`
	IncludeEarlier   bool     `json:"include_earlier,omitempty" doc:"Also take undelivered events from before since that had an attempt in the period"`
	IncludeExpired   bool     `json:"include_expired,omitempty" doc:"Also send deliveries whose history has expired, whether or not they arrived"`
	PerSecond        *int     `json:"per_second,omitempty" doc:"1 to 1000; 50 by default"`
}

func (a *api) recoveries() {
	scoped(a, route("POST /accounts/{account}/endpoints/{id}/recover", "recoverEndpoint", "Send what an endpoint missed", http.StatusAccepted),
		func(ctx context.Context, scope auth.Scope, in *struct {
			Item
			Body RecoveryRequest
		}) (*reply[Recovery], error) {
			b := in.Body
			started, err := resend.StartRecovery(ctx, a.DB, a.Waker.Probe, scope, in.ID, resend.RecoveryRequest{
				Period: input.Period{Since: b.Since, Until: b.Until}, EventTypes: b.EventTypes, PerSecond: b.PerSecond, DefaultPolicy: a.DefaultPolicy,
				IncludeEarlier: b.IncludeEarlier, IncludeDelivered: b.IncludeDelivered, IncludeExpired: b.IncludeExpired,
			})
			return &reply[Recovery]{fromRecovery(started)}, err
		})

	scoped(a, route("GET /accounts/{account}/recoveries", "listRecoveries", "List recoveries", http.StatusOK),
		func(ctx context.Context, scope auth.Scope, in *AccountPage) (*reply[List[Recovery]], error) {
			page, err := resend.ListRecoveries(ctx, a.DB, scope, in.request())
			return list(page, fromRecovery), err
		})

	get := func(ctx context.Context, scope auth.Scope, in *Item) (*reply[Recovery], error) {
		found, err := resend.GetRecovery(ctx, a.DB, scope, in.ID)
		return &reply[Recovery]{fromRecovery(found)}, err
	}
	scoped(a, route("GET /accounts/{account}/recoveries/{id}", "getRecovery", "Get a recovery and its tally", http.StatusOK), get)

	scoped(a, route("POST /accounts/{account}/recoveries/{id}/cancel", "cancelRecovery", "Cancel a recovery", http.StatusOK),
		func(ctx context.Context, scope auth.Scope, in *Item) (*reply[Recovery], error) {
			if err := resend.CancelRecovery(ctx, a.DB, scope, in.ID); err != nil {
				return nil, err
			}
			return get(ctx, scope, in)
		})

	scoped(a, route("POST /accounts/{account}/recoveries/{id}/continue", "continueRecovery", "Start a recovery of what an ended one did not reach", http.StatusAccepted),
		func(ctx context.Context, scope auth.Scope, in *Item) (*reply[Recovery], error) {
			rest, err := resend.ContinueRecovery(ctx, a.DB, a.Waker.Probe, scope, in.ID)
			return &reply[Recovery]{fromRecovery(rest)}, err
		})
}
