package web

import (
	"net/http"

	"github.com/waybill-project/waybill/internal/auth"
	"github.com/waybill-project/waybill/internal/endpoint"
	"github.com/waybill-project/waybill/internal/health"
	"github.com/waybill-project/waybill/internal/history"
	"github.com/waybill-project/waybill/internal/keyset"
	"github.com/waybill-project/waybill/internal/policy"
	"github.com/waybill-project/waybill/views"
)

func (p *portal) listEndpoints(v visit) error {
	reports, err := p.allReports(v)
	if err != nil {
		return err
	}
	return v.show(views.EndpointsPage(v.Page, reports))
}

func (p *portal) showEndpoint(v visit) error { return p.endpointPage(v, "") }

// revealSecret is a POST, so that no link, prefetch or history entry shows a secret.
func (p *portal) revealSecret(v visit) error {
	secret, err := p.endpoints.Secret(v.ctx, v.Scope, v.Param("id"))
	if err != nil {
		return err
	}
	return p.endpointPage(v, secret)
}

func (p *portal) endpointPage(v visit, secret string) error {
	e, err := p.endpoints.Get(v.ctx, v.Scope, v.Param("id"))
	if err != nil {
		return err
	}
	report, recent, err := p.recentPast(v, e)
	if err != nil {
		return err
	}
	policyName := p.Settings.DefaultPolicy
	if e.RetryPolicy != nil {
		policyName = *e.RetryPolicy
	}
	retries, err := policy.Get(v.ctx, p.DB, policyName)
	if err != nil {
		return err
	}
	return v.show(views.EndpointPage(v.Page, views.Endpoint{Report: report, Policy: retries.Version, Recent: recent, Secret: secret}))
}

func (p *portal) recentPast(v visit, e endpoint.Endpoint) (health.Report, []history.Delivery, error) {
	reports, err := health.Reports(v.ctx, p.DB, v.Scope, e)
	if err != nil {
		return health.Report{}, nil, err
	}
	recent, err := history.ListDeliveries(v.ctx, p.DB, v.Scope, history.DeliveryFilter{EndpointID: e.ID}, keyset.Request{Limit: 10})
	return reports[0], recent.Items, err
}

func (p *portal) switchEndpoint(v visit) error {
	e, err := p.endpoints.Update(v.ctx, v.Scope, v.Param("id"), endpoint.Fields{Status: new(v.FormValue("status"))})
	if err != nil {
		return err
	}
	p.Waker.Wake(e.ID)
	return v.Redirect(http.StatusSeeOther, v.Link("endpoints", e.ID))
}

// editable returns the endpoint in the path, if the visitor may change it.
func (p *portal) editable(v visit) (endpoint.Endpoint, error) {
	e, err := p.endpoints.Get(v.ctx, v.Scope, v.Param("id"))
	if err != nil {
		return e, err
	}
	return e, v.Scope.Require(auth.EditEndpoints)
}

func (p *portal) confirmDelete(v visit) error {
	e, err := p.editable(v)
	if err != nil {
		return err
	}
	return v.show(views.DeleteEndpointPage(v.Page, e))
}

func (p *portal) deleteEndpoint(v visit) error {
	if err := p.endpoints.Delete(v.ctx, v.Scope, v.Param("id")); err != nil {
		return err
	}
	return v.done(endpointDeleted, v.Link("endpoints"))
}
