package alert

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
	"github.com/waybill-project/waybill/internal/webhook/transform"
)

// event is an alert as the operator's endpoints get it.
func event[T endpointAlert | deliveryAlert | fleetAlert | switchAlert | expiryAlert | holdAlert | keyAlert | downgradeAlert](kind Kind, body T) publish.Event {
	payload, _ := json.Marshal(body) // texts, numbers and times of this era always marshal
	optIn := kind == FleetFailing || kind == FleetRecovered || kind == SwitchedOff || kind == EventsExpiring || kind == KeyExpiring
	return publish.Event{Type: string(kind), Payload: payload, OptIn: optIn}
}

// endpointAlert is the payload of an alert about an endpoint.
type endpointAlert struct {
	Type         Kind      `json:"type"`
	AccountID    string    `json:"account_id"`
	EndpointID   string    `json:"endpoint_id"`
	URL          string    `json:"url"`
	Message      string    `json:"message"`
	FailingSince time.Time `json:"failing_since"`
	PortalURL    string    `json:"portal_url"`
}

// notify queues the mail and publishes the events, all in the caller's transaction.
func (a Alerter) notify(ctx context.Context, q *store.Queries, s subject, kind Kind) error {
	accountID, endpointID, since := s.accountID, s.endpointID, s.told.FailingSince
	if s.NoAlerts {
		return nil // an alert about a failing alert endpoint would be sent to that endpoint
	}
	e, err := q.GetEndpoint(ctx, store.GetEndpointParams{AccountID: accountID, ID: endpointID})
	if err != nil {
		return fmt.Errorf("reading the endpoint: %w", err)
	}
	paragraphs, err := a.describe(ctx, q, s, kind, e)
	if err != nil {
		return err
	}
	link := a.URLs.Endpoint(accountID, endpointID)
	own, err := a.tellAccount(ctx, q, transform.Alert{
		Type: string(kind), AccountID: accountID, EndpointID: endpointID, URL: e.URL,
		Title: title(kind, e.Description, e.URL), Message: strings.Join(paragraphs, "\n\n"), FailingSince: since, PortalURL: link,
	}, s.now)
	if err != nil {
		return err
	}
	return a.Publisher.Alert(ctx, q, own, event(kind, endpointAlert{kind, accountID, endpointID, e.URL, s.Message, since, link}))
}

// deliveryAlert is the payload of an Exhausted alert. Its last fields describe the last attempt.
type deliveryAlert struct {
	Type        Kind                 `json:"type"`
	AccountID   string               `json:"account_id"`
	EndpointID  *string              `json:"endpoint_id"`
	DeliveryID  string               `json:"delivery_id"`
	EventID     string               `json:"event_id"`
	EventType   string               `json:"event_type"`
	PortalURL   string               `json:"portal_url"`
	URL         string               `json:"url"`
	Attempts    *int32               `json:"attempts"`
	Status      *int32               `json:"status"`
	FailureKind *attempt.FailureKind `json:"failure_kind"`
	Refusal     *string              `json:"refusal,omitempty"`
}

// Deliveries tells the operator of each delivery that has run out of attempts.
func (a Alerter) Deliveries(ctx context.Context) error {
	return store.Repeat(ctx, a.DB.Write, func(q *store.Queries) (more bool, err error) {
		rows, err := q.TakeExhausted(ctx)
		if err != nil {
			return false, fmt.Errorf("taking exhausted deliveries: %w", err)
		}
		events := make([]publish.Event, len(rows))
		for i, d := range rows {
			body := deliveryAlert{
				Exhausted, d.AccountID, &d.EndpointID, d.ID, d.EventID, d.EventType,
				a.URLs.Delivery(d.AccountID, d.ID), d.URL, d.Number, d.Status, d.FailureKind, d.Refusal,
			}
			if d.CallbackURL != nil {
				body.EndpointID = nil
			}
			events[i] = event(Exhausted, body)
		}
		return len(rows) > 0, a.Publisher.Alert(ctx, q, events...)
	})
}
