package web

import (
	"cmp"
	"net/http"

	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/diagnosis"
	"github.com/waybill-project/waybill/internal/report/health"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/views"
)

func (p *portal) listEndpoints(req request) error {
	all, err := p.endpoints.All(req.ctx, req.Scope)
	if err != nil {
		return err
	}
	diagnosed, err := diagnosis.OfEndpoints(req.ctx, p.DB, req.Scope, all...)
	if err != nil {
		return err
	}
	return req.show(views.EndpointsPage(req.Page, diagnosed))
}

func (p *portal) showEndpoint(req request) error { return p.endpointPage(req, "") }

// revealSecret is a POST, so that no link, prefetch or history entry shows a secret.
func (p *portal) revealSecret(req request) error {
	secret, err := p.endpoints.Reveal(req.ctx, req.Scope, req.Param("id"))
	if err != nil {
		return err
	}
	return p.endpointPage(req, secret)
}

func (p *portal) endpointPage(req request, secret string) error {
	e, err := p.endpoints.Get(req.ctx, req.Scope, req.Param("id"))
	if err != nil {
		return err
	}
	page := views.Endpoint{Secret: secret}
	if page.RecentHistory, page.Diagnosis, err = p.recentHistory(req, e); err != nil {
		return err
	}
	if page.Test, err = diagnosis.OfLatestTest(req.ctx, p.DB, req.Scope, e.ID); err != nil {
		return err
	}
	if page.Catalog, err = eventtype.Index(req.ctx, p.DB); err != nil {
		return err
	}
	retries, err := retrypolicy.Get(req.ctx, p.DB, *cmp.Or(e.RetryPolicy, &p.Settings.DefaultPolicy))
	if err != nil {
		return err
	}
	page.Policy = retries.Version
	return req.show(views.EndpointPage(req.Page, page))
}

func (p *portal) recentHistory(req request, e endpoint.Endpoint) (recent views.RecentHistory, findings diagnosis.Endpoint, err error) {
	few := keyset.Request{Limit: 10}
	diagnosed, err := diagnosis.OfEndpoints(req.ctx, p.DB, req.Scope, e)
	if err != nil {
		return recent, findings, err
	}
	if recent.Outages, err = health.Outages(req.ctx, p.DB, req.Scope, e.ID, req.Now); err != nil {
		return recent, findings, err
	}
	changes, err := audit.List(req.ctx, p.DB, req.Scope, e.ID, few)
	if err != nil {
		return recent, findings, err
	}
	deliveries, err := history.ListDeliveries(req.ctx, p.DB, req.Scope, history.DeliveryFilter{EndpointID: e.ID}, few)
	if err != nil {
		return recent, findings, err
	}
	recent.Report, recent.Changes, recent.Deliveries = diagnosed[0].Report, changes.Items, deliveries.Items
	return recent, diagnosed[0], nil
}

func (p *portal) sendTest(req request) error {
	if _, err := p.publisher.Test(req.ctx, req.Scope, req.Param("id"), req.FormValue("type")); err != nil {
		return err
	}
	return req.Redirect(http.StatusSeeOther, req.Link("endpoints", req.Param("id")))
}

func (p *portal) switchEndpoint(req request) error {
	e, err := p.endpoints.Update(req.ctx, req.Scope, req.Param("id"), endpoint.Fields{Status: new(req.FormValue("status")), StatusVersion: req.openedAt()})
	if err != nil {
		return err
	}
	p.Waker.Wake(e.ID)
	return req.Redirect(http.StatusSeeOther, req.Link("endpoints", e.ID))
}

// editable returns the endpoint in the path, if the visitor may change it.
func (p *portal) editable(req request) (endpoint.Endpoint, error) {
	e, err := p.endpoints.Get(req.ctx, req.Scope, req.Param("id"))
	if err != nil {
		return e, err
	}
	return e, req.Scope.Require(auth.EditEndpoints)
}

func (p *portal) confirmDelete(req request) error {
	e, err := p.editable(req)
	if err != nil {
		return err
	}
	return req.show(views.DeleteEndpointPage(req.Page, e))
}

func (p *portal) deleteEndpoint(req request) error {
	if err := p.endpoints.Delete(req.ctx, req.Scope, req.Param("id")); err != nil {
		return err
	}
	return req.done(endpointDeleted, req.Link("endpoints"))
}
