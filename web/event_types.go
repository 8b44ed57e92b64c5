package web

import (
	"cmp"
	"io"

	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/report/fleet"
	"github.com/waybill-project/waybill/views"
)

func (p *portal) listEventTypes(req request) (err error) {
	var c views.Catalog
	if c.Index, err = eventtype.Index(req.ctx, p.DB); err != nil {
		return err
	}
	if len(c.Index) > 0 {
		if c.Open, err = eventtype.Get(req.ctx, p.DB, cmp.Or(req.QueryParam("name"), c.Index[0].Name)); err != nil {
			return err
		}
	}
	if c.Payload, err = c.Open.Payload(req.ctx); err != nil {
		return err
	}
	if c.Endpoints, err = p.endpoints.All(req.ctx, req.Scope); err != nil {
		return err
	}
	return req.show(views.CatalogPage(req.Page, c))
}

func (p *portal) downloadWebhooksDocument(req request) error {
	return p.sendFile(req, "webhooks.openapi.json", "application/json", func(to io.Writer) error { return eventtype.WriteOpenAPI(req.ctx, p.DB, to) })
}

func (p *portal) showPublishedTypes(req request) error {
	types, err := fleet.TypesForStaff(req.ctx, p.DB, req.Staff, req.Now)
	if err != nil {
		return err
	}
	return req.show(views.PublishedTypesPage(req.Page, types))
}
