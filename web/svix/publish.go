package svix

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/waybill-project/waybill/internal/base/fair"
	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/platform/tracing"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/webhook/message"
	"github.com/waybill-project/waybill/internal/webhook/shape"
	"github.com/waybill-project/waybill/web/admit"
)

func (s *server) createMessage(c *call) (reply, error) {
	var in messageIn
	err := fair.Scan(c.ctx, c.account, len(c.body), func() (err error) {
		in, err = readMessage(c.body)
		return err
	})
	if err != nil {
		return reply{}, err
	}
	kept, err := s.retention(c, in)
	if err != nil {
		return reply{}, err
	}
	if err := in.check(kept); err != nil {
		return reply{}, err
	}
	event := publish.Event{Type: in.EventType, Payload: in.payload, SvixEventID: in.EventID, Channels: in.Channels, IdempotencyKey: c.header("Idempotency-Key")}
	event.Version = shape.Version(cmp.Or(in.Version, c.header(message.VersionHeader)))
	event.OrderingKey, event.TTLSeconds = cmp.Or(in.OrderingKey, c.header("Webhook-Ordering-Key")), cmp.Or(in.TTLSeconds.String(), c.header("Webhook-TTL-Seconds"))
	span := s.Tracer.StartPublish(tracing.Svix, c.header("Traceparent"))
	event.Traceparent = span.Traceparent
	receipt, err := s.publish(c, event, in.Application)
	span.End(c.account, receipt.ID, receipt.Type, err)
	if fault.Is(err, fault.KindConflict) {
		return s.firstMessage(c, event.IdempotencyKey, err)
	}
	if err != nil {
		return reply{}, err
	}
	var sent payloads
	if c.query.content() {
		sent = payloads{receipt.ID: in.payload}
	}
	return answer(http.StatusAccepted, sent.message(history.Heading{
		ID: receipt.ID, Type: receipt.Type, WebhookID: orNull(receipt.WebhookID), SvixEventID: orNull(receipt.SvixEventID),
		Channels: receipt.Channels, CreatedAt: receipt.CreatedAt,
	}))
}

// publish tries the path's name as an account's id first, so that most messages cost no query of their own.
func (s *server) publish(c *call, event publish.Event, inline *applicationIn) (publish.Receipt, error) {
	if inline != nil && inline.UID.value == c.param("account") {
		if err := account.RefuseFormerUID(c.ctx, s.DB, inline.UID.value); err != nil {
			return publish.Receipt{}, err
		}
	}
	receipt, err := s.Publisher.Publish(c.operator, c.account, event)
	if !fault.Is(err, fault.KindNotFound) {
		return receipt, err
	}
	name := c.account
	if c.account, err = account.Resolve(c.ctx, s.DB, c.operator, name); err != nil {
		return receipt, err
	}
	if c.account == name && inline != nil {
		if _, _, err := s.ensure(c, name, *inline); err != nil {
			return receipt, err
		}
	}
	return s.Publisher.Publish(c.operator, c.account, event)
}

// firstMessage answers a key that comes again with another body as Svix does, with the first
// message. Later than keyLifetime, Svix would send a new one, so the conflict stands.
func (s *server) firstMessage(c *call, key string, conflict error) (_ reply, err error) {
	if c.scope, err = c.operator.Scope(c.ctx, c.account); err != nil || key == "" { // a publish-only key reads no message
		return reply{}, conflict
	}
	first, err := history.PublishedUnder(c.ctx, s.DB, c.scope, key)
	if fault.Is(err, fault.KindNotFound) { // the conflict is over the eventId
		return reply{}, conflict
	}
	if err != nil {
		return reply{}, err
	}
	now, err := s.DB.Now(c.ctx)
	if err != nil {
		return reply{}, fmt.Errorf("reading the clock: %w", err)
	}
	if now.Sub(first.CreatedAt) > keyLifetime {
		return reply{}, conflict
	}
	// The request was admitted for its own body, and the first payload may be far larger.
	if err := admit.From(c.echo.Response()).Admit(c.echo.Request(), admit.Operator(c.account), admit.OnePayload, admit.NoBody); err != nil {
		return reply{}, err
	}
	return s.answerMessage(c, http.StatusAccepted, first)
}
