package tracing_test

import (
	"testing"

	"github.com/waybill-project/waybill/internal/platform/tracing"
)

func TestWithTracesOffNothingIsAllocatedOrStored(t *testing.T) {
	var off *tracing.Tracer
	allocations := testing.AllocsPerRun(100, func() {
		span := off.StartPublish(tracing.API, "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01")
		if span.Traceparent != "" {
			t.Errorf("%q would be stored", span.Traceparent)
		}
		span.End("acme", "evt_1", "invoice.paid", nil)
		span.EndBatch(2, 1)
		off.Attempt(tracing.Attempt{URL: "https://example.com"})
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
