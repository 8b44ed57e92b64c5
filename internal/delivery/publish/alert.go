package publish

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/transform"
)

// Alert publishes Waybill's own events, in the caller's transaction. One to an account with no
// endpoint for alerts is dropped. The scheduler finds their sends, so nobody need be woken.
func (p *Publisher) Alert(ctx context.Context, q *store.Queries, events ...Event) error {
	var listening []string
	if slices.ContainsFunc(events, Event.isAlertToAccount) {
		var err error
		if listening, err = q.ListAccountsWithAlertEndpoints(ctx, each.Map(events, func(e Event) string { return e.AlertTo })); err != nil {
			return fmt.Errorf("looking for endpoints for alerts: %w", err)
		}
	}
	var requests []*request
	for _, event := range events {
		if event.isAlertToAccount() && !slices.Contains(listening, event.AlertTo) {
			continue
		}
		r := &request{Event: event, account: cmp.Or(event.AlertTo, account.OperatorID), waitsForLock: true}
		p.seal(r)
		requests = append(requests, r)
	}
	for len(requests) > 0 {
		if _, err := p.store(ctx, q, [][]*request{requests}); err != nil {
			return fmt.Errorf("publishing an alert: %w", err)
		}
		requests = slices.DeleteFunc(requests, (*request).answered)
		for _, r := range requests {
			r.evaluateFilters()
		}
	}
	return nil
}

func (e Event) isAlertToAccount() bool { return e.AlertTo != "" }

// isAlert is true for Waybill's own events, which the catalogue's schemas and times to live do not describe.
func (r *request) isAlert() bool { return r.account == account.OperatorID || r.isAlertToAccount() }

// TestAlert is the payload of a test of an endpoint for alerts.
func TestAlert(accountID string) []byte {
	return transform.Alert{
		Type: TestType, AccountID: accountID, EndpointID: "ep_example", URL: "https://example.com/webhooks", Title: "A test of webhook alerts",
		Message: "This is only a test. An alert names the endpoint that is in trouble, and says why and what to do.",
	}.Payload()
}
