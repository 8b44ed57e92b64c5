package tracing

import (
	"net/url"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// Attempt is a request that has ended.
type Attempt struct {
	// Traceparent is the one that was stored with the event.
	Traceparent string

	AccountID, EventID, EventType, EndpointID, DeliveryID string
	// URL gives the span its host, and nothing more.
	URL     string
	Trigger attempt.Trigger
	// Number is nil unless the attempt is automatic.
	Number          *int32
	SentAt, EndedAt time.Time
	Outcome         attempt.Outcome
}

// Attempt adds a span to the trace of the event's publish. It is made
// afterwards, so the request never has a trace context that could reach the receiver.
func (t *Tracer) Attempt(a Attempt) {
	if t == nil {
		return
	}
	_, span := t.spans.Start(under(a.Traceparent), "attempt", trace.WithSpanKind(trace.SpanKindClient), trace.WithTimestamp(a.SentAt), trace.WithAttributes(
		accountID.String(a.AccountID), eventID.String(a.EventID), eventType.String(a.EventType),
		attribute.String("waybill.endpoint.id", a.EndpointID), attribute.String("waybill.delivery.id", a.DeliveryID),
		attribute.String("waybill.attempt.trigger", string(a.Trigger)), attribute.String("http.request.method", "POST"),
	))
	if a.Number != nil {
		span.SetAttributes(attribute.Int("waybill.attempt.number", int(*a.Number)))
	}
	if target, err := url.Parse(a.URL); err == nil && target.Hostname() != "" {
		span.SetAttributes(attribute.String("server.address", target.Hostname()))
	}
	if a.Outcome.Status != nil {
		span.SetAttributes(attribute.Int("http.response.status_code", int(*a.Outcome.Status)))
	}
	if !a.Outcome.Succeeded() {
		span.SetAttributes(errorType.String(a.Outcome.Cause()))
		span.SetStatus(codes.Error, a.Outcome.Cause())
	}
	span.End(trace.WithTimestamp(a.EndedAt))
}
