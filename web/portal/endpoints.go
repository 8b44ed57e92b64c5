package portal

import (
	"cmp"
	"net/http"
	"net/url"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/diagnosis"
	"github.com/waybill-project/waybill/internal/report/health"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/webhook/shape"
	"github.com/waybill-project/waybill/internal/webhook/signature"
	views "github.com/waybill-project/waybill/views/portal"
	"github.com/waybill-project/waybill/views/ui"
	"github.com/waybill-project/waybill/web/page"
)

func (p *Pages) listEndpoints(req page.Request) error {
	all, err := p.Endpoints.All(req.Ctx, req.Scope)
	if err != nil {
		return err
	}
	diagnosed, err := diagnosis.OfEndpoints(req.Ctx, p.DB, req.Scope, all...)
	if err != nil {
		return err
	}
	return req.Show(views.EndpointsPage(req.Page, diagnosed))
}

func (p *Pages) showEndpoint(req page.Request) error { return p.endpointPage(req, "", nil) }

// revealSecret is a POST, so that no link, prefetch or history entry shows a secret.
func (p *Pages) revealSecret(req page.Request) error {
	secret, err := p.Endpoints.Reveal(req.Ctx, req.Scope, req.Param("id"))
	if err != nil {
		return err
	}
	req.ShowsSecret(secret, req.Link("endpoints", req.Param("id")))
	return p.endpointPage(req, secret, nil)
}

// isSigningSecret is false for an old secret, also while that signs beside the new one.
func (p *Pages) isSigningSecret(req page.Request, shown string) (bool, error) {
	signing, err := p.Endpoints.Signing(req.Ctx, req.Scope, req.Param("id"))
	return signature.Shown(signing.Secret) == shown, err
}

func (p *Pages) endpointPage(req page.Request, secret string, refusal error) error {
	form, status, ok := page.OptionalFormFault(refusal)
	if !ok {
		return refusal
	}
	e, err := p.Endpoints.Get(req.Ctx, req.Scope, req.Param("id"))
	if err != nil {
		return err
	}
	view := views.Endpoint{Secret: secret, Form: form}
	if view.RecentHistory, view.Diagnosis, err = p.recentHistory(req, e); err != nil {
		return err
	}
	if view.Tests, err = p.testsOf(req, e); err != nil {
		return err
	}
	calendar, err := p.DB.Calendar(req.Ctx)
	if err != nil {
		return err
	}
	view.HasVersions = e.Version != shape.Original || calendar.Newest() != shape.Original
	retries, err := retrypolicy.Get(req.Ctx, p.DB, *cmp.Or(e.RetryPolicy, &p.Settings.DefaultPolicy))
	if err != nil {
		return err
	}
	view.Policy = retries.Version
	return page.Render(req, status, views.EndpointPage(req.Page, view))
}

func (p *Pages) testsOf(req page.Request, e endpoint.Endpoint) (t views.Tests, err error) {
	t.Endpoint = e
	if t.Latest, err = diagnosis.OfLatestTest(req.Ctx, p.DB, req.Scope, e.ID); err != nil {
		return t, err
	}
	t.Catalog, err = eventtype.Customer(req.Scope).Index(req.Ctx, p.DB)
	return t, err
}

func (p *Pages) recentHistory(req page.Request, e endpoint.Endpoint) (recent ui.RecentHistory, findings diagnosis.Endpoint, err error) {
	few := keyset.Request{Limit: 10}
	diagnosed, err := diagnosis.OfEndpoints(req.Ctx, p.DB, req.Scope, e)
	if err != nil {
		return recent, findings, err
	}
	if recent.Outages, err = diagnosis.OfDowntimes(req.Ctx, p.DB, req.Scope, e.ID, req.Now); err != nil {
		return recent, findings, err
	}
	changes, err := audit.List(req.Ctx, p.DB, req.Scope, e.ID, few)
	if err != nil {
		return recent, findings, err
	}
	deliveries, err := history.ListDeliveries(req.Ctx, p.DB, req.Scope, history.DeliveryFilter{EndpointID: e.ID}, few)
	if err != nil {
		return recent, findings, err
	}
	recent.Report, recent.Deliveries = diagnosed[0].Report, deliveries.Items
	for _, entry := range changes.Items {
		if entry.Action == audit.RevealedSecret {
			recent.Reveals = append(recent.Reveals, entry)
		} else {
			recent.Changes = append(recent.Changes, entry)
		}
	}
	switch span := ui.ChartSpan(req.QueryParam("chart")); span {
	case ui.ChartOfDay:
		recent.Span, recent.Hours = span, recent.Hours[len(recent.Hours)-24:]
	case ui.ChartOfMonth:
		recent.Span = span
		recent.Hours, err = health.Month(req.Ctx, p.DB, req.Scope, e.ID, req.Now)
	}
	return recent, diagnosed[0], err
}

