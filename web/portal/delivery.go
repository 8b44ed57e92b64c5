package portal

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/diagnosis"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/webhook/message"
	"github.com/waybill-project/waybill/internal/webhook/transform"
	views "github.com/waybill-project/waybill/views/portal"
	"github.com/waybill-project/waybill/web/page"
)

func (p *Pages) showDelivery(req page.Request) (err error) {
	d := views.Delivery{List: req.QueryParam("list")}
	if d.Delivery, err = diagnosis.OfDelivery(req.Ctx, p.DB, req.Scope, req.Param("id")); err != nil {
		return err
	}
	event, err := history.GetEvent(req.Ctx, p.DB, req.Scope, d.EventID)
	if err != nil {
		return err
	}
	d.URL = d.Destination.URL
	if err := p.Endpoints.ShowURLs(req.Ctx, req.Scope, map[string]*string{d.ID: &d.URL}); err != nil {
		return err
	}
	if last := d.Latest(); last != nil && last.Status != nil && d.State != history.Delivered && d.Replay == nil && event.Withdrawal == nil && !d.Withdrawing &&
		d.Destination.Status == endpoint.Active && !d.Destination.Callback && !d.To.Kind.IsCloud() && req.Scope.May(auth.EditEndpoints) && req.MaySend(d.EventType) {
		e, err := p.Endpoints.Get(req.Ctx, req.Scope, d.Destination.ID)
		if err != nil {
			return err
		}
		d.CanKeepReplies = e.CaptureBytes == 0 && *last.Status >= http.StatusBadRequest
	}
	if d.Event = event; event.NeedPayload() != nil || event.Masked() {
		return req.Show(views.DeliveryPage(req.Page, d))
	}
	signing, err := p.Endpoints.Signing(req.Ctx, req.Scope, d.Destination.ID)
	if err != nil {
		return err
	}
	if d.Bodies, err = p.pastBodies(req, d.Attempts, event); err != nil {
		return err
	}
	if d.Recipe, err = history.PresentRecipe(req.Ctx, p.DB, req.Scope, d.Destination.ID, event); err != nil {
		return err
	}
	if d.Body, err = d.Recipe.Body(req.Ctx, req.Scope, event); err != nil {
		return err
	}
	// Signed to the minute, so that a live page does not rewrite a command
	// while it is being read.
	sent := message.Message{
		EventID: event.SentID(), EventType: event.Type, EventTime: event.CreatedAt, Test: event.Test,
		Payload: d.Body.Bytes, Version: string(d.Recipe.Version), ContentType: d.Recipe.Transform.ContentType(), Extras: signing.Extras,
		OrderingKey: *cmp.Or(event.OrderingKey, new("")),
	}
	if d.Headers, err = sent.Headers(signing.Secret, req.Now.Truncate(time.Minute)); err != nil {
		return err
	}
	if d.Cloud, err = cloudRequest(d, signing.AWS, sent); err != nil {
		return err
	}
	if p.Settings.SvixHeaders {
		d.Headers = message.WithSvixNames(d.Headers)
	}
	return req.Show(views.DeliveryPage(req.Page, d))
}

func (p *Pages) keepReplies(req page.Request) error {
	const keptBytes = 1024
	d, err := history.GetDelivery(req.Ctx, p.DB, req.Scope, req.Param("id"))
	if err == nil {
		_, err = p.Endpoints.Update(req.Ctx, req.Scope, d.Destination.ID, endpoint.Fields{CaptureBytes: new(keptBytes)})
	}
	return err
}

// mostBodies is how many of a delivery's bodies its page holds. The others are downloads.
const mostBodies = 5

// pastBodies returns the attempts' bodies, the latest first, or none if each was the payload.
func (p *Pages) pastBodies(req page.Request, attempts []history.Attempt, event history.Event) (bodies []views.PastBody, err error) {
	recipes, err := history.PastRecipes(req.Ctx, p.DB, req.Scope, attempts...)
	if err != nil || !slices.ContainsFunc(recipes, func(r history.PastRecipe) bool { return !r.KeepsPayload() }) {
		return nil, err
	}
	for _, r := range slices.Backward(recipes) {
		var body transform.Body
		if len(bodies) < mostBodies && !r.KeepsPayload() {
			if body, err = r.Body(req.Ctx, req.Scope, event); err != nil {
				return nil, err
			}
		}
		bodies = append(bodies, views.NewPastBody(r, body))
	}
	return bodies, nil
}

func (p *Pages) downloadBody(req page.Request) error {
	body, err := history.BodyOf(req.Ctx, p.DB, req.Scope, req.Param("id"), req.QueryParam("attempt"))
	if err != nil {
		return err
	}
	req.Response().Header().Set("Content-Disposition", `attachment; filename="`+req.Param("id")+`.json"`)
	return req.Blob(http.StatusOK, "application/json", body)
}

func (p *Pages) skip(req page.Request) error {
	if err := resend.Skip(req.Ctx, p.DB, p.Waker.Wake, req.Scope, req.Param("id")); err != nil {
		return err
	}
	return backToDelivery(req)
}

func backToDelivery(req page.Request) error {
	return req.Redirect(http.StatusSeeOther, views.WithList(req.Link("deliveries", req.Param("id")), req.QueryParam("list")))
}
