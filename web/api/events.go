package api

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/history"
)

// Event is a published event.
type Event struct {
	ID              string          `json:"id"`
	Type            string          `json:"type"`
	Payload         json.RawMessage `json:"payload"`
	Version         *string         `json:"version" doc:"That of the payload's shape. Null is the original"`
	IdempotencyKey  *string         `json:"idempotency_key"`
	Test            bool            `json:"test"`
	CreatedAt       timestamp       `json:"created_at"`
	Subject         *string         `json:"subject" doc:"Whom the payload is about"`
	WebhookID       *string         `json:"webhook_id" doc:"Sent as webhook-id. If it is null, id is"`
	Channels        []string        `json:"channels" nullable:"false"`
	OrderingKey     *string         `json:"ordering_key"`
	StaleAt         *timestamp      `json:"stale_at" nullable:"true" doc:"From then on it is sent only if a person asks. The feed has it all the same"`
	WithdrawnAt     *timestamp      `json:"withdrawn_at" nullable:"true" doc:"Set once it is never sent again"`
	WithdrawnReason *string         `json:"withdrawn_reason"`
	ErasedAt        *timestamp      `json:"erased_at" nullable:"true" doc:"Set once its payload is gone, and null"`
	Unreadable      bool            `json:"unreadable,omitempty" doc:"Present if the stored payload could not be decrypted, and so is null"`
	Masked          bool            `json:"masked,omitempty" doc:"Present for a viewer's key if the type has sensitive fields. Their values read ****"`
	Withheld        bool            `json:"withheld,omitempty" doc:"Present if the sensitive values could not be told from the others, and so the payload is null"`
}

func fromEvent(e history.Event) Event {
	event := Event{ID: e.ID, Type: e.Type, Payload: e.Payload, IdempotencyKey: e.IdempotencyKey, Test: e.Test, CreatedAt: timestamp(e.CreatedAt), Subject: e.Subject}
	event.Version, event.Masked, event.Withheld = orNull(string(e.Version)), e.Masked(), e.Withheld
	event.WebhookID, event.Channels, event.Unreadable = e.WebhookID, append([]string{}, e.Channels...), e.Unreadable
	event.OrderingKey, event.StaleAt = e.OrderingKey, (*timestamp)(e.StaleAt)
	if w := e.Withdrawal; w != nil {
		event.WithdrawnAt, event.WithdrawnReason, event.ErasedAt = (*timestamp)(&w.WithdrawnAt), &w.Reason, (*timestamp)(w.ErasedAt)
	}
	return event
}

// Events is one page of events, newest first.
type Events struct {
	Data         []Event    `json:"data" nullable:"false"`
	NextCursor   *string    `json:"next_cursor" doc:"Null on the last page"`
	LookedBackTo *timestamp `json:"looked_back_to" nullable:"true" doc:"How far a search for q got. Null unless it stopped short of the oldest event"`
}

// Period is the query that bounds a list by when its events were published, or its entries written.
type Period struct {
	Since string `query:"since" doc:"RFC 3339, or a date for its midnight in UTC. Included"`
	Until string `query:"until" doc:"RFC 3339, or a date for its midnight in UTC. Not included"`
}

// InVersion is the query that chooses the shape of payloads.
type InVersion struct {
	Version string `query:"version" doc:"A date, or original. Absent is the account's version, but an operator key reads events outside the feed as they were published"`
}

func (in InVersion) version() *string { return orNull(in.Version) }

func (a *api) events() {
	scoped(a, route("GET /accounts/{account}/events", "listEvents", "List events", http.StatusOK),
		func(ctx context.Context, scope auth.Scope, in *struct {
			AccountPage
			Period
			InVersion
			Type string `query:"type" doc:"A type, or a family such as order.*"`
			Text string `query:"q" doc:"Text in the payload, the type, the id, the webhook_id, the subject, a channel or the idempotency key, in any letter case. Quotes, brackets, # and plain words beside a number are ignored, and a line of a log is searched for its ids. One request reads up to 64 MiB of events, so follow next_cursor even from an empty page"`
		}) (*reply[Events], error) {
			page, err := history.ListEvents(ctx, a.DB, scope, history.EventFilter{Type: in.Type, Text: in.Text, Period: input.Period(in.Period)}, in.request())
			if err == nil {
				err = history.AsAskedFor(ctx, a.DB, scope, in.version(), page.Items)
			}
			return &reply[Events]{Events{each.Map(page.Items, fromEvent), orNull(page.Next), (*timestamp)(page.LookedBackTo)}}, err
		})

	scoped(a, route("GET /accounts/{account}/events/{id}", "getEvent", "Get an event", http.StatusOK),
		func(ctx context.Context, scope auth.Scope, in *struct {
			Item
			InVersion
		}) (*reply[Event], error) {
			event, err := history.GetEvent(ctx, a.DB, scope, in.ID)
			one := []history.Event{event}
			if err == nil {
				err = history.AsAskedFor(ctx, a.DB, scope, in.version(), one)
			}
			return &reply[Event]{fromEvent(one[0])}, err
		})
}