func (p *Pages) sendTest(req page.Request) error {
	var version *string
	back := req.Link("endpoints", req.Param("id"))
	if to := req.FormValue("to"); to != "" {
		version, back = &to, req.Link("endpoints", req.Param("id"), "version")+"?to="+url.QueryEscape(to)+"#test"
	}
	if _, err := p.Publisher.TestIn(req.Ctx, req.Scope, req.Param("id"), req.FormValue("type"), version); err != nil {
		return err
	}
	return req.Redirect(http.StatusSeeOther, back)
}

func (p *Pages) switchEndpoint(req page.Request) error {
	e, err := p.Endpoints.Update(req.Ctx, req.Scope, req.Param("id"), endpoint.Fields{Status: new(req.FormValue("status")), StatusVersion: req.OpenedAt()})
	if fault.Is(err, fault.KindStale) {
		return p.endpointPage(req, "", err)
	}
	if err != nil {
		return err
	}
	return req.Redirect(http.StatusSeeOther, req.Link("endpoints", e.ID))
}

// editable returns the endpoint in the path, if the visitor may change it.
func (p *Pages) editable(req page.Request) (endpoint.Endpoint, error) {
	e, err := p.Endpoints.Get(req.Ctx, req.Scope, req.Param("id"))
	if err != nil {
		return e, err
	}
	return e, req.Scope.Require(auth.EditEndpoints)
}

func (p *Pages) confirmDelete(req page.Request) error {
	e, err := p.editable(req)
	if err != nil {
		return err
	}
	return req.Show(views.DeleteEndpointPage(req.Page, e))
}

func (p *Pages) deleteEndpoint(req page.Request) error {
	if err := p.Endpoints.Delete(req.Ctx, req.Scope, req.Param("id")); err != nil {
		return err
	}
	return req.Done(page.EndpointDeleted, req.Link("endpoints"))
}

func (p *Pages) listCallbacks(req page.Request) error { return p.callbacksPage(req, "") }

func (p *Pages) revealCallbackSecret(req page.Request) error {
	secret, err := p.Endpoints.RevealCallbackSecret(req.Ctx, req.Scope)
	if err != nil {
		return err
	}
	req.ShowsSecret(secret, req.Link("callbacks"))
	return p.callbacksPage(req, secret)
}

func (p *Pages) callbacksPage(req page.Request, secret string) error {
	list, err := p.Endpoints.CallbackHosts(req.Ctx, req.Scope, req.Paging())
	if err != nil {
		return err
	}
	hosts, err := diagnosis.OfEndpoints(req.Ctx, p.DB, req.Scope, list.Items...)
	if err != nil {
		return err
	}
	signing, err := p.Endpoints.CallbackSecret(req.Ctx, req.Scope)
	if err != nil {
		return err
	}
	return req.Show(views.CallbacksPage(req.Page, views.Callbacks{Hosts: hosts, Query: req.QueryParams(), Next: list.Next, Secret: secret, OverlapEnds: signing.OverlapEnds}))
}

func (p *Pages) showCallbackHost(req page.Request) error {
	host, err := p.Endpoints.CallbackHost(req.Ctx, req.Scope, req.Param("id"))
	if err != nil {
		return err
	}
	recent, findings, err := p.recentHistory(req, host)
	if err != nil {
		return err
	}
	return req.Show(views.CallbackHostPage(req.Page, recent, findings))
}
