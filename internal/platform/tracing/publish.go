package tracing

import (
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/waybill-project/waybill/internal/base/fault"
)

// Source is the way in that a publish took. It names the span.
type Source string

// The ways in that are traced.
const (
	API    Source = "publish"
	Batch  Source = "publish batch"
	Svix   Source = "publish svix"
	Outbox Source = "publish outbox"
)

// Publish is the span of a publish. It is zero if the publish is not traced.
type Publish struct {
	// Traceparent is to be stored with the event, so that its attempts become this span's children.
	Traceparent string
	span        trace.Span
}

// StartPublish continues the caller's trace. Without one that can be read, the sampler may begin a new one.
func (t *Tracer) StartPublish(source Source, traceparent string) Publish {
	if t == nil {
		return Publish{}
	}
	ctx, span := t.spans.Start(under(strings.TrimSpace(traceparent)), string(source), trace.WithSpanKind(trace.SpanKindProducer))
	if !span.IsRecording() {
		return Publish{}
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return Publish{Traceparent: carrier["traceparent"], span: span}
}

// End ends the span of one event. A publish that failed names nothing, because its values are unchecked.
func (p Publish) End(account, id, typeName string, err error) {
	if p.span == nil {
		return
	}
	defer p.span.End()
	if err == nil {
		p.span.SetAttributes(accountID.String(account), eventID.String(id), eventType.String(typeName))
		return
	}
	cause := "failed"
	if fault.Refuses(err) {
		cause = "refused"
	}
	p.span.SetAttributes(errorType.String(cause))
	p.span.SetStatus(codes.Error, cause)
}

// EndBatch ends the span of a batch.
func (p Publish) EndBatch(events, stored int) {
	if p.span == nil {
		return
	}
	p.span.SetAttributes(attribute.Int("waybill.batch.events", events), attribute.Int("waybill.batch.stored", stored))
	if stored < events {
		p.span.SetStatus(codes.Error, "some events were not stored")
	}
	p.span.End()
}
