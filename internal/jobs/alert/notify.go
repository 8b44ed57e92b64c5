package alert

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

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

// notify queues the mail and publishes the event, both in the caller's transaction.
func (a Alerter) notify(ctx context.Context, q *store.Queries, s subject, kind Kind) error {
	accountID, endpointID, since := s.accountID, s.endpointID, s.told.FailingSince
	if accountID == account.OperatorID {
		return nil // an alert about a failing alert endpoint would be sent to that endpoint
	}
	e, err := q.GetEndpoint(ctx, store.GetEndpointParams{AccountID: accountID, ID: endpointID})
	if err != nil {
		return fmt.Errorf("reading the endpoint: %w", err)
	}
	link := a.URLs.Endpoint(accountID, endpointID)
	if err := a.queueMail(ctx, q, s, kind, e, link); err != nil {
		return fmt.Errorf("queueing the alert's mail: %w", err)
	}
	payload, err := json.Marshal(endpointAlert{kind, accountID, endpointID, e.URL, s.Message, since, link})
	if err != nil {
		return fmt.Errorf("encoding the alert: %w", err)
	}
	return a.Publisher.Alert(ctx, q, publish.Event{Type: string(kind), Payload: payload})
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
}

// Deliveries tells the operator of each delivery that has run out of attempts.
func (a Alerter) Deliveries(ctx context.Context) error {
	for more := true; more; {
		err := a.DB.Write(ctx, func(q *store.Queries) error {
			rows, err := q.TakeExhausted(ctx)
			if err != nil {
				return fmt.Errorf("taking exhausted deliveries: %w", err)
			}
			if more = len(rows) > 0; !more {
				return nil
			}
			events := make([]publish.Event, len(rows))
			for i, d := range rows {
				body := deliveryAlert{
					Exhausted, d.AccountID, &d.EndpointID, d.ID, d.EventID, d.EventType,
					a.URLs.Delivery(d.AccountID, d.ID), d.URL, d.Number, d.Status, d.FailureKind,
				}
				if d.CallbackURL != nil {
					body.EndpointID = nil
				}
				events[i].Type = string(Exhausted)
				if events[i].Payload, err = json.Marshal(body); err != nil {
					return fmt.Errorf("encoding the alert: %w", err)
				}
			}
			return a.Publisher.Alert(ctx, q, events...)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
