package alert

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/report/incident"
	"github.com/waybill-project/waybill/internal/store"
)

// fleetAlert is the payload of FleetFailing and FleetRecovered.
type fleetAlert struct {
	Type    Kind             `json:"type"`
	Symptom incident.Symptom `json:"symptom"`
	// EventType is nil unless one type is being rejected.
	EventType    *string   `json:"event_type"`
	Accounts     int       `json:"accounts"`
	Message      string    `json:"message"`
	FailingSince time.Time `json:"failing_since"`
	PortalURL    string    `json:"portal_url"`
}

// Fleet tells the operator once when failures begin that are probably theirs, however
// many incidents those make, and once when the last has ended.
func (a Alerter) Fleet(ctx context.Context) error {
	return a.DB.Write(ctx, func(q *store.Queries) error {
		before, after, err := incident.Judge(ctx, q)
		if err != nil || before.OpenAndOurs() == after.OpenAndOurs() {
			return err
		}
		kind, open := FleetFailing, after.Open()
		if before.OpenAndOurs() {
			kind, open = FleetRecovered, before.Open()
			if err := q.QueueAllAlertChecks(ctx); err != nil { // alerts and disabling have waited
				return fmt.Errorf("queueing the endpoints' checks: %w", err)
			}
		}
		i := open[slices.IndexFunc(open, incident.Incident.Ours)]
		body := fleetAlert{kind, i.Symptom, nil, i.Accounts, i.String() + " It is probably us.", i.BeganAt, a.URLs.Fleet()}
		if i.Symptom == incident.Rejected {
			body.EventType = &i.Name
		}
		if kind == FleetRecovered {
			body.Message = "The failures across accounts have ended."
		}
		return a.Publisher.Alert(ctx, q, event(kind, body))
	})
}

// switchAlert is the payload of SwitchedOff.
type switchAlert struct {
	Type       Kind   `json:"type"`
	AccountID  string `json:"account_id"`
	EndpointID string `json:"endpoint_id"`
	URL        string `json:"url"`
	Status     string `json:"status"`
	By         string `json:"by"`
	PortalURL  string `json:"portal_url"`
}

// Switches tells the operator of each endpoint that a customer has paused, disabled or deleted.
func (a Alerter) Switches(ctx context.Context) error {
	return a.DB.Write(ctx, func(q *store.Queries) error {
		rows, err := q.TakeSwitchedOff(ctx)
		if err != nil {
			return fmt.Errorf("taking endpoints that were switched off: %w", err)
		}
		events := make([]publish.Event, len(rows))
		for i, e := range rows {
			events[i] = event(SwitchedOff, switchAlert{SwitchedOff, e.AccountID, e.EndpointID, e.URL, e.Status, e.Actor, a.URLs.Endpoint(e.AccountID, e.EndpointID)})
		}
		return a.Publisher.Alert(ctx, q, events...)
	})
}
