package portal

import (
	"slices"

	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/report/diagnosis"
	"github.com/waybill-project/waybill/internal/report/health"
	"github.com/waybill-project/waybill/internal/report/history"
	views "github.com/waybill-project/waybill/views/portal"
	"github.com/waybill-project/waybill/web/page"
)

func (p *Pages) overview(req page.Request) (err error) {
	var o views.Overview
	if o.Totals, err = health.ReadTotals(req.Ctx, p.DB, req.Scope, req.Now); err != nil {
		return err
	}
	own, err := p.Endpoints.All(req.Ctx, req.Scope)
	if err != nil {
		return err
	}
	hosts, err := p.Endpoints.TroubledCallbackHosts(req.Ctx, req.Scope, req.Now.Add(-health.Window))
	if err != nil {
		return err
	}
	diagnosed, err := diagnosis.OfEndpoints(req.Ctx, p.DB, req.Scope, slices.Concat(own, hosts)...)
	if err != nil {
		return err
	}
	o.Endpoints = diagnosed[:len(own)]
	if o.Sunsets, err = diagnosis.OfOtherWays(req.Ctx, p.DB, req.Scope); err != nil {
		return err
	}
	if o.Refused, o.Concerns, err = diagnosis.Refused(req.Ctx, p.DB, req.Scope, diagnosed); err != nil {
		return err
	}
	latest, err := history.ListDeliveries(req.Ctx, p.DB, req.Scope, history.DeliveryFilter{}, keyset.Request{Limit: 1})
	if err != nil {
		return err
	}
	o.Sent = len(latest.Items) > 0
	receivers := slices.DeleteFunc(slices.Clone(own), func(e endpoint.Endpoint) bool { return e.Alerts })
	switch {
	case o.Totals != (health.Totals{}):
	case len(receivers) == 0 && (!o.Sent || len(own) > 0):
		o.Steps = &views.FirstSteps{}
	case len(receivers) == 1:
		recent, _, err := p.recentHistory(req, receivers[0])
		if err != nil {
			return err
		}
		o.Steps = views.FirstStepsOf(req.Page, recent)
	}
	return req.Show(views.OverviewPage(req.Page, o))
}
