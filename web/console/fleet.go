package console

import (
	"io"
	"time"

	"github.com/waybill-project/waybill/internal/delivery/wakeup"
	"github.com/waybill-project/waybill/internal/report/fleet"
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
