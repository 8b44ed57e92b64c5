package console

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/consent"
	"github.com/waybill-project/waybill/internal/identity/staff"
	"github.com/waybill-project/waybill/views/ui"
	"github.com/waybill-project/waybill/web/page"
)

// impersonate starts a visit or, if the account wants to be asked, asks for one.
func (p *Pages) impersonate(req page.Request) error {
	accountID := req.Param("account")
	purpose, err := consent.ParsePurpose("reason", req.FormValue("reason"), req.FormValue("mode"))
	if err != nil {
		return p.casePage(req, err)
	}
	err = staff.Impersonate(req.Ctx, p.DB, req.Staff, accountID, purpose)
	if !errors.Is(err, consent.ErrNeeded) {
		return p.enter(req, err)
	}
	if req.FormValue("approved") != "" { // the button said "Impersonate", so it must not mail the owners
		return p.casePage(req, fault.Conflict("your access has ended; ask again if you still need it"))
	}
	if err := p.Consent.Ask(req.Ctx, req.Staff, accountID, purpose); err != nil {
		return p.casePage(req, err)
	}
	return req.Redirect(http.StatusSeeOther, ui.WithParameter(ui.CaseLink(accountID, ""), url.Values{"focus": {req.FormValue("focus")}}, "next", req.FormValue("next")))
}

func (p *Pages) breakGlass(req page.Request) error {
	accountID := req.Param("account")
	purpose, err := consent.ParsePurpose("emergency", req.FormValue("emergency"), req.FormValue("emergency_mode"))
	if err := cmp.Or(req.Staff.Require(auth.Admin), err); err != nil {
		return p.casePage(req, err)
	}
	if err := p.Consent.BreakGlass(req.Ctx, req.Staff, accountID, purpose); err != nil {
		return p.casePage(req, err)
	}
	return p.enter(req, staff.Impersonate(req.Ctx, p.DB, req.Staff, accountID, purpose))
}

// enter opens the page that an impersonation was started for, or shows its refusal.
func (p *Pages) enter(req page.Request, refusal error) error {
	if refusal != nil {
		return p.casePage(req, refusal)
	}
	accountID, next := req.Param("account"), req.FormValue("next")
	if ui.AccountOf(next) != accountID {
		next = ui.Link(accountID)
	}
	return req.Redirect(http.StatusSeeOther, next)
}

func (p *Pages) giveUpAccess(req page.Request) error {
	return p.caseChanged(req, page.AccessGivenUp, p.Consent.GiveUp(req.Ctx, req.Staff, req.Param("account")))
}

func (p *Pages) revealEvent(req page.Request) error {
	eventID := req.FormValue("event_id")
	if err := staff.Reveal(req.Ctx, p.DB, req.Staff, eventID, req.FormValue("reason")); err != nil {
		return err
	}
	account := req.Staff.Impersonation.Scope.Account()
	if deliveryID := req.FormValue("delivery_id"); deliveryID != "" {
		return req.Redirect(http.StatusSeeOther, ui.Link(account, "deliveries", deliveryID))
	}
	return req.Redirect(http.StatusSeeOther, ui.Link(account, "events", eventID))
}

func (p *Pages) endImpersonation(req page.Request) error {
	if err := staff.EndImpersonation(req.Ctx, p.DB, req.Staff); err != nil {
		return err
	}
	return req.Done(page.ImpersonationEnded, "/staff")
}
