package portal

import (
	"cmp"
	"io"

	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	views "github.com/waybill-project/waybill/views/portal"
	"github.com/waybill-project/waybill/web/page"
)

func (p *Pages) listEventTypes(req page.Request) (err error) {
	var c views.Catalog
	if c.Index, err = eventtype.Index(req.Ctx, p.DB); err != nil {
		return err
	}
	if len(c.Index) > 0 {
		if c.Open, err = eventtype.Get(req.Ctx, p.DB, cmp.Or(req.QueryParam("name"), c.Index[0].Name)); err != nil {
			return err
		}
	}
	if c.Payload, err = c.Open.Payload(req.Ctx); err != nil {
		return err
	}
	if c.Endpoints, err = p.Endpoints.All(req.Ctx, req.Scope); err != nil {
		return err
	}
	return req.Show(views.CatalogPage(req.Page, c))
}

func (p *Pages) downloadWebhooksDocument(req page.Request) error {
	return req.SendFile("webhooks.openapi.json", "application/json", func(to io.Writer) error { return eventtype.WriteOpenAPI(req.Ctx, p.DB, to) })
}
