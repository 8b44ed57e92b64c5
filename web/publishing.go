package web

import (
	"github.com/waybill-project/waybill/internal/jobs/broadcast"
	"github.com/waybill-project/waybill/views"
)

const refusedRowsShown = 50

func (p *portal) showPublishing(req request) (err error) {
	var page views.Publishing
	if page.Broadcasts, err = broadcast.List(req.ctx, p.DB, req.Staff, req.paging()); err != nil {
		return err
	}
	if page.Outbox = p.Outbox.Status(req.ctx); page.Outbox != nil && page.Outbox.Refused > 0 {
		page.Refused, page.Outbox.Problem = p.Outbox.Refused(req.ctx, refusedRowsShown)
	}
	return req.show(views.PublishingPage(req.Page, page))
}

func (p *portal) cancelBroadcast(req request) error {
	if _, err := broadcast.Cancel(req.ctx, p.DB, req.Staff, req.Param("id")); err != nil {
		return err
	}
	return req.done(broadcastStopped, "/staff/publishing")
}
