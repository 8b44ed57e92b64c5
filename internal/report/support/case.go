package support

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/hold"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/consent"
	"github.com/waybill-project/waybill/internal/report/diagnosis"
	"github.com/waybill-project/waybill/internal/report/health"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
)

// undeliveredSample is how many deliveries in each undelivered state a case looks at, beyond the latest.
const undeliveredSample = 5

// Case is the evidence about an account, with the findings that answer a ticket. It
// may have a focus: the one event, delivery or endpoint that the ticket is about.
type Case struct {
	// Evidence's Endpoints are the account's own and its troubled callback hosts, or the one
	// in focus. Its Deliveries are those in focus or, with none in focus, the latest.
	diagnosis.Evidence
	Queue sendqueue.Stats
	// Metadata is the operator's own, on the account.
	Metadata map[string]string
	Plan     account.Plan
	// Event is the event in focus, or that of the delivery in focus. Otherwise it is nil.
	Event *history.EventTrace
	// Findings come the most pressing first. There is always one.
	Findings []diagnosis.Finding
	// Unfit is about payloads that did not fit their schemas. It is for staff, so the reply leaves it out.
	Unfit []diagnosis.Finding

	// webhookIDs holds the operator's own ids for the deliveries' events.
	webhookIDs map[string]string
}

// Gather reads the evidence about an account, or about the event, delivery or
// endpoint whose id is focus. It records the view in the account's audit log. Of an account
// that has not let the staff member in, it quotes nothing that may repeat a payload.
func Gather(ctx context.Context, endpoints endpoint.Registry, by auth.Staff, scope auth.Scope, focus string) (c Case, err error) {
	closed, err := consent.IsClosed(ctx, endpoints.DB, by, scope.Account())
	if err != nil {
		return c, err
	}
	db := endpoints.DB
	if closed {
		db = db.WithholdingQuotes(consent.Withheld)
	}
	if c.Now, err = db.Now(ctx); err != nil {
		return c, fmt.Errorf("reading the database's clock: %w", err)
	}
	if c.Queue, err = sendqueue.ReadStats(ctx, db); err != nil {
		return c, err
	}
	stored, err := account.Get(ctx, db, scope)
	if err != nil {
		return c, err
	}
	c.Metadata, c.Plan = stored.Metadata, stored.Plan
	if c.Holds, err = hold.On(ctx, db.Queries, scope.Account()); err != nil {
		return c, err
	}
	own, err := endpoints.All(ctx, scope)
	if err != nil {
		return c, err
	}
	hosts, err := endpoints.TroubledCallbackHosts(ctx, scope, c.Now.Add(-health.Window))
	if err != nil {
		return c, err
	}
	reported := slices.Concat(own, hosts)
	switch {
	case id.Delivery.Names(focus), id.Event.Names(focus):
		err = c.focusOnEvent(ctx, db, scope, focus, own)
	case id.Endpoint.Names(focus):
		if reported, err = unlessDeleted(ctx, endpoints, scope, focus); err != nil {
			return c, err
		}
		err = c.addLatest(ctx, db, scope, focus)
	default:
		err = c.addLatest(ctx, db, scope, "")
	}
	if err != nil {
		return c, err
	}
	if c.Endpoints, err = diagnosis.OfEndpoints(ctx, db, scope, reported...); err != nil {
		return c, err
	}
	c.Late = c.Queue.LateEndpoints
	if c.Event == nil {
		c.Findings = c.Evidence.Findings()
	}
	if err := cmp.Or(c.addWebhookIDs(ctx, db, scope), c.addUnfit(ctx, db, scope)); err != nil {
		return c, err
	}
	return c, audit.RecordView(ctx, db, scope, audit.Note{Action: audit.Inspected, SubjectID: by.ID()})
}

