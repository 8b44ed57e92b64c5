package console

import (
	"io"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/delivery/outbox"
	"github.com/waybill-project/waybill/internal/delivery/wakeup"
	"github.com/waybill-project/waybill/internal/identity/consent"
	"github.com/waybill-project/waybill/internal/jobs/broadcast"
	"github.com/waybill-project/waybill/internal/report/fleet"
	"github.com/waybill-project/waybill/internal/report/mask"
	"github.com/waybill-project/waybill/internal/report/usage"
	views "github.com/waybill-project/waybill/views/console"
	"github.com/waybill-project/waybill/web/page"
)

func (p *Pages) showFleet(req page.Request) (err error) {
	f := views.Fleet{Outbox: p.Outbox.Status(req.Ctx)}
	if f.Overview, err = fleet.Read(req.Ctx, p.DB, req.Staff, req.Now); err != nil {
		return err
	}
	const patience = 200 * time.Millisecond // the page is needed most when Redis is away
	if workers, err := wakeup.CountWorkers(p.Redis.WithTimeout(patience)); err == nil {
		f.Workers = &workers
	}
	return req.Show(views.FleetPage(req.Page, f))
}

func (p *Pages) listAllDeliveries(req page.Request) error {
	filter := fleet.Filter{State: req.QueryParam("state"), EventType: req.QueryParam("event_type"), Host: req.QueryParam("host")}
	list, err := fleet.Deliveries(req.Ctx, p.DB, req.Staff, filter, req.Paging())
	form, status, ok := page.OptionalFormFault(err)
	if !ok {
		return err
	}
	return page.Render(req, status, views.FleetDeliveriesPage(req.Page, form, req.QueryParams(), list))
}

func (p *Pages) showFleetUsage(req page.Request) error {
	days, err := usage.OfAll(p.DB, req.Staff, req.UsagePeriod()).List(req.Ctx, req.Paging())
	form, status, ok := page.OptionalFormFault(err)
	if !ok {
		return err
	}
	return page.Render(req, status, views.FleetUsagePage(req.Page, form, req.QueryParams(), days))
}

func (p *Pages) exportFleetUsage(req page.Request) error {
	report := usage.OfAll(p.DB, req.Staff, req.UsagePeriod())
	return req.SendCSV("usage", func(to io.Writer) error { return report.Export(req.Ctx, to) })
}

const (
	refusedRowsShown  = 50
	awaitingRowsShown = 10
)

func (p *Pages) showPublishing(req page.Request) (err error) {
	var view views.Publishing
	if view.Broadcasts, err = broadcast.List(req.Ctx, p.DB, req.Staff, req.Paging()); err != nil {
		return err
	}
	view.Outbox = p.Outbox.Status(req.Ctx)
	if view.Outbox != nil && view.Outbox.Refused > 0 {
		view.Refused, view.Outbox.Problem = p.Outbox.Refused(req.Ctx, refusedRowsShown)
	}
	if view.Outbox != nil && view.Outbox.Problem == nil && view.Outbox.AwaitingAccount > 0 {
		view.AwaitingAccount, view.Outbox.Problem = p.Outbox.AwaitingAccount(req.Ctx, awaitingRowsShown)
	}
	// A refusal may name a part of its row's payload.
	screen, err := mask.ForConsole(req.Ctx, p.DB.Queries, each.Map(view.Refused, func(row outbox.MarkedRow) string { return row.Type })...)
	if err != nil {
		return err
	}
	for i, row := range view.Refused {
		view.Refused[i].Error = screen.Quote("", row.Type, row.Error)
	}
	err = consent.Withhold(req.Ctx, p.DB, req.Staff, view.Refused, func(row *outbox.MarkedRow) (string, *string) { return strings.TrimSpace(row.Account), &row.Error })
	if err != nil {
		return err
	}
	return req.Show(views.PublishingPage(req.Page, view))
}

func (p *Pages) showPublishedTypes(req page.Request) error {
	types, err := fleet.TypesForStaff(req.Ctx, p.DB, req.Staff, req.Now)
	if err != nil {
		return err
	}
	lifecycle, err := fleet.ReadLifecycle(req.Ctx, p.DB, req.Staff)
	if err != nil {
		return err
	}
	return req.Show(views.PublishedTypesPage(req.Page, types, lifecycle))
}

func (p *Pages) listSubscribers(req page.Request) (err error) {
	s := views.Subscribers{Query: req.QueryParams()}
	if s.Query.Has("type") {
		s.OfType, err = eventtype.Subscribers(req.Ctx, p.DB, s.Query.Get("type"), req.Paging())
	} else {
		s.OfVersion, err = fleet.VersionUsers(req.Ctx, p.DB, req.Staff, s.Query.Get("version"), req.Paging())
	}
	if err != nil {
		return err
	}
	return req.Show(views.SubscribersPage(req.Page, s))
}
