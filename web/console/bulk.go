package console

import (
	"cmp"
	"io"
	"net/http"

	"github.com/waybill-project/waybill/internal/jobs/bulk"
	views "github.com/waybill-project/waybill/views/console"
	"github.com/waybill-project/waybill/web/page"
)

func bulkRequest(req page.Request) (bulk.Request, error) {
	period, err := req.Period()
	return bulk.Request{Kind: req.FormValue("action"), Period: period, Reach: reach(req), Reason: req.FormValue("reason"), PerSecond: page.WholeNumber(req.FormValue("per_second"))}, err
}

func (p *Pages) listBulkActions(req page.Request) error { return p.bulkPage(req, nil) }

// bulkPage previews the action in the request, if there is one.
func (p *Pages) bulkPage(req page.Request, refusal error) (err error) {
	var b views.BulkActions
	if b.Page, err = bulk.List(req.Ctx, p.DB, req.Staff, req.Paging()); err != nil {
		return err
	}
	if req.FormValue("action") != "" {
		request, err := bulkRequest(req)
		if err == nil {
			b.Preview, err = bulk.Try(req.Ctx, p.DB, req.Staff, request)
		}
		b.Previewed, refusal = err == nil, cmp.Or(err, refusal)
	}
	form, status, ok := page.OptionalFormFault(refusal)
	if !ok {
		return refusal
	}
	b.Form, b.Typed = form, req.Request().Form
	return page.Render(req, status, views.BulkActionsPage(req.Page, b))
}

func (p *Pages) startBulkAction(req page.Request) error {
	request, err := bulkRequest(req)
	if err != nil {
		return p.bulkPage(req, err)
	}
	action, err := bulk.Start(req.Ctx, p.DB, req.Staff, request)
	if err != nil {
		return p.bulkPage(req, err)
	}
	return req.Redirect(http.StatusSeeOther, views.BulkLink(action.ID))
}

func (p *Pages) showBulkAction(req page.Request) error {
	action, err := bulk.Get(req.Ctx, p.DB, req.Staff, req.Param("id"))
	if err != nil {
		return err
	}
	receivers, err := action.Receivers(req.Ctx, p.DB, req.Paging())
	if err != nil {
		return err
	}
	return req.Show(views.BulkActionPage(req.Page, action, req.QueryParams(), receivers))
}

func (p *Pages) cancelBulkAction(req page.Request) error {
	if _, err := bulk.Cancel(req.Ctx, p.DB, req.Staff, req.Param("id")); err != nil {
		return err
	}
	return req.Redirect(http.StatusSeeOther, views.BulkLink(req.Param("id")))
}

func (p *Pages) exportBulkAction(req page.Request) error {
	action, err := bulk.Get(req.Ctx, p.DB, req.Staff, req.Param("id"))
	if err != nil {
		return err
	}
	return req.SendCSV(action.ID, func(to io.Writer) error { return action.Export(req.Ctx, p.DB, to) })
}
