package svix

import (
	"cmp"
	"net/http"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/withdraw"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// The values of triggerType.
const (
	scheduled = 0
	manual    = 1
)

type attemptOut struct {
	ID         string `json:"id"`
	MsgID      string `json:"msgId"`
	EndpointID string `json:"endpointId"`
	URL        string `json:"url"`
	statusOut
	Response           string      `json:"response"`
	ResponseStatusCode int         `json:"responseStatusCode"`
	ResponseDurationMs int64       `json:"responseDurationMs"`
	TriggerType        int         `json:"triggerType"`
	Timestamp          time.Time   `json:"timestamp"`
	Msg                *messageOut `json:"msg,omitempty"`
}

func (a attemptOut) content() []byte { return cmp.Or(a.Msg, &messageOut{}).payload }

// statusCode is the one place where no response becomes 0: Svix's clients cannot parse a null.
func statusCode(a history.Attempt) int { return int(*cmp.Or(a.Status, new(int32(0)))) }

func attemptStatus(a history.Attempt) status {
	if a.Succeeded() {
		return success
	}
	return fail
}

func (q query) fromAttempt(a history.AttemptOf) attemptOut {
	out := attemptOut{
		ID: a.ID, MsgID: a.Event.ID, EndpointID: a.EndpointID, URL: a.URL, statusOut: attemptStatus(a.Attempt).out(), TriggerType: manual,
		ResponseStatusCode: statusCode(a.Attempt), ResponseDurationMs: a.EndedAt().Sub(a.SentAt).Milliseconds(), Timestamp: a.SentAt.UTC(),
	}
	if a.Trigger == attempt.Automatic {
		out.TriggerType = scheduled
	}
	switch {
	case a.Status == nil:
		out.Response = a.Cause() + ": " + *a.Error
	case a.Refusal != nil:
		out.Response = a.Cause() + ": " + *a.Refusal
	case q.content():
		out.Response = string(a.ResponsePrefix)
	}
	return out
}

func (s *server) listEndpointAttempts(c *call, e endpoint.Endpoint) (reply, error) {
	return s.listAttempts(c, e.ID, "")
}

func (s *server) listMessageAttempts(c *call, event history.Heading) (reply, error) {
	if c.query.endpointID == "" {
		return s.listAttempts(c, "", event.ID)
	}
	to, err := s.Endpoints.Resolve(c.ctx, c.scope, c.query.endpointID)
	if err != nil {
		return reply{}, err
	}
	return s.listAttempts(c, to.ID, event.ID)
}

func (s *server) listAttempts(c *call, endpointID, eventID string) (reply, error) {
	q, class := c.query, c.query.statusCodeClass
	p, err := q.paging("descending")
	if err != nil {
		return reply{}, err
	}
	filter := history.AttemptFilter{
		SpanFilter: q.filter(), OnlyFailed: !q.wants(success) || class != nil && *class != http.StatusOK,
		Keep: func(a history.Attempt) bool {
			return q.wants(attemptStatus(a)) && (class == nil || statusCode(a)/100 == *class/100)
		},
	}
	filter.EndpointID, filter.EventID, filter.WithPayloads = endpointID, eventID, q.withMsg && q.content()
	run, err := history.SpanAttempts(c.ctx, s.DB, c.scope, filter, p.Span)
	if err != nil {
		return reply{}, err
	}
	loaded, err := loadPayloads(s, c, filter.WithPayloads, run.Items, func(a history.AttemptOf) string { return a.Event.ID })
	if err != nil {
		return reply{}, err
	}
	return list(p, run, func(a history.AttemptOf) attemptOut {
		out := q.fromAttempt(a)
		if q.withMsg {
			out.Msg = new(loaded.message(a.Event))
		}
		return out
	})
}

func (s *server) getAttempt(c *call, event history.Heading) (reply, error) {
	found, err := history.GetAttempt(c.ctx, s.DB, c.scope, event, c.param("attempt"))
	if err != nil {
		return reply{}, err
	}
	return answer(http.StatusOK, c.query.fromAttempt(found))
}

func (s *server) expungeAttempt(c *call, event history.Heading) (reply, error) {
	return noContent, withdraw.Reply(c.ctx, s.DB, c.operator, c.scope.Account(), event.ID, c.param("attempt"))
}
