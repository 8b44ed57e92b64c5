package api

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/identity/auth"
)

// EventType is an entry in the catalogue that customers see.
type EventType struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Example     json.RawMessage `json:"example"`
	RetryPolicy *string         `json:"retry_policy"`
	CreatedAt   timestamp       `json:"created_at"`
	Schema      json.RawMessage `json:"schema" doc:"The JSON Schema of the payload's original shape, or null"`
	Validation  string          `json:"validation" enum:"off,warn,reject"`
	Deprecated  bool            `json:"deprecated"`
	ReplacedBy  *string         `json:"replaced_by"`
	Features    []string        `json:"features" nullable:"false"`
	TTLSeconds  *int32          `json:"ttl_seconds"`
}

func fromEventType(e eventtype.Entry) EventType {
	return EventType{e.Name, e.Description, e.Example, e.RetryPolicy, timestamp(e.CreatedAt), e.Schema, string(e.Validation), e.Deprecated, e.ReplacedBy, e.Features, e.TTLSeconds}
}

// EventTypeRequest creates or changes an event type. An absent field stays as it is, and null clears it.
type EventTypeRequest struct {
	Description clearable[string]   `json:"description,omitzero"`
	Example     json.RawMessage     `json:"example,omitempty" doc:"A payload of up to 64 KiB"`
	RetryPolicy clearable[string]   `json:"retry_policy,omitzero" doc:"Holds for endpoints that name no policy"`
	Schema      json.RawMessage     `json:"schema,omitempty" doc:"A JSON Schema of up to 128 KiB for the payload, which refers to nothing outside itself"`
	Validation  clearable[string]   `json:"validation,omitzero" doc:"What becomes of a payload that does not fit: off, warn (the default: deliver it, and tell staff) or reject"`
	Deprecated  clearable[bool]     `json:"deprecated,omitzero" doc:"Warns its subscribers, and is no longer offered to others"`
	ReplacedBy  clearable[string]   `json:"replaced_by,omitzero" doc:"The name of the type to use instead"`
	Features    clearable[[]string] `json:"features,omitzero" doc:"With any, it is shown only to accounts that have one of them, or that it has been published for"`
	TTLSeconds  clearable[int64]    `json:"ttl_seconds,omitzero" doc:"Holds for events that name none"`
}

// Subscriber is an endpoint that takes an event type.
type Subscriber struct {
	AccountID       string     `json:"account_id"`
	EndpointID      string     `json:"endpoint_id"`
	Version         *string    `json:"version" doc:"Null is the original"`
	LastDeliveredAt *timestamp `json:"last_delivered_at" nullable:"true" doc:"The latest success among its last 50 deliveries of the type"`
}

func fromSubscriber(s eventtype.Subscriber) Subscriber {
	return Subscriber{s.AccountID, s.EndpointID, orNull(string(s.Version)), (*timestamp)(s.LastDeliveredAt)}
}

func (a *api) eventTypes() {
	operate(a, route("GET /event-types/{name}/subscribers", "listSubscribers", "List the endpoints of all accounts that take an event type", http.StatusOK),
		func(ctx context.Context, op auth.Operator, in *struct {
			Named
			Paging
		}) (*reply[List[Subscriber]], error) {
			if err := op.CheckCatalog(); err != nil {
				return nil, err
			}
			page, err := eventtype.Subscribers(ctx, a.DB, in.Name, in.request())
			return list(page, fromSubscriber), err
		})

	operate(a, putRoute[EventType](a, "PUT /event-types/{name}", "putEventType", "Create or change an event type. An absent field stays as it is, and null clears it"),
		func(ctx context.Context, op auth.Operator, in *struct {
			Named
			Body EventTypeRequest
		}) (*putReply[EventType], error) {
			entry, created, err := eventtype.Put(ctx, a.DB, op, in.Name, eventtype.Spec{
				Description: in.Body.Description.value, Example: in.Body.Example, RetryPolicy: in.Body.RetryPolicy.value,
				Schema: in.Body.Schema, Validation: (*eventtype.Validation)(in.Body.Validation.value),
				Deprecated: in.Body.Deprecated.value, ReplacedBy: in.Body.ReplacedBy.value, Features: in.Body.Features.value, TTLSeconds: in.Body.TTLSeconds.value,
			})
			return put(fromEventType(entry), created), err
		})

	operate(a, route("GET /event-types/{name}", "getEventType", "Get an event type", http.StatusOK),
		func(ctx context.Context, _ auth.Operator, in *Named) (*reply[EventType], error) {
			entry, err := eventtype.Get(ctx, a.DB, in.Name)
			return &reply[EventType]{fromEventType(entry)}, err
		})

	operate(a, route("GET /event-types", "listEventTypes", "List event types", http.StatusOK),
		func(ctx context.Context, _ auth.Operator, in *Paging) (*reply[List[EventType]], error) {
			page, err := eventtype.List(ctx, a.DB, in.request())
			return list(page, fromEventType), err
		})

	operate(a, route("DELETE /event-types/{name}", "deleteEventType", "Remove an event type that is not in use from the catalogue", http.StatusNoContent),
		func(ctx context.Context, op auth.Operator, in *Named) (*struct{}, error) {
			return nil, eventtype.Delete(ctx, a.DB, op, in.Name)
		})
}
