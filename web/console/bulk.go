package console

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/delivery/action"
	"github.com/waybill-project/waybill/internal/jobs/bulk"
	views "github.com/waybill-project/waybill/views/console"
	"github.com/waybill-project/waybill/views/ui"
	"github.com/waybill-project/waybill/web/page"
)

func bulkRequest(req page.Request) (bulk.Request, error) {
	period, err := req.Period()
	return bulk.Request{
		Kind: req.FormValue("action"), Period: period, Reach: reach(req), Reason: req.FormValue("reason"),
		PerSecond: page.WholeNumber(req.FormValue("per_second")), PreviewID: req.FormValue(ui.PreviewField),
	}, err
}

func (p *Pages) listBulkActions(req page.Request) error { return p.bulkPage(req, nil) }

// bulkPage previews the action in the request, if there is one.
func (p *Pages) bulkPage(req page.Request, refusal error) (err error) {
	var b views.BulkActions
	if b.Page, err = bulk.List(req.Ctx, p.DB, req.Staff, req.Paging()); err != nil {
		return err
	}
	if req.FormValue("action") != "" {
		refusal = cmp.Or(p.previewBulk(req, &b), refusal)
	}
	form, status, ok := page.OptionalFormFault(refusal)
	if !ok {
		return refusal
	}
	b.Form, b.Typed = form, req.Request().Form
	return page.Render(req, status, views.BulkActionsPage(req.Page, b))
}

func (p *Pages) previewBulk(req page.Request, b *views.BulkActions) error {
	request, err := bulkRequest(req)
	if err != nil {
		return err
	}
	request.Reason, request.PerSecond = "", nil // their fields are in the preview, so a fault in them must not hide it
	preview, err := bulk.Try(req.Ctx, p.DB, req.Staff, request)
	if err != nil {
		return err
	}
	b.Preview, b.Period = &preview, request.Period
	return nil
}

// startBulkAction also serves Preview, so that both buttons send the same fields.
func (p *Pages) startBulkAction(req page.Request) error {
	request, err := bulkRequest(req)
	if err != nil {
		return p.bulkPage(req, err)
	}
	if req.QueryParam("count") != "" {
		typed := url.Values{"since": {request.Since}, "until": {request.Until}}
		for _, name := range []string{"action", "event_types", "accounts", "reason", "per_second"} {
			typed.Set(name, req.FormValue(name))
		}
		return req.Redirect(http.StatusSeeOther, ui.WithParameter("/staff/bulk-actions", typed, "tz", req.FormValue("tz"))+"#preview")
	}
	a, err := bulk.Start(req.Ctx, p.DB, req.Staff, request)
	if err != nil {
		return p.bulkPage(req, err)
	}
	return toAction(req, a)
}

// eraseSubject counts a subject's events or, from the page with that count, erases them.
// On a path without an account it covers every account.
func (p *Pages) eraseSubject(req page.Request) error {
	accountID, subject, refuse := req.Param("account"), req.FormValue("subject"), p.casePage
	if accountID == bulk.EveryAccount {
		refuse = p.bulkPage
	}
	if previewID := req.FormValue(ui.PreviewField); previewID != "" {
		a, err := bulk.EraseSubject(req.Ctx, p.DB, req.Staff, accountID, subject, previewID)
		if errors.Is(err, action.ErrRecount) {
			err = fault.Invalid("subject", "was counted too long ago, so nothing was erased; count again")
		}
		if err != nil {
			return refuse(req, err)
		}
		return toAction(req, a)
	}
	preview, err := bulk.TrySubject(req.Ctx, p.DB, req.Staff, accountID, subject)
	if err == nil && preview.Total == 0 {
		err = fault.Invalid("subject", "is on no event in %s, so there is nothing to erase", bulk.Where(preview.Action))
	}
	if err != nil {
		return refuse(req, err)
	}
	return req.Show(views.ErasurePage(req.Page, preview))
}