func (c *Case) addWebhookIDs(ctx context.Context, db *store.DB, scope auth.Scope) (err error) {
	var deliveries []history.Delivery
	for _, d := range slices.Concat(c.Deliveries, c.Undelivered) {
		deliveries = append(deliveries, d.Delivery)
	}
	if c.webhookIDs, err = history.WebhookIDs(ctx, db, scope, deliveries); err != nil {
		return err
	}
	if c.Event != nil && c.Event.WebhookID != nil {
		c.webhookIDs[c.Event.ID] = *c.Event.WebhookID
	}
	return nil
}

func (c *Case) addUnfit(ctx context.Context, db *store.DB, scope auth.Scope) (err error) {
	if c.Event != nil {
		c.Unfit, err = diagnosis.OfPayload(ctx, db, scope, c.Event.ID)
		return err
	}
	c.Unfit, err = diagnosis.OfPayloads(ctx, db, scope, c.Now.Add(-health.Window))
	return err
}

// unlessDeleted returns the endpoint, or none if it was deleted. It still has its deliveries then.
func unlessDeleted(ctx context.Context, endpoints endpoint.Registry, scope auth.Scope, endpointID string) ([]endpoint.Endpoint, error) {
	e, err := endpoints.Destination(ctx, scope, endpointID)
	if fault.Is(err, fault.KindNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return []endpoint.Endpoint{e}, nil
}

func (c *Case) focusOnEvent(ctx context.Context, db *store.DB, scope auth.Scope, focus string, own []endpoint.Endpoint) error {
	eventID := focus
	if id.Delivery.Names(focus) {
		d, err := history.GetDelivery(ctx, db, scope, focus)
		if err != nil {
			return err
		}
		eventID = d.EventID
	}
	event, err := diagnosis.OfEvent(ctx, db, scope, eventID, own)
	if err != nil {
		return err
	}
	c.Event, c.Deliveries, c.Findings = &event.EventTrace, event.Diagnosed, event.Findings()
	if id.Delivery.Names(focus) {
		c.Deliveries = slices.DeleteFunc(c.Deliveries, func(d diagnosis.Delivery) bool { return d.ID != focus })
		c.Findings = slices.DeleteFunc(c.Findings, func(f diagnosis.Finding) bool { return f.Subject.ID != focus })
	}
	return nil
}

// addLatest reads the latest deliveries and, because a busy account's failures
// are soon out of those, the latest that did not arrive.
func (c *Case) addLatest(ctx context.Context, db *store.DB, scope auth.Scope, endpointID string) error {
	latest, err := history.ListDeliveries(ctx, db, scope, history.DeliveryFilter{EndpointID: endpointID}, keyset.Request{})
	if err != nil {
		return err
	}
	all, since := latest.Items, c.Now.Add(-health.Window)
	for _, state := range []history.State{history.Failed, history.Retrying, history.Skipped} {
		filter := history.DeliveryFilter{EndpointID: endpointID, State: string(state), Period: input.Between(&since, nil), WithoutTests: true}
		undelivered, err := history.ListDeliveries(ctx, db, scope, filter, keyset.Request{Limit: undeliveredSample})
		if err != nil {
			return err
		}
		for _, d := range undelivered.Items {
			if !slices.ContainsFunc(all, func(listed history.Delivery) bool { return listed.ID == d.ID }) {
				all = append(all, d)
			}
		}
	}
	diagnosed, err := diagnosis.OfDeliveries(ctx, db, scope, all...)
	if err != nil {
		return err
	}
	c.Deliveries, c.Undelivered = diagnosed[:len(latest.Items)], diagnosed[len(latest.Items):]
	if c.Unsent, err = history.ListUnsent(ctx, db, scope, since); err != nil {
		return err
	}
	c.Latest, err = history.LatestPublished(ctx, db, scope)
	return err
}

// Duplicates lists a few deliveries that the customer may have received more than once.
func (c Case) Duplicates() []diagnosis.Delivery {
	several := slices.DeleteFunc(slices.Clone(c.Deliveries), func(d diagnosis.Delivery) bool { return len(d.Receptions()) < 2 })
	return several[:min(len(several), 5)]
}
