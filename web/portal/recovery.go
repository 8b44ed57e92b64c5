package portal

import (
	"cmp"
	"net/http"
	"time"

	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/health"
	"github.com/waybill-project/waybill/internal/report/history"
	views "github.com/waybill-project/waybill/views/portal"
	"github.com/waybill-project/waybill/views/ui"
	"github.com/waybill-project/waybill/web/page"
)

func (p *Pages) readRecoveryForm(req page.Request) (views.RecoveryPlan, resend.RecoveryRequest, error) {
	plan := views.RecoveryPlan{
		Period: input.Period{Since: req.FormValue("since"), Until: req.FormValue("until")}, EventTypes: req.FormValue("event_types"),
		PerSecond: req.FormValue("per_second"), IncludeDelivered: req.FormValue("include_delivered") != "",
		IncludeEarlier: req.FormValue("include_earlier") != "", IncludeExpired: req.FormValue("include_expired") != "",
	}
	period, err := req.Period()
	return plan, resend.RecoveryRequest{
		Period: period, EventTypes: page.SplitList(plan.EventTypes), PerSecond: page.WholeNumber(plan.PerSecond),
		IncludeEarlier: plan.IncludeEarlier, IncludeDelivered: plan.IncludeDelivered, IncludeExpired: plan.IncludeExpired,
		PreviewID: req.FormValue(ui.PreviewField), DefaultPolicy: p.Settings.DefaultPolicy,
	}, err
}

func (p *Pages) planRecovery(req page.Request) error { return p.recoveryForm(req, nil) }

// recoveryForm previews what was typed or, with nothing typed, what is undelivered.
func (p *Pages) recoveryForm(req page.Request, refusal error) error {
	e, err := p.Endpoints.Destination(req.Ctx, req.Scope, req.Param("id"))
	if err := cmp.Or(err, req.Scope.Require(auth.Replay)); err != nil {
		return err
	}
	plan, wanted, unread := p.readRecoveryForm(req)
	reports, err := health.Reports(req.Ctx, p.DB, req.Scope, e)
	if err != nil {
		return err
	}
	plan.Report = reports[0]
	if plan.Outages, err = health.Outages(req.Ctx, p.DB, req.Scope, e.ID, req.Now); err != nil {
		return err
	}
	if plan.HasExpired, err = history.HasExpired(req.Ctx, p.DB, req.Scope, e.ID); err != nil {
		return err
	}
	own, err := account.Get(req.Ctx, p.DB, req.Scope)
	if err != nil {
		return err
	}
	plan.DeletedUntil = own.EventsDeletedUntil
	if !req.Request().Form.Has("since") {
		wanted.Since = input.Between(new(suggestStart(plan.Backlog, req.Now)), nil).Since
	}
	if unread == nil {
		plan.Period = wanted.Period
		preview, err := resend.PreviewRecovery(req.Ctx, p.DB, req.Scope, e.ID, wanted)
		unread = err
		if err == nil {
			plan.Preview = &preview
		}
	}
	form, status, ok := page.OptionalFormFault(cmp.Or(unread, refusal))
	if !ok {
		return cmp.Or(unread, refusal)
	}
	plan.Form = form
	return page.Render(req, status, views.RecoverPage(req.Page, plan))
}

// suggestStart begins a range that has no end.
func suggestStart(backlog *health.Backlog, now time.Time) time.Time {
	if backlog == nil {
		return now.Add(-24 * time.Hour)
	}
	return backlog.Since
}

// startRecovery also serves "Count again", so that both buttons send the same fields.
func (p *Pages) startRecovery(req page.Request) error {
	plan, wanted, err := p.readRecoveryForm(req)
	if err != nil {
		return p.recoveryForm(req, err)
	}
	if req.QueryParam("count") != "" {
		plan.Period = wanted.Period
		return req.Redirect(http.StatusSeeOther, plan.Link(req.Page, req.Param("id")))
	}
	if req.FormValue("enable") != "" {
		// Validate first, so that a refused form does not enable the endpoint.
		if err := resend.CheckRecovery(req.Ctx, p.DB, req.Scope, req.Param("id"), wanted); err != nil {
			return p.recoveryForm(req, err)
		}
		if _, err := p.Endpoints.Update(req.Ctx, req.Scope, req.Param("id"), endpoint.Fields{Status: new(string(endpoint.Active))}); err != nil {
			return p.recoveryForm(req, err)
		}
		if req.FormValue("enable") == string(endpoint.Disabled) && wanted.Until == "" {
			wanted.PreviewID = "" // the page has said that what was skipped since its count goes too
		}
	}
	started, err := resend.StartRecovery(req.Ctx, p.DB, p.Waker.Probe, req.Scope, req.Param("id"), wanted)
	if err != nil {
		return p.recoveryForm(req, err)
	}
	return req.Redirect(http.StatusSeeOther, req.Link("recoveries", started.ID))
}

func (p *Pages) showRecovery(req page.Request) error { return p.recoveryPage(req, nil) }

func (p *Pages) recoveryPage(req page.Request, refusal error) error {
	form, status, ok := page.OptionalFormFault(refusal)
	if !ok {
		return refusal
	}
	r, err := resend.ReportRecovery(req.Ctx, p.DB, req.Scope, req.Param("id"))
	if err != nil {
		return err
	}
	return page.Render(req, status, views.RecoveryPage(req.Page, form, r))
}

func (p *Pages) continueRecovery(req page.Request) error {
	rest, err := resend.ContinueRecovery(req.Ctx, p.DB, p.Waker.Probe, req.Scope, req.Param("id"))
	if err != nil {
		return p.recoveryPage(req, err)
	}
	return req.Redirect(http.StatusSeeOther, req.Link("recoveries", rest.ID))
}

func (p *Pages) cancelRecovery(req page.Request) error {
	if err := resend.CancelRecovery(req.Ctx, p.DB, req.Scope, req.Param("id")); err != nil {
		return err
	}
	return req.Redirect(http.StatusSeeOther, req.Link("recoveries", req.Param("id")))
}

func (p *Pages) dismissBacklog(req page.Request) error {
	seen, _ := time.Parse(time.RFC3339Nano, req.FormValue("seen")) // the zero time means now
	if err := p.Endpoints.Dismiss(req.Ctx, req.Scope, req.Param("id"), seen); err != nil {
		return err
	}
	return req.Done(page.Dismissed, req.Link())
}
