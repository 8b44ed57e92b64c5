package web

import (
	"io"
	"time"

	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/delivery/wakeup"
	"github.com/waybill-project/waybill/internal/report/fleet"
	"github.com/waybill-project/waybill/internal/report/usage"
	"github.com/waybill-project/waybill/views"
)

func (p *portal) showFleet(req request) (err error) {
	f := views.Fleet{Outbox: p.Outbox.Status(req.ctx)}
	if f.Overview, err = fleet.Read(req.ctx, p.DB, req.Staff, req.Now); err != nil {
		return err
	}
	const patience = 200 * time.Millisecond // the page is needed most when Redis is away
	if workers, err := wakeup.CountWorkers(p.Redis.WithTimeout(patience)); err == nil {
		f.Workers = &workers
	}
	return req.show(views.FleetPage(req.Page, f))
}

func (p *portal) listAllDeliveries(req request) error {
	filter := fleet.Filter{State: req.QueryParam("state"), EventType: req.QueryParam("event_type"), Host: req.QueryParam("host")}
	page, err := fleet.Deliveries(req.ctx, p.DB, req.Staff, filter, req.paging())
	form, status, ok := optionalFormFault(err)
	if !ok {
		return err
	}
	return render(req, status, views.FleetDeliveriesPage(req.Page, form, req.QueryParams(), page))
}

// usageReport is the account's on its own pages, and everybody's in the console. Its dates are in UTC, as its days are.
func (p *portal) usageReport(req request) usage.Report {
	period := input.Period{Since: req.QueryParam("since"), Until: req.QueryParam("until")}
	if req.Scope.Account() != "" {
		return usage.OfAccount(p.DB, req.Scope, period)
	}
	return usage.OfAll(p.DB, req.Staff, period)
}

func (p *portal) showUsage(req request) error {
	page, err := p.usageReport(req).List(req.ctx, req.paging())
	form, status, ok := optionalFormFault(err)
	if !ok {
		return err
	}
	return render(req, status, views.UsagePage(req.Page, form, req.QueryParams(), page))
}

func (p *portal) exportUsage(req request) error {
	return p.sendCSV(req, "usage", func(to io.Writer) error { return p.usageReport(req).Export(req.ctx, to) })
}
