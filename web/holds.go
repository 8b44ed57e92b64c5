package web

import (
	"github.com/waybill-project/waybill/internal/delivery/hold"

	"github.com/waybill-project/waybill/views"
)

func (req request) reach() hold.Reach {
	return hold.Reach{EventTypes: splitList(req.FormValue("event_types")), Accounts: splitList(req.FormValue("accounts"))}
}

func (p *portal) listHolds(req request) error { return p.holdsPage(req, nil) }

func (p *portal) holdsPage(req request, refusal error) error {
	form, status, ok := optionalFormFault(refusal)
	if !ok {
		return refusal
	}
	holds, err := hold.List(req.ctx, p.DB)
	if err != nil {
		return err
	}
	expiring, err := hold.ListExpiring(req.ctx, p.DB.Queries)
	if err != nil {
		return err
	}
	return render(req, status, views.HoldsPage(req.Page, form, req.Request().PostForm, holds, expiring))
}

func (p *portal) placeHold(req request) error {
	if err := hold.Place(req.ctx, p.DB, req.Staff, req.FormValue("name"), hold.Spec{Reason: req.FormValue("reason"), Notice: req.FormValue("notice"), Reach: req.reach()}); err != nil {
		return p.holdsPage(req, err)
	}
	return req.done(holdPlaced, "/staff/holds")
}

func (p *portal) releaseHold(req request) error {
	if err := hold.Release(req.ctx, p.DB, req.Staff, req.Param("id")); err != nil {
		return err
	}
	return req.done(holdReleased, "/staff/holds")
}
