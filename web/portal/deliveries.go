package portal

import (
	"io"

	"github.com/waybill-project/waybill/internal/report/history"
	views "github.com/waybill-project/waybill/views/portal"
	"github.com/waybill-project/waybill/web/page"
)

func deliveryFilter(req page.Request) (history.DeliveryFilter, error) {
	period, err := req.Period()
	return history.DeliveryFilter{
		State: req.QueryParam("state"), EndpointID: req.QueryParam("endpoint_id"), EventID: req.QueryParam("event_id"),
		EventType: req.QueryParam("event_type"), Cause: req.QueryParam("cause"), Period: period,
	}, err
}

// readDeliveries fills in the page of the list that the URL asks for.
func (p *Pages) readDeliveries(req page.Request, d *views.Deliveries) error {
	filter, err := deliveryFilter(req)
	if err != nil {
		return err
	}
	if d.Page, err = history.ListDeliveries(req.Ctx, p.DB, req.Scope, filter, req.Paging()); err != nil {
		return err
	}
	d.Count = history.Count{N: len(d.Items)}
	if d.Next != "" || req.Paging().Cursor != "" {
		if d.Count, err = history.CountDeliveries(req.Ctx, p.DB, req.Scope, filter); err != nil {
			return err
		}
	}
	d.Payloads, err = history.PayloadStarts(req.Ctx, p.DB, req.Scope, d.Items)
	return err
}

func (p *Pages) listDeliveries(req page.Request) error {
	if req.QueryParam("confirm") == "replay" {
		return p.confirmReplay(req, nil)
	}
	d := views.Deliveries{Query: req.QueryParams()}
	if page.Notice(req.QueryParam("done")) == page.NoneTicked {
		d.Refusal = "No delivery was selected, so none was replayed. Tick the ones to replay."
	}
	err := p.readDeliveries(req, &d)
	form, status, ok := page.OptionalFormFault(err)
	if !ok {
		return err
	}
	d.Form = form
	if d.Endpoints, err = p.Endpoints.All(req.Ctx, req.Scope); err != nil {
		return err
	}
	if d.Causes, err = history.Causes(req.Ctx, p.DB, req.Scope); err != nil {
		return err
	}
	return page.Render(req, status, views.DeliveriesPage(req.Page, d))
}

func (p *Pages) exportDeliveries(req page.Request) error {
	filter, err := deliveryFilter(req)
	if err != nil {
		return err
	}
	return req.SendCSV("deliveries", func(to io.Writer) error { return history.Export(req.Ctx, p.DB, req.Scope, filter, to) })
}
