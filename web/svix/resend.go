package svix

import (
	"cmp"
	"net/http"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/report/history"
)

func (s *server) resendMessage(c *call, event history.Heading) (reply, error) {
	to, err := s.Endpoints.Resolve(c.ctx, c.scope, c.param("endpoint"))
	if err != nil {
		return reply{}, err
	}
	found, err := history.ListDeliveries(c.ctx, s.DB, c.scope, history.DeliveryFilter{EventID: event.ID, EndpointID: to.ID}, keyset.Request{Limit: 1})
	if err != nil {
		return reply{}, err
	}
	if len(found.Items) == 0 {
		return reply{}, fault.NotFound("a delivery of this message to the endpoint", to.ID)
	}
	if err := resend.Replay(c.ctx, s.DB, s.Waker.Probe, c.scope, found.Items[0].ID); err != nil {
		return reply{}, err
	}
	return answer(http.StatusAccepted, struct{}{})
}

type task struct {
	ID        string    `json:"id"`
	Status    string    `json:"status"`
	Task      string    `json:"task"`
	UpdatedAt time.Time `json:"updatedAt"`
}

func (s *server) recoverEndpoint(c *call, e endpoint.Endpoint) (reply, error) {
	in, err := read[struct {
		Since string `json:"since"`
		Until string `json:"until"`
	}](c)
	if err != nil {
		return reply{}, err
	}
	started, err := resend.StartRecovery(c.ctx, s.DB, s.Waker.Probe, c.scope, e.ID, resend.RecoveryRequest{Period: input.Period(in), DefaultPolicy: s.Publisher.DefaultPolicy()})
	if err != nil {
		return reply{}, err
	}
	out := task{started.ID, "running", "endpoint.recover", cmp.Or(started.EndedAt, &started.CreatedAt).UTC()}
	if started.EndedAt != nil {
		out.Status = "finished"
	}
	return answer(http.StatusAccepted, out)
}

func (s *server) sendExample(c *call, e endpoint.Endpoint) (reply, error) {
	in, err := read[struct {
		EventType    string `json:"eventType"`
		ExampleIndex int    `json:"exampleIndex"`
	}](c)
	if err != nil {
		return reply{}, err
	}
	name, err := eventtype.Name("eventType", in.EventType)
	if err := cmp.Or(err, unserved(in.ExampleIndex != 0, "exampleIndex", "an event type has one example")); err != nil {
		return reply{}, err
	}
	receipt, err := s.Publisher.Test(c.ctx, c.scope, e.ID, name)
	if err != nil {
		return reply{}, err
	}
	return s.answerMessage(c, http.StatusAccepted, history.Heading{ID: receipt.ID, Type: receipt.Type, CreatedAt: receipt.CreatedAt})
}
