package portal

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/diagnosis"
	"github.com/waybill-project/waybill/internal/report/history"
	views "github.com/waybill-project/waybill/views/portal"
	"github.com/waybill-project/waybill/web/page"
)

// search goes straight to what an id names. Anything else is looked for in events.
func (p *Pages) search(req page.Request) error {
	typed := strings.TrimSpace(req.QueryParam("q"))
	found, err := history.Find(req.Ctx, p.DB, req.Scope, typed)
	if err != nil {
		return err
	}
	if found == nil {
		return req.Redirect(http.StatusSeeOther, req.Link("events")+"?q="+url.QueryEscape(typed)+"&open=1")
	}
	return req.Redirect(http.StatusSeeOther, req.LinkTo(found.ID, found.Callback))
}

func (p *Pages) filteredEvents(req page.Request) (history.Results, error) {
	period, err := req.Period()
	if err != nil {
		return history.Results{}, err
	}
	filter := history.EventFilter{Type: req.QueryParam("type"), Text: req.QueryParam("q"), Period: period}
	return history.SearchEvents(req.Ctx, p.DB, req.Scope, filter, req.Paging())
}

func (p *Pages) listEvents(req page.Request) error {
	results, err := p.filteredEvents(req)
	form, status, ok := page.OptionalFormFault(err)
	if !ok {
		return err
	}
	if only := results.Only; only != nil {
		return req.Redirect(http.StatusSeeOther, req.LinkTo(only.ID, only.Callback))
	}
	if req.QueryParam("open") != "" && req.QueryParam("cursor") == "" && results.IsKeyAlone(req.QueryParam("q")) {
		return req.Redirect(http.StatusSeeOther, req.Link("events", results.Items[0].ID))
	}
	return page.Render(req, status, views.EventsPage(req.Page, views.Events{Results: results, Form: form, Query: req.QueryParams()}))
}

func (p *Pages) showEvent(req page.Request) error {
	endpoints, err := p.Endpoints.All(req.Ctx, req.Scope)
	if err != nil {
		return err
	}
	trace, err := diagnosis.OfEvent(req.Ctx, p.DB, req.Scope, req.Param("id"), endpoints)
	if err != nil {
		return err
	}
	return req.Show(views.EventPage(req.Page, trace, req.QueryParam("list")))
}

func (p *Pages) sendEvent(req page.Request) error {
	event, err := history.GetEvent(req.Ctx, p.DB, req.Scope, req.Param("id"))
	if err := cmp.Or(err, req.Scope.Require(auth.Replay)); err != nil {
		return err
	}
	if event.StaleBy(req.Now) && req.FormValue(views.WarnedOfStale) == "" {
		return req.Done(page.WentStale, req.Link("events", event.ID))
	}
	deliveryID, err := p.Publisher.Send(req.Ctx, req.Scope, req.Param("id"), req.FormValue("endpoint_id"))
	if err != nil {
		return err
	}
	return req.Redirect(http.StatusSeeOther, req.Link("deliveries", deliveryID))
}

func (p *Pages) downloadPayload(req page.Request) error {
	event, err := history.GetEvent(req.Ctx, p.DB, req.Scope, req.Param("id"))
	if err != nil {
		return err
	}
	if err := event.NeedPayload(); err != nil {
		return err
	}
	req.Response().Header().Set("Content-Disposition", `attachment; filename="`+event.ID+`.json"`)
	return req.Blob(http.StatusOK, "application/json", event.Payload)
}
