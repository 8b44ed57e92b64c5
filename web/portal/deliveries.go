package portal

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/history"
	views "github.com/waybill-project/waybill/views/portal"
	"github.com/waybill-project/waybill/web/page"
)

func deliveryFilter(req page.Request) (history.DeliveryFilter, error) {
	period, err := req.Period()
	return history.DeliveryFilter{
		State: req.QueryParam("state"), EndpointID: req.QueryParam("endpoint_id"), EventID: req.QueryParam("event_id"),
		EventType: req.QueryParam("event_type"), Cause: req.QueryParam("cause"), Period: period,
	}, err
}

// readDeliveries fills in the page of the list that the URL asks for.
func (p *Pages) readDeliveries(req page.Request, d *views.Deliveries) error {
	filter, err := deliveryFilter(req)
	if err != nil {
		return err
	}
	if d.Page, err = history.ListDeliveries(req.Ctx, p.DB, req.Scope, filter, req.Paging()); err != nil {
		return err
	}
	d.Count = history.Count{N: len(d.Items)}
	if d.Next != "" || req.Paging().Cursor != "" {
		if d.Count, err = history.CountDeliveries(req.Ctx, p.DB, req.Scope, filter); err != nil {
			return err
		}
	}
	d.Payloads, err = history.PayloadStarts(req.Ctx, p.DB, req.Scope, d.Items)
	return err
}

func (p *Pages) listDeliveries(req page.Request) error {
	if req.QueryParam("confirm") == "replay" {
		return p.confirmReplay(req)
	}
	d := views.Deliveries{Query: req.QueryParams(), Refusal: refusals[page.Notice(req.QueryParam("done"))]}
	err := p.readDeliveries(req, &d)
	form, status, ok := page.OptionalFormFault(err)
	if !ok {
		return err
	}
	d.Form = form
	if d.Endpoints, err = p.Endpoints.All(req.Ctx, req.Scope); err != nil {
		return err
	}
	if d.Causes, err = history.Causes(req.Ctx, p.DB, req.Scope); err != nil {
		return err
	}
	return page.Render(req, status, views.DeliveriesPage(req.Page, d))
}

func (p *Pages) exportDeliveries(req page.Request) error {
	filter, err := deliveryFilter(req)
	if err != nil {
		return err
	}
	return req.SendCSV("deliveries", func(to io.Writer) error { return history.Export(req.Ctx, p.DB, req.Scope, filter, to) })
}

// refusals are the notices that say why nothing was done.
var refusals = map[page.Notice]string{
	page.NoneTicked:  "No delivery was selected, so none was replayed. Tick the ones to replay.",
	page.NoneMatched: "No delivery to an active endpoint matches any longer, so none was replayed.",
}

// replaySelection replays the ticked deliveries, or all that match the filters in its
// own query. It goes back to the list with those filters.
func (p *Pages) replaySelection(req page.Request) error {
	form := req.Request().PostForm
	if form.Has("matching_before") {
		return p.replayMatches(req, form.Get("matching_before"))
	}
	chosen := form["delivery"]
	taken, err := resend.ReplayAll(req.Ctx, p.DB, p.Waker.Wake, req.Scope, chosen)
	if err != nil {
		return err
	}
	if len(chosen) == 0 {
		return backToList(req, string(page.NoneTicked), "")
	}
	done := fmt.Sprintf("%s-%d-%d", page.Replayed, taken, len(chosen))
	if len(chosen) == 1 && taken == 1 {
		return backToList(req, done, chosen[0])
	}
	return backToList(req, done, "")
}

func (p *Pages) selectMatches(req page.Request, cursor string) (history.DeliveryFilter, history.Selection, error) {
	filter, err := deliveryFilter(req)
	if err := cmp.Or(req.Scope.Require(auth.Replay), err); err != nil {
		return filter, history.Selection{}, err
	}
	selection, err := history.SelectDeliveries(req.Ctx, p.DB, req.Scope, filter, cursor, resend.MaxMatches)
	return filter, selection, err
}

// confirmReplay says what "Replay all that match" would send. Its form carries a
// cursor, so that events which are published while it is open are left out.
func (p *Pages) confirmReplay(req page.Request) error {
	cursor := keyset.At(req.Now, "").Cursor()
	_, selection, err := p.selectMatches(req, cursor)
	if err != nil {
		return err
	}
	return req.Show(views.ReplayMatchesPage(req.Page, views.ReplayMatches{Selection: selection, Query: req.QueryParams(), Before: cursor}))
}

func (p *Pages) replayMatches(req page.Request, cursor string) error {
	filter, selection, err := p.selectMatches(req, cursor)
	if err != nil {
		return err
	}
	taken, err := resend.ReplayMatches(req.Ctx, p.DB, p.Waker.Wake, req.Scope, selection.IDs, filter.String())
	if err != nil {
		return err
	}
	if taken == 0 {
		return backToList(req, string(page.NoneMatched), "")
	}
	return backToList(req, fmt.Sprintf("%s-%d", page.ReplayedMatches, taken), "")
}

// backToList redirects to the deliveries with a notice, and to one row of them if it is given.
func backToList(req page.Request, done, deliveryID string) error {
	query := req.QueryParams()
	query.Set("done", done)
	rest := url.URL{RawQuery: query.Encode(), Fragment: deliveryID}
	return req.Redirect(http.StatusSeeOther, req.Link("deliveries")+rest.String())
}
