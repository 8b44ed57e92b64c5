package portal

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/catalog/openapi"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/webhook/shape"
	views "github.com/waybill-project/waybill/views/portal"
	"github.com/waybill-project/waybill/web/page"
)

func (p *Pages) listEventTypes(req page.Request) error {
	c, err := p.ownCatalog(req)
	if err != nil {
		return err
	}
	if err := p.openType(req.Ctx, &c, eventtype.Customer(req.Scope), req.QueryParam("name")); err != nil {
		return err
	}
	return req.Show(views.CatalogPage(req.Page, c))
}

func (p *Pages) downloadWebhooksDocument(req page.Request) error {
	c, err := p.ownCatalog(req)
	if err != nil {
		return err
	}
	export := openapi.Export{Reader: eventtype.Customer(req.Scope), Version: c.Version}
	return req.SendFile(documentName, "application/json", func(to io.Writer) error { return export.Write(req.Ctx, p.DB, to) })
}

const documentName = "webhooks.openapi.json"

// ownCatalog is in the version that the query names, or else in the newest that one of the account's endpoints has.
func (p *Pages) ownCatalog(req page.Request) (c views.Catalog, err error) {
	c.Path = req.Link("event-types")
	if c.Endpoints, err = p.Endpoints.All(req.Ctx, req.Scope); err != nil {
		return c, err
	}
	calendar, own, err := account.Versions(req.Ctx, p.DB.Queries, req.Scope)
	if err != nil {
		return c, err
	}
	inUse := each.Map(c.Endpoints, func(e endpoint.Endpoint) shape.Version { return e.Version })
	c.Versions, c.Version = calendar.OfferedWith(append(inUse, own)...), own
	if len(inUse) > 0 {
		c.Version = slices.Max(inUse)
	}
	if typed := req.QueryParam("version"); typed != "" {
		c.Version, err = calendar.Known(typed, false, c.Versions...)
	}
	return c, err
}

func (p *Pages) openType(ctx context.Context, c *views.Catalog, reader eventtype.Reader, name string) (err error) {
	if c.Index, err = reader.Index(ctx, p.DB); err != nil || len(c.Index) == 0 {
		return err
	}
	if c.Open, err = reader.Get(ctx, p.DB, cmp.Or(name, c.Index[0].Name)); err != nil {
		return err
	}
	c.Payload, err = c.Open.In(c.Version).Payload(ctx)
	return err
}

// mountPublicCatalog serves the types that need no feature, without a login.
func (p *Pages) mountPublicCatalog(e *echo.Echo, site *page.Site) {
	const path = "/catalog"
	get := func(under string, handle func(page.Request, views.Catalog) error) {
		e.GET(path+under, site.ForStrangers(func(req page.Request) error {
			calendar, err := p.DB.Calendar(req.Ctx)
			if err != nil {
				return err
			}
			c := views.Catalog{Path: path, Versions: calendar.Offered()}
			if c.Version, err = calendar.Known(cmp.Or(req.QueryParam("version"), string(calendar.Newest())), false); err != nil {
				return err
			}
			return handle(req, c)
		}))
	}
	get("", func(req page.Request, c views.Catalog) error {
		if err := p.openType(req.Ctx, &c, eventtype.Reader{}, req.QueryParam("name")); err != nil {
			return err
		}
		return req.Show(views.CatalogPage(req.Page, c))
	})
	get("/openapi.json", func(req page.Request, c views.Catalog) error {
		return req.SendFile(documentName, "application/json", func(to io.Writer) error { return openapi.Export{Version: c.Version}.Write(req.Ctx, p.DB, to) })
	})
}
