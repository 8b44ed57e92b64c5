package portal

import (
	"github.com/waybill-project/waybill/internal/report/diagnosis"
	views "github.com/waybill-project/waybill/views/portal"
	"github.com/waybill-project/waybill/web/page"
)

func (p *Pages) listCallbacks(req page.Request) error { return p.callbacksPage(req, "") }

func (p *Pages) revealCallbackSecret(req page.Request) error {
	secret, err := p.Endpoints.RevealCallbackSecret(req.Ctx, req.Scope)
	if err != nil {
		return err
	}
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
	return req.Show(views.CallbacksPage(req.Page, views.Callbacks{Hosts: hosts, Query: req.QueryParams(), Next: list.Next, Secret: secret}))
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
