package api

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"github.com/waybill-project/waybill/internal/platform/tracing"
)

type traceparentKey struct{}

// keepTraceparent reads the header only if traces are on. Huma would read an input's field for every publish.
func (a *api) keepTraceparent(ctx huma.Context) huma.Context {
	if a.Tracer == nil {
		return ctx
	}
	return huma.WithValue(ctx, traceparentKey{}, ctx.Header("Traceparent"))
}

func (a *api) startSpan(ctx context.Context, source tracing.Source) tracing.Publish {
	traceparent, _ := ctx.Value(traceparentKey{}).(string) // absent if traces are off
	return a.Tracer.StartPublish(source, traceparent)
}
