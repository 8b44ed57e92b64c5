package console

import (
	"context"
	"io"
	"net/http"

	"github.com/waybill-project/waybill/internal/delivery/action"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/jobs/bulk"
	"github.com/waybill-project/waybill/internal/store"
	views "github.com/waybill-project/waybill/views/console"
	"github.com/waybill-project/waybill/web/page"
)

// onAction reads, cancels or goes on with a bulk action or a broadcast.
type onAction func(ctx context.Context, db *store.DB, by auth.Authority, actionID string) (action.Action, error)

func toAction(req page.Request, a action.Action) error {
	return req.Redirect(http.StatusSeeOther, views.ActionLink(a.Kind, a.ID))
}

func (p *Pages) showAction(get onAction) func(page.Request) error {
	return func(req page.Request) error { return p.actionPage(req, get, nil) }
}

func (p *Pages) changeAction(get, change onAction) func(page.Request) error {
	return func(req page.Request) error {
		a, err := change(req.Ctx, p.DB, req.Staff, req.Param("id"))
		if err != nil {
			return p.actionPage(req, get, err)
		}
		return toAction(req, a)
	}
}

func (p *Pages) actionPage(req page.Request, get onAction, refusal error) (err error) {
	form, status, ok := page.OptionalFormFault(refusal)
	if !ok {
		return refusal
	}
	a := views.Action{Form: form, Query: req.QueryParams()}
	if a.Action, err = get(req.Ctx, p.DB, req.Staff, req.Param("id")); err != nil {
		return err
	}
	if a.Receivers, err = bulk.Receivers(req.Ctx, p.DB, a.Action, req.Paging()); err != nil {
		return err
	}
	return page.Render(req, status, views.ActionPage(req.Page, a))
}

func (p *Pages) exportBulkAction(req page.Request) error {
	a, err := bulk.Get(req.Ctx, p.DB, req.Staff, req.Param("id"))
	if err != nil {
		return err
	}
	return req.SendCSV(a.ID, func(to io.Writer) error { return bulk.Export(req.Ctx, p.DB, a, to) })
}
