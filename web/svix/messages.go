package svix

import (
	"cmp"
	"net/http"
	"time"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/delivery/withdraw"
	"github.com/waybill-project/waybill/internal/report/history"
)

// expiredPayload is what Svix shows in place of a payload that is gone.
const expiredPayload = `{"expired":true}`

type messageOut struct {
	ID        string    `json:"id"`
	EventID   *string   `json:"eventId"`
	EventType string    `json:"eventType"`
	Channels  []string  `json:"channels"`
	Timestamp time.Time `json:"timestamp"`
	// Payload stays {} unless encode puts the bytes of payload there.
	Payload struct{} `json:"payload"`
	payload []byte
}

func (m messageOut) content() []byte { return m.payload }

// payloads holds payloads by event id. It is nil if they are not wanted.
type payloads map[string][]byte

func (p payloads) message(e history.Heading) messageOut {
	out := messageOut{ID: e.ID, EventID: cmp.Or(e.SvixEventID, e.WebhookID), EventType: e.Type, Channels: listOrNull(e.Channels), Timestamp: e.CreatedAt.UTC(), payload: p[e.ID]}
	if _, kept := p[e.ID]; kept && out.payload == nil {
		out.payload = []byte(`{"unreadable":true}`)
	} else if p != nil && !kept {
		out.payload = []byte(expiredPayload)
	}
	return out
}

// loadPayloads loads those of a page's events, if they are wanted.
func loadPayloads[T any](s *server, c *call, wanted bool, items []T, eventID func(T) string) (payloads, error) {
	if !wanted {
		return nil, nil
	}
	ids := each.Map(items, eventID)
	return history.Payloads(c.ctx, s.DB, c.scope, ids...)
}

func headingID(e history.Heading) string { return e.ID }

// onMessage looks up the message in the path, by its id or its eventId.
func (s *server) onMessage(handle func(*call, history.Heading) (reply, error)) func(*call) (reply, error) {
	return func(c *call) (reply, error) {
		found, err := history.ResolveEvent(c.ctx, s.DB, c.scope, c.param("msg"))
		if err != nil {
			return reply{}, err
		}
		return handle(c, found)
	}
}

func (s *server) getMessage(c *call, event history.Heading) (reply, error) {
	return s.answerMessage(c, http.StatusOK, event)
}

func (s *server) answerMessage(c *call, status int, event history.Heading) (reply, error) {
	loaded, err := loadPayloads(s, c, c.query.content(), []history.Heading{event}, headingID)
	if err != nil {
		return reply{}, err
	}
	return answer(status, loaded.message(event))
}

func (s *server) listMessages(c *call) (reply, error) {
	p, err := c.query.paging("descending")
	if err != nil {
		return reply{}, err
	}
	run, err := history.SpanEvents(c.ctx, s.DB, c.scope, c.query.filter(), p.Span)
	if err != nil {
		return reply{}, err
	}
	loaded, err := loadPayloads(s, c, c.query.content(), run.Items, headingID)
	if err != nil {
		return reply{}, err
	}
	return list(p, run, loaded.message)
}

func (s *server) expungeMessage(c *call, event history.Heading) (reply, error) {
	return noContent, withdraw.Payload(c.ctx, s.DB, s.Waker.Wake, c.operator, c.scope.Account(), event.ID)
}
