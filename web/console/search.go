package console

import (
	"net/http"
	"strings"

	"github.com/waybill-project/waybill/internal/identity/consent"
	"github.com/waybill-project/waybill/internal/report/incident"
	"github.com/waybill-project/waybill/internal/report/support"
	"github.com/waybill-project/waybill/internal/sendqueue"
	views "github.com/waybill-project/waybill/views/console"
	"github.com/waybill-project/waybill/views/ui"
	"github.com/waybill-project/waybill/web/page"
)

func (p *Pages) searchAccounts(req page.Request) (err error) {
	s := views.AccountSearch{Text: strings.TrimSpace(req.QueryParam("q"))}
	if s.Hits, err = support.Search(req.Ctx, p.DB, p.Box, req.Staff, s.Text); err != nil {
		return err
	}
	if len(s.Hits) == 1 && s.Hits[0].Leads() {
		return req.Redirect(http.StatusSeeOther, views.HitLink(s.Hits[0]))
	}
	if s.Queue, err = sendqueue.ReadStats(req.Ctx, p.DB); err != nil {
		return err
	}
	if s.Incidents, err = incident.Recent(req.Ctx, p.DB.Queries); err != nil {
		return err
	}
	return req.Show(views.AccountSearchPage(req.Page, s))
}

func (p *Pages) searchEvents(req page.Request) error {
	scope, err := req.Staff.Inspect(req.Ctx, p.DB, req.Param("account"))
	if err != nil {
		return err
	}
	s := views.EventSearch{Account: scope, Query: req.QueryParams()}
	if s.IDsOnly, err = consent.IsClosed(req.Ctx, p.DB, req.Staff, scope.Account()); err != nil {
		return err
	}
	text := strings.TrimSpace(req.QueryParam("q"))
	if text == "" {
		return req.Show(views.EventSearchPage(req.Page, s))
	}
	s.Matches, err = support.SearchEvents(req.Ctx, p.DB, req.Staff, scope, text, req.Paging())
	form, status, ok := page.OptionalFormFault(err)
	if !ok {
		return err
	}
	if s.Only != nil {
		return req.Redirect(http.StatusSeeOther, ui.WithParameter("/staff", nil, "q", s.Only.ID))
	}
	s.Form = form
	return page.Render(req, status, views.EventSearchPage(req.Page, s))
}
