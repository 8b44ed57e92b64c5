package console

import (
	"errors"
	"net/http"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/delivery/withdraw"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/identity/consent"
	"github.com/waybill-project/waybill/internal/report/support"
	"github.com/waybill-project/waybill/internal/report/usage"
	views "github.com/waybill-project/waybill/views/console"
	"github.com/waybill-project/waybill/views/ui"
	"github.com/waybill-project/waybill/web/page"
)

// caseChanged goes back to an account's page in the console, or shows the refusal there.
func (p *Pages) caseChanged(req page.Request, n page.Notice, err error) error {
	if err != nil {
		return p.casePage(req, err)
	}
	link := ui.CaseLink(req.Param("account"), req.Param("id"))
	if req.Param("id") == "" {
		return req.Done(n, link)
	}
	return req.Redirect(http.StatusSeeOther, link+"&done="+string(n))
}

func (p *Pages) withdrawEvent(req page.Request) error {
	err := withdraw.Event(req.Ctx, p.DB, p.Waker.Wake, req.Staff, req.Param("account"), req.Param("id"), req.FormValue("why"))
	if refusal, ok := errors.AsType[*fault.Error](err); ok && refusal.Field == "reason" { // the page has another field of that name
		err = fault.Invalid("why", "%s", refusal.Message)
	}
	return p.caseChanged(req, page.EventWithdrawn, err)
}

func (p *Pages) erasePayload(req page.Request) error {
	return p.caseChanged(req, page.PayloadErased, withdraw.Payload(req.Ctx, p.DB, p.Waker.Wake, req.Staff, req.Param("account"), req.Param("id")))
}

func (p *Pages) showCase(req page.Request) error { return p.casePage(req, nil) }

func (p *Pages) casePage(req page.Request, refusal error) error {
	form, status, ok := page.OptionalFormFault(refusal)
	if !ok {
		return refusal
	}
	scope, err := req.Staff.Inspect(req.Ctx, p.DB, req.Param("account"))
	if err != nil {
		return err
	}
	c := views.Case{Form: form, Account: scope, URLs: p.URLs, Focus: id.Clean(req.FormValue("focus")), Next: req.FormValue("next"), Reason: req.FormValue("reason"), Mode: req.FormValue("mode")}
	if c.Case, err = support.Gather(req.Ctx, p.Endpoints, req.Staff, scope, c.Focus); err != nil {
		return err
	}
	if c.Recipients, err = account.AlertRecipients(req.Ctx, p.DB, scope); err != nil {
		return err
	}
	if c.Standing, err = consent.StandingOf(req.Ctx, p.DB, req.Staff, scope); err != nil {
		return err
	}
	days, err := usage.OfAccount(p.DB, scope, input.Period{}).List(req.Ctx, keyset.Request{Limit: 7})
	if err != nil {
		return err
	}
	c.Usage = days.Items
	c.Typed, c.LongestRetention = req.Request().PostForm, p.EventRetention
	req.Sources.AddToAll(c.Findings)
	return page.Render(req, status, views.CasePage(req.Page, c))
}
