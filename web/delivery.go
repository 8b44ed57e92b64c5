package web

import (
	"net/http"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/report/diagnosis"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/webhook/message"
	"github.com/waybill-project/waybill/internal/webhook/transform"
	"github.com/waybill-project/waybill/views"
)

func (p *portal) showDelivery(req request) (err error) {
	d := views.Delivery{List: req.QueryParam("list")}
	if d.Delivery, err = diagnosis.OfDelivery(req.ctx, p.DB, req.Scope, req.Param("id")); err != nil {
		return err
	}
	event, err := history.GetEvent(req.ctx, p.DB, req.Scope, d.EventID)
	if err != nil {
		return err
	}
	d.WebhookID, d.URL = event.WebhookID, d.Destination.URL
	if err := p.endpoints.ShowURLs(req.ctx, req.Scope, map[string]*string{d.ID: &d.URL}); err != nil {
		return err
	}
	if d.Withdrawn, d.Erased = event.Withdrawal != nil, event.Erased(); d.Erased {
		return req.show(views.DeliveryPage(req.Page, d))
	}
	signing, err := p.endpoints.Signing(req.ctx, req.Scope, d.Destination.ID)
	if err != nil {
		return err
	}
	if d.Bodies, err = p.pastBodies(req, d.Attempts, event); err != nil {
		return err
	}
	d.Payload, d.Transform = event.Payload, signing.Transform
	if d.Body, err = signing.Transform.Apply(req.ctx, event.ForTransform(req.Scope)); err != nil {
		return err
	}
	// Signed to the minute, so that a live page does not rewrite a command
	// while it is being read.
	sent := message.Message{
		EventID: event.SentID(), EventType: event.Type, EventTime: event.CreatedAt, Test: event.Test,
		Payload: d.Body.Bytes, ContentType: signing.Transform.ContentType(), Extras: signing.Extras,
	}
	if d.Headers, err = sent.Headers(signing.Secret, req.Now.Truncate(time.Minute)); err != nil {
		return err
	}
	if p.Settings.SvixHeaders {
		d.Headers = message.WithSvixNames(d.Headers)
	}
	return req.show(views.DeliveryPage(req.Page, d))
}

// mostBodies is how many of a delivery's bodies its page holds. The others are downloads.
const mostBodies = 5

// pastBodies returns the attempts' bodies, the latest first, or none if each was the payload.
func (p *portal) pastBodies(req request, attempts []history.Attempt, event history.Event) (bodies []views.PastBody, err error) {
	versions, err := history.BodyVersions(req.ctx, p.DB, req.Scope, attempts...)
	if err != nil || len(versions) == 1 && !versions[0].IsSet() {
		return nil, err
	}
	for _, v := range slices.Backward(versions) {
		var body transform.Body
		if len(bodies) < mostBodies && v.IsSet() {
			if body, err = v.Apply(req.ctx, event.ForTransform(req.Scope)); err != nil {
				return nil, err
			}
		}
		bodies = append(bodies, views.NewPastBody(v, body))
	}
	return bodies, nil
}

func (p *portal) downloadBody(req request) error {
	body, err := history.BodyOf(req.ctx, p.DB, req.Scope, req.Param("id"), req.QueryParam("attempt"))
	if err != nil {
		return err
	}
	req.Response().Header().Set("Content-Disposition", `attachment; filename="`+req.Param("id")+`.json"`)
	return req.Blob(http.StatusOK, "application/json", body)
}

func (p *portal) skip(req request) error {
	if err := resend.Skip(req.ctx, p.DB, p.Waker.Wake, req.Scope, req.Param("id")); err != nil {
		return err
	}
	return req.backToDelivery()
}

func (p *portal) replay(req request) error {
	if err := resend.Replay(req.ctx, p.DB, p.Waker.Wake, req.Scope, req.Param("id")); err != nil {
		return err
	}
	return req.backToDelivery()
}

func (req request) backToDelivery() error {
	return req.Redirect(http.StatusSeeOther, views.WithList(req.Link("deliveries", req.Param("id")), req.QueryParam("list")))
}
