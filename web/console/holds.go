package console

import (
	"net/http"

	"github.com/waybill-project/waybill/internal/delivery/hold"
	views "github.com/waybill-project/waybill/views/console"
	"github.com/waybill-project/waybill/web/page"
)

func reach(req page.Request) hold.Reach {
	return hold.Reach{EventTypes: page.SplitList(req.FormValue("event_types")), Accounts: page.SplitList(req.FormValue("accounts"))}
}

func (p *Pages) listHolds(req page.Request) error { return p.holdsPage(req, nil) }

func (p *Pages) holdsPage(req page.Request, refusal error) error {
	form, status, ok := page.OptionalFormFault(refusal)
	if !ok {
		return refusal
	}
	holds, err := hold.List(req.Ctx, p.DB)
	if err != nil {
		return err
	}
	expiring, err := hold.ListExpiring(req.Ctx, p.DB.Queries)
	if err != nil {
		return err
	}
	return page.Render(req, status, views.HoldsPage(req.Page, form, req.Request().PostForm, holds, expiring))
}

func (p *Pages) placeHold(req page.Request) error {
	h, err := hold.Place(req.Ctx, p.DB, req.Staff, req.FormValue("name"), hold.Spec{
		Reason: req.FormValue("reason"), Notice: req.FormValue("notice"), Reach: reach(req), TypesAsTyped: req.FormValue("types_as_typed") != "",
	})
	if err != nil {
		return p.holdsPage(req, err)
	}
	if len(h.UnknownTypes) > 0 { // its row says so, and no notice may claim that sending has stopped
		return req.Redirect(http.StatusSeeOther, "/staff/holds")
	}
	return req.Done(page.HoldPlaced, "/staff/holds")
}

func (p *Pages) releaseHold(req page.Request) error {
	if err := hold.Release(req.Ctx, p.DB, req.Staff, req.Param("id")); err != nil {
		return err
	}
	return req.Done(page.HoldReleased, "/staff/holds")
}
