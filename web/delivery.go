package web

import (
	"net/http"
	"time"

	"github.com/waybill-project/waybill/internal/auth"
	"github.com/waybill-project/waybill/internal/endpoint"
	"github.com/waybill-project/waybill/internal/envelope"
	"github.com/waybill-project/waybill/internal/health"
	"github.com/waybill-project/waybill/internal/history"
	"github.com/waybill-project/waybill/internal/queue"
	"github.com/waybill-project/waybill/views"
)

func (p *portal) showDelivery(v visit) (err error) {
	var d views.Delivery
	if d.Delivery, err = history.GetDelivery(v.ctx, p.DB, v.Scope, v.Param("id")); err != nil {
		return err
	}
	event, err := history.GetEvent(v.ctx, p.DB, v.Scope, d.EventID)
	if err != nil {
		return err
	}
	if d.Crowded, err = history.Crowded(v.ctx, p.DB, v.Scope, d.Destination.ID); err != nil {
		return err
	}
	healths, err := health.Of(v.ctx, p.DB, v.Scope, endpoint.Endpoint{ID: d.Destination.ID})
	if err != nil {
		return err
	}
	secret, err := p.signingSecret(v, d.Destination)
	if err != nil {
		return err
	}
	// Signed to the minute, so that a live page does not rewrite a command
	// while it is being read.
	message := envelope.Message{EventID: event.ID, EventType: event.Type, EventTime: event.CreatedAt, Payload: event.Payload, Test: event.Test}
	if d.Headers, err = message.Headers(secret, v.Now.Truncate(time.Minute)); err != nil {
		return err
	}
	d.Payload, d.Health = event.Payload, healths[0]
	return v.show(views.DeliveryPage(v.Page, d))
}

// signingSecret is empty if the visitor may not see it, or if it is gone.
func (p *portal) signingSecret(v visit, to history.Destination) (string, error) {
	switch {
	case !v.Scope.May(auth.RevealSecrets) || to.Status == endpoint.Deleted:
		return "", nil
	case to.Callback:
		return p.endpoints.CallbackSecret(v.ctx, v.Scope)
	}
	return p.endpoints.Secret(v.ctx, v.Scope, to.ID)
}

func (p *portal) replay(v visit) error {
	if err := queue.Replay(v.ctx, p.DB, p.Waker, v.Scope, v.Param("id")); err != nil {
		return err
	}
	return v.Redirect(http.StatusSeeOther, v.Link("deliveries", v.Param("id")))
}
