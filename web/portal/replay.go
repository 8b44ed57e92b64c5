package portal

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/history"
	views "github.com/waybill-project/waybill/views/portal"
	"github.com/waybill-project/waybill/views/ui"
	"github.com/waybill-project/waybill/web/page"
)

var errUnwarned = fault.Conflict("it has gone stale, so it was not sent")

// replayOne sends no copy of a delivery that the form's page showed as undelivered, and no stale one that it did not warn of.
func (p *Pages) replayOne(req page.Request, deliveryID string) error {
	d, err := history.GetDelivery(req.Ctx, p.DB, req.Scope, deliveryID)
	if err := cmp.Or(err, req.Scope.Require(auth.Replay)); err != nil {
		return err
	}
	if d.StaleBy(req.Now) && req.FormValue(views.WarnedOfStale) == "" {
		return errUnwarned
	}
	if slices.Contains(req.Request().PostForm[views.SeenUndelivered], deliveryID) {
		return resend.ReplayUndelivered(req.Ctx, p.DB, p.Waker.Probe, req.Scope, deliveryID)
	}
	return resend.Replay(req.Ctx, p.DB, p.Waker.Probe, req.Scope, deliveryID)
}

func (p *Pages) replay(req page.Request) error {
	if req.FormValue(views.KeepRepliesField) != "" {
		if err := p.keepReplies(req); err != nil {
			return err
		}
	}
	err := p.replayOne(req, req.Param("id"))
	if errors.Is(err, errUnwarned) {
		return req.Done(page.WentStale, req.Link("deliveries", req.Param("id")))
	}
	if errors.Is(err, resend.ErrDeliveredSince) {
		return req.Done(page.DeliveredSince, req.Link("deliveries", req.Param("id")))
	}
	if err != nil {
		return err
	}
	return backToDelivery(req)
}

// replaySelection replays the ticked deliveries, or a count of all that match the filters in its own query.
func (p *Pages) replaySelection(req page.Request) error {
	if err := req.Scope.Require(auth.Replay); err != nil {
		return err
	}
	form := req.Request().PostForm
	if form.Has(ui.PreviewField) {
		return p.replayMatches(req, form.Get(ui.PreviewField))
	}
	chosen := form["delivery"]
	if len(chosen) == 0 {
		return backToList(req, page.NoneTicked, "")
	}
	if len(chosen) == 1 {
		// One that is refused goes on as a selection, whose page says why it was left out.
		if err := p.replayOne(req, chosen[0]); err == nil {
			return backToList(req, page.Replayed, chosen[0])
		} else if !fault.Is(err, fault.KindConflict) {
			return err
		}
	}
	replayID, err := resend.ReplaySelected(req.Ctx, p.DB, p.Waker.Probe, req.Scope, chosen, form[views.SeenUndelivered])
	if err != nil {
		return err
	}
	return toReplay(req, replayID, req.QueryString())
}

// confirmReplay counts what "Replay all that match" would send.
func (p *Pages) confirmReplay(req page.Request, refusal error) error {
	form, status, ok := page.OptionalFormFault(refusal)
	if !ok {
		return refusal
	}
	filter, err := deliveryFilter(req)
	if err != nil {
		return err
	}
	preview, err := resend.PreviewReplay(req.Ctx, p.DB, req.Scope, filter.String(), history.Matches(req.Scope, filter))
	if err != nil {
		return err
	}
	return page.Render(req, status, views.ReplayMatchesPage(req.Page, form, req.QueryParams(), preview))
}

func (p *Pages) replayMatches(req page.Request, previewID string) error {
	if err := resend.StartReplay(req.Ctx, p.DB, p.Waker.Probe, req.Scope, previewID); err != nil {
		return p.confirmReplay(req, err)
	}
	return toReplay(req, previewID, req.QueryString())
}

// backToList redirects to the deliveries with a notice, and to one row of them if it is given.
func backToList(req page.Request, done page.Notice, deliveryID string) error {
	query := req.QueryParams()
	query.Set("done", string(done))
	rest := url.URL{RawQuery: query.Encode(), Fragment: deliveryID}
	return req.Redirect(http.StatusSeeOther, req.Link("deliveries")+rest.String())
}

func toReplay(req page.Request, replayID, list string) error {
	return req.Redirect(http.StatusSeeOther, views.WithList(req.Link("replays", replayID), list))
}

func (p *Pages) showReplay(req page.Request) error { return p.replayPage(req, nil) }

func (p *Pages) replayPage(req page.Request, refusal error) error {
	form, status, ok := page.OptionalFormFault(refusal)
	if !ok {
		return refusal
	}
	report, err := resend.ReportReplay(req.Ctx, p.DB, req.Scope, req.Param("id"), req.Paging())
	if err != nil {
		return err
	}
	return page.Render(req, status, views.ReplayPage(req.Page, views.Replay{ReplayReport: report, Form: form, Query: req.QueryParams()}))
}

func (p *Pages) cancelReplay(req page.Request) error {
	if err := resend.CancelReplay(req.Ctx, p.DB, req.Scope, req.Param("id")); err != nil {
		return err
	}
	return toReplay(req, req.Param("id"), req.QueryParam("list"))
}

func (p *Pages) continueReplay(req page.Request) error {
	restID, err := resend.ContinueReplay(req.Ctx, p.DB, p.Waker.Probe, req.Scope, req.Param("id"))
	if err != nil {
		return p.replayPage(req, err)
	}
	return toReplay(req, restID, req.QueryParam("list"))
}
