package api

import (
	"context"
	"net/http"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/delivery/hold"
	"github.com/waybill-project/waybill/internal/identity/auth"
)

// Hold stops sending until it is deleted.
type Hold struct {
	Name         string    `json:"name"`
	Reason       string    `json:"reason"`
	Notice       string    `json:"notice"`
	EventTypes   []string  `json:"event_types" nullable:"false"`
	Accounts     []string  `json:"accounts" nullable:"false"`
	UnknownTypes []string  `json:"unknown_event_types,omitempty" doc:"Those of event_types that match nothing in the catalogue, and no event of the last week"`
	CreatedBy    string    `json:"created_by"`
	CreatedAt    timestamp `json:"created_at"`
}

func fromHold(h hold.Hold) Hold {
	return Hold{h.Name, h.Reason, h.Notice, h.EventTypes, h.Accounts, h.UnknownTypes, h.CreatedBy, timestamp(h.CreatedAt)}
}

// HoldRequest places a hold.
type HoldRequest struct {
	Reason       string   `json:"reason" doc:"For your staff"`
	Notice       string   `json:"notice,omitempty" doc:"For the customers whom it holds"`
	EventTypes   []string `json:"event_types,omitempty" doc:"Types, or wildcards such as invoice.*. None means all"`
	Accounts     []string `json:"accounts,omitempty" doc:"Up to 1,000 ids. None means all"`
	TypesAsTyped bool     `json:"types_as_typed,omitempty" doc:"Takes event_types even if they look mistyped, as one that is yet to be published may"`
}

// HoldPath is the path of one hold.
type HoldPath struct {
	Name string `path:"name"`
}

func (a *api) holds() {
	operate(a, putRoute[Hold](a, "PUT /holds/{name}", "putHold", "Hold sending for everything, some event types or some accounts"),
		func(ctx context.Context, op auth.Operator, in *struct {
			HoldPath
			Body HoldRequest
		}) (*putReply[Hold], error) {
			b := in.Body
			h, created, err := hold.Put(ctx, a.DB, op, in.Name, hold.Spec{
				Reason: b.Reason, Notice: b.Notice, Reach: hold.Reach{EventTypes: b.EventTypes, Accounts: b.Accounts}, TypesAsTyped: b.TypesAsTyped,
			})
			return put(fromHold(h), created), err
		})

	operate(a, route("DELETE /holds/{name}", "deleteHold", "Release a hold. What it held is sent under a rate limit", http.StatusNoContent),
		func(ctx context.Context, op auth.Operator, in *HoldPath) (*struct{}, error) {
			return nil, hold.Release(ctx, a.DB, op, in.Name)
		})

	operate(a, route("GET /holds", "listHolds", "List every hold", http.StatusOK),
		func(ctx context.Context, _ auth.Operator, _ *struct{}) (*reply[List[Hold]], error) {
			all, err := hold.List(ctx, a.DB)
			return &reply[List[Hold]]{List[Hold]{Data: each.Map(all, fromHold)}}, err
		})
}
