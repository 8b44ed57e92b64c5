package web

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/waybill-project/waybill/internal/report/diagnosis"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/views"
)

// search goes straight to what an id names. Anything else is looked for in events.
func (p *portal) search(req request) error {
	typed := strings.TrimSpace(req.QueryParam("q"))
	found, err := history.Find(req.ctx, p.DB, req.Scope, typed)
	if err != nil {
		return err
	}
	if found == nil {
		return req.Redirect(http.StatusSeeOther, req.Link("events")+"?q="+url.QueryEscape(typed)+"&open=1")
	}
	return req.Redirect(http.StatusSeeOther, req.LinkTo(found.ID, found.Callback))
}

func (p *portal) filteredEvents(req request) (history.Results, error) {
	period, err := req.period()
	if err != nil {
		return history.Results{}, err
	}
	filter := history.EventFilter{Type: req.QueryParam("type"), Text: req.QueryParam("q"), Period: period}
	return history.SearchEvents(req.ctx, p.DB, req.Scope, filter, req.paging())
}

func (p *portal) listEvents(req request) error {
	results, err := p.filteredEvents(req)
	form, status, ok := optionalFormFault(err)
	if !ok {
		return err
	}
	if only := results.Only; only != nil {
		return req.Redirect(http.StatusSeeOther, req.LinkTo(only.ID, only.Callback))
	}
	if req.QueryParam("open") != "" && req.QueryParam("cursor") == "" && results.IsKeyAlone(req.QueryParam("q")) {
		return req.Redirect(http.StatusSeeOther, req.Link("events", results.Items[0].ID))
	}
	return render(req, status, views.EventsPage(req.Page, views.Events{Results: results, Form: form, Query: req.QueryParams()}))
}

func (p *portal) showEvent(req request) error {
	endpoints, err := p.endpoints.All(req.ctx, req.Scope)
	if err != nil {
		return err
	}
	trace, err := diagnosis.OfEvent(req.ctx, p.DB, req.Scope, req.Param("id"), endpoints)
	if err != nil {
		return err
	}
	return req.show(views.EventPage(req.Page, trace))
}

func (p *portal) sendEvent(req request) error {
	deliveryID, err := p.publisher.Send(req.ctx, req.Scope, req.Param("id"), req.FormValue("endpoint_id"))
	if err != nil {
		return err
	}
	return req.Redirect(http.StatusSeeOther, req.Link("deliveries", deliveryID))
}

func (p *portal) downloadPayload(req request) error {
	event, err := history.GetEvent(req.ctx, p.DB, req.Scope, req.Param("id"))
	if err != nil {
		return err
	}
	if event.Erased() {
		return history.ErrErased
	}
	req.Response().Header().Set("Content-Disposition", `attachment; filename="`+event.ID+`.json"`)
	return req.Blob(http.StatusOK, "application/json", event.Payload)
}
