package web

import (
	"github.com/waybill-project/waybill/internal/jobs/broadcast"
	"github.com/waybill-project/waybill/views"
)

const (
	refusedRowsShown  = 50
	awaitingRowsShown = 10
)

func (p *portal) showPublishing(req request) (err error) {
	var page views.Publishing
	if page.Broadcasts, err = broadcast.List(req.ctx, p.DB, req.Staff, req.paging()); err != nil {
		return err
	}
	page.Outbox = p.Outbox.Status(req.ctx)
	if page.Outbox != nil && page.Outbox.Refused > 0 {
		page.Refused, page.Outbox.Problem = p.Outbox.Refused(req.ctx, refusedRowsShown)
	}
	if page.Outbox != nil && page.Outbox.Problem == nil && page.Outbox.AwaitingAccount > 0 {
		page.AwaitingAccount, page.Outbox.Problem = p.Outbox.AwaitingAccount(req.ctx, awaitingRowsShown)
	}
	return req.show(views.PublishingPage(req.Page, page))
}

func (p *portal) cancelBroadcast(req request) error {
	if _, err := broadcast.Cancel(req.ctx, p.DB, req.Staff, req.Param("id")); err != nil {
		return err
	}
	return req.done(broadcastStopped, "/staff/publishing")
}
