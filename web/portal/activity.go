package portal

import (
	"io"

	"github.com/waybill-project/waybill/internal/identity/audit"
	views "github.com/waybill-project/waybill/views/portal"
	"github.com/waybill-project/waybill/views/ui"
	"github.com/waybill-project/waybill/web/page"
)

func (p *Pages) listActivity(req page.Request) (err error) {
	a := ui.Activity{Query: req.QueryParams()}
	if a.Page, err = audit.List(req.Ctx, p.DB, req.Scope, "", req.Paging()); err != nil {
		return err
	}
	if a.Endpoints, err = p.Endpoints.All(req.Ctx, req.Scope); err != nil {
		return err
	}
	return req.Show(views.ActivityPage(req.Page, a))
}

func (p *Pages) exportActivity(req page.Request) error {
	return req.SendCSV("activity", func(to io.Writer) error { return audit.Export(req.Ctx, p.DB, req.Scope, to) })
}
