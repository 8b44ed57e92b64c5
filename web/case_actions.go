package web

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/delivery/withdraw"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/jobs/bulk"
	"github.com/waybill-project/waybill/views"
)

// caseChanged goes back to an account's page in the console, or shows the refusal there.
func (p *portal) caseChanged(req request, n notice, err error) error {
	if err != nil {
		return p.casePage(req, err)
	}
	link := views.CaseLink(req.Param("account"), req.Param("id"))
	if req.Param("id") == "" {
		return req.done(n, link)
	}
	return req.Redirect(http.StatusSeeOther, link+"&done="+string(n))
}

func (p *portal) setPlan(req request) error {
	limit := func(field string) int32 {
		const tooHigh = 1 << 30
		return int32(max(-1, min(tooHigh, *cmp.Or(wholeNumber(req.FormValue(field)), new(0)))))
	}
	return p.caseChanged(req, planSaved, account.SetPlan(req.ctx, p.DB, req.Staff, req.Param("account"), account.PlanChange{
		Suspended:    new(req.FormValue("suspended") != ""),
		MaxEndpoints: new(limit("max_endpoints")), MaxInFlight: new(limit("max_in_flight")), RateLimit: new(limit("rate_limit_per_second")),
	}, req.openedAt()))
}

func (p *portal) eraseSubject(req request) error {
	action, err := bulk.EraseSubject(req.ctx, p.DB, req.Staff, req.Param("account"), req.FormValue("subject"))
	if err != nil {
		return p.casePage(req, err)
	}
	return req.Redirect(http.StatusSeeOther, views.BulkLink(action.ID))
}

func (p *portal) withdrawEvent(req request) error {
	err := withdraw.Event(req.ctx, p.DB, p.Waker.Wake, req.Staff, req.Param("account"), req.Param("id"), req.FormValue("why"))
	if refusal, ok := errors.AsType[*fault.Error](err); ok && refusal.Field == "reason" { // the page has another field of that name
		err = fault.Invalid("why", "%s", refusal.Message)
	}
	return p.caseChanged(req, eventWithdrawn, err)
}

func (p *portal) erasePayload(req request) error {
	return p.caseChanged(req, payloadErased, withdraw.Payload(req.ctx, p.DB, p.Waker.Wake, req.Staff, req.Param("account"), req.Param("id")))
}
