package console

import (
	"github.com/waybill-project/waybill/internal/jobs/broadcast"
	"github.com/waybill-project/waybill/internal/report/fleet"
	views "github.com/waybill-project/waybill/views/console"
	"github.com/waybill-project/waybill/web/page"
)

const (
	refusedRowsShown  = 50
	awaitingRowsShown = 10
)

func (p *Pages) showPublishing(req page.Request) (err error) {
	var view views.Publishing
	if view.Broadcasts, err = broadcast.List(req.Ctx, p.DB, req.Staff, req.Paging()); err != nil {
		return err
	}
	view.Outbox = p.Outbox.Status(req.Ctx)
	if view.Outbox != nil && view.Outbox.Refused > 0 {
		view.Refused, view.Outbox.Problem = p.Outbox.Refused(req.Ctx, refusedRowsShown)
	}
	if view.Outbox != nil && view.Outbox.Problem == nil && view.Outbox.AwaitingAccount > 0 {
		view.AwaitingAccount, view.Outbox.Problem = p.Outbox.AwaitingAccount(req.Ctx, awaitingRowsShown)
	}
	return req.Show(views.PublishingPage(req.Page, view))
}

func (p *Pages) cancelBroadcast(req page.Request) error {
	if _, err := broadcast.Cancel(req.Ctx, p.DB, req.Staff, req.Param("id")); err != nil {
		return err
	}
	return req.Done(page.BroadcastStopped, "/staff/publishing")
}

func (p *Pages) showPublishedTypes(req page.Request) error {
	types, err := fleet.TypesForStaff(req.Ctx, p.DB, req.Staff, req.Now)
	if err != nil {
		return err
	}
	return req.Show(views.PublishedTypesPage(req.Page, types))
}
