// Package tracing exports OpenTelemetry spans for publishes and attempts. A span holds
// ids, an event type, a host and an outcome. Error text stays out: it may quote a URL or a payload.
package tracing

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"
)

// flushTime is the longest that a collector can hold up a process's exit.
const flushTime = 2 * time.Second

const (
	accountID = attribute.Key("waybill.account.id")
	eventID   = attribute.Key("waybill.event.id")
	eventType = attribute.Key("waybill.event.type")
	errorType = attribute.Key("error.type")
)

// Tracer makes spans, and exports them in the background. A nil Tracer does nothing.
type Tracer struct {
	provider *sdk.TracerProvider
	spans    trace.Tracer
}

// Start configures a Tracer from the OTEL_ variables. It does not connect to the collector.
func Start(ctx context.Context, log *slog.Logger) (*Tracer, error) {
	warnings := &rate.Sometimes{Interval: time.Minute}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		warnings.Do(func() { log.Warn("traces are being lost; check the collector and the OTEL_ settings", "error", err) })
	}))
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, fmt.Errorf("traces are off, because their exporter did not start: %w", err)
	}
	// The provider merges OTEL_SERVICE_NAME under the resource that it is given, so the default goes first here.
	service, _ := resource.Merge(resource.NewSchemaless(attribute.String("service.name", "waybill")), resource.Environment()) // fails only for two schemas
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(service))
	return &Tracer{provider: provider, spans: provider.Tracer("waybill")}, nil
}

// Close sends the spans that are still in hand.
func (t *Tracer) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), flushTime)
	defer cancel()
	if err := t.provider.Shutdown(ctx); err != nil {
		return fmt.Errorf("sending the last traces: %w", err)
	}
	return nil
}

// under returns a context in the given trace, or in none if traceparent cannot be read.
func under(traceparent string) context.Context {
	return propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{"traceparent": traceparent})
}
