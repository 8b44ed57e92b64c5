package svix

import (
	"time"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/webhook/svixapi"
)

type deliveryOut struct {
	statusOut
	NextAttempt *time.Time `json:"nextAttempt"`
}

func (q query) fromDelivery(d history.Delivery) deliveryOut {
	out := deliveryOut{statusOut: q.statusOf(d).out()}
	if d.NextAttemptAt() != nil {
		out.NextAttempt = new(d.Next.LeavesAt().UTC())
	}
	return out
}

type endpointMessageOut struct {
	messageOut
	deliveryOut
}

func (s *server) listEndpointMessages(c *call, e endpoint.Endpoint) (reply, error) {
	p, err := c.query.paging("descending")
	if err != nil {
		return reply{}, err
	}
	filter := c.query.filter()
	filter.EndpointID = e.ID
	run, err := history.SpanDeliveries(c.ctx, s.DB, c.scope, filter, func(d history.Delivery) bool {
		return d.State != history.Expired && c.query.wants(c.query.statusOf(d))
	}, p.Span)
	if err != nil {
		return reply{}, err
	}
	loaded, err := loadPayloads(s, c, filter.WithPayloads, run.Items, func(d history.DeliveryOf) string { return d.EventID })
	if err != nil {
		return reply{}, err
	}
	return list(p, run, func(d history.DeliveryOf) endpointMessageOut {
		return endpointMessageOut{loaded.message(d.Event), c.query.fromDelivery(d.Delivery)}
	})
}

type destinationOut struct {
	svixapi.Endpoint
	deliveryOut
}

func (s *server) listDestinations(c *call, event history.Heading) (reply, error) {
	p, err := c.query.paging("descending")
	if err != nil {
		return reply{}, err
	}
	run, err := history.SpanDeliveries(c.ctx, s.DB, c.scope, history.SpanFilter{EventID: event.ID, EndpointBytes: listBytes}, func(d history.Delivery) bool {
		return d.State != history.Expired && !d.Destination.Callback && d.Destination.Status != endpoint.Deleted
	}, p.Span)
	if err != nil {
		return reply{}, err
	}
	ids := each.Map(run.Items, func(d history.DeliveryOf) string { return d.Destination.ID })
	endpoints, err := s.Endpoints.ByID(c.ctx, c.scope, ids)
	if err != nil {
		return reply{}, err
	}
	return list(p, run, func(d history.DeliveryOf) destinationOut {
		return destinationOut{fromEndpoint(endpoints[d.Destination.ID]), c.query.fromDelivery(d.Delivery)}
	})
}
