// Package alert watches endpoints. It disables one that has failed for seven
// days and was warned, and sends each alert once for each outage: to the
// account by mail and at its endpoints for alerts, and to the operator as an event.
package alert

import (
	"log/slog"

	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/platform/hide"
	"github.com/waybill-project/waybill/internal/platform/mail"
	"github.com/waybill-project/waybill/internal/report/diagnosis"
	"github.com/waybill-project/waybill/internal/store"
)

// Kind is the type of an alert's event.
type Kind string

// The alerts. Those of the second group go only to endpoints that name them.
const (
	Failing          Kind = "endpoint.failing"
	FailingDays      Kind = "endpoint.failing_for_days"
	Disabled         Kind = "endpoint.disabled"
	Recovered        Kind = "endpoint.recovered"
	Exhausted        Kind = "delivery.exhausted"
	HoldExpiring     Kind = "hold.events_expiring"
	DowngradeFailing Kind = "version.downgrade_failing"

	FleetFailing   Kind = "fleet.failing"
	FleetRecovered Kind = "fleet.recovered"
	SwitchedOff    Kind = "endpoint.switched_off"
	EventsExpiring Kind = "endpoint.events_expiring"
	KeyExpiring    Kind = "key.expiring"
)

// URLs gives the portal pages that alerts link to. ui.URLs implements it.
type URLs interface {
	Endpoint(accountID, endpointID string) string
	Delivery(accountID, deliveryID string) string
	Fleet() string
	Keys(accountID string) string
	Overview(accountID string) string
}

// Alerter raises alerts and mails them.
type Alerter struct {
	DB        *store.DB
	Publisher *publish.Publisher
	Wake      func(endpointIDs ...string)
	// Mailer is nil where no mail can be sent.
	Mailer  *mail.Mailer
	URLs    URLs
	Product string
	Sources diagnosis.Sources
	// Hide is what no account is offered.
	Hide hide.Parts
	Log  *slog.Logger
}
