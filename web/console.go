package web

import (
	"net/http"
	"strings"

	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/identity/staff"
	"github.com/waybill-project/waybill/internal/report/incident"
	"github.com/waybill-project/waybill/internal/report/support"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/views"
)

func (p *portal) searchAccounts(req request) (err error) {
	s := views.AccountSearch{Text: strings.TrimSpace(req.QueryParam("q"))}
	if s.Hits, err = support.Search(req.ctx, p.DB, p.Box, req.Staff, s.Text); err != nil {
		return err
	}
	if len(s.Hits) == 1 && s.Hits[0].Focus != "" {
		return req.Redirect(http.StatusSeeOther, views.CaseLink(s.Hits[0].AccountID, s.Hits[0].Focus))
	}
	if s.Queue, err = sendqueue.ReadStats(req.ctx, p.DB); err != nil {
		return err
	}
	if s.Incidents, err = incident.Recent(req.ctx, p.DB.Queries); err != nil {
		return err
	}
	return req.show(views.AccountSearchPage(req.Page, s))
}

func (p *portal) showCase(req request) error { return p.casePage(req, nil) }

func (p *portal) casePage(req request, refusal error) error {
	form, status, ok := optionalFormFault(refusal)
	if !ok {
		return refusal
	}
	scope, err := req.Staff.Inspect(req.ctx, p.DB, req.Param("account"))
	if err != nil {
		return err
	}
	c := views.Case{Form: form, Account: scope, URLs: p.urls, Focus: id.Clean(req.FormValue("focus")), Next: req.FormValue("next"), Reason: req.FormValue("reason"), Mode: req.FormValue("mode")}
	if c.Case, err = support.Gather(req.ctx, p.endpoints, req.Staff, scope, c.Focus); err != nil {
		return err
	}
	if c.Recipients, err = account.AlertRecipients(req.ctx, p.DB, scope); err != nil {
		return err
	}
	c.Typed = req.Request().PostForm
	req.Sources.AddToAll(c.Findings)
	return render(req, status, views.CasePage(req.Page, c))
}

func (p *portal) impersonate(req request) error {
	accountID, next := req.Param("account"), req.FormValue("next")
	if err := staff.Impersonate(req.ctx, p.DB, req.Staff, accountID, req.FormValue("reason"), req.FormValue("mode")); err != nil {
		return p.casePage(req, err)
	}
	if views.AccountOf(next) != accountID {
		next = views.Link(accountID)
	}
	return req.Redirect(http.StatusSeeOther, next)
}

func (p *portal) endImpersonation(req request) error {
	if err := staff.EndImpersonation(req.ctx, p.DB, req.Staff); err != nil {
		return err
	}
	return req.done(impersonationEnded, "/staff")
}

func (p *portal) showStaffPassword(req request) error {
	return req.show(views.StaffPasswordPage(req.Page, views.Form{}))
}

func (p *portal) changeStaffPassword(req request) error {
	form := req.Request().PostForm
	var token string
	err := p.tryPassword(req, staffCookie+" "+req.Staff.Email, func() (err error) {
		token, err = staff.ChangePassword(req.ctx, p.DB, req.Staff, form.Get("present_password"), form.Get("password"))
		return err
	})
	if refused, status, ok := formFault(err); ok {
		return render(req, status, views.StaffPasswordPage(req.Page, refused))
	} else if err != nil {
		return err
	}
	return p.enter(req, staffCookie, token, "/staff?done="+string(passwordChanged))
}
