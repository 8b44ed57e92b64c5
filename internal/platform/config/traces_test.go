package config_test

import (
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/platform/config"
)

func TestTracesAreOnOnlyWithAnExporterThatCanWork(t *testing.T) {
	const endpoint = "OTEL_EXPORTER_OTLP_ENDPOINT=http://collector:4318 "
	for _, c := range []struct {
		environ     string
		on, problem bool
	}{
		{"", false, false},
		{"OTEL_SERVICE_NAME=hooks OTEL_EXPORTER_OTLP_PROTOCOL=grpc", false, false},
		{endpoint, true, false},
		{"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=https://collector/v1/traces", true, false},
		{"OTEL_TRACES_EXPORTER=otlp", true, false},
		{endpoint + "OTEL_SDK_DISABLED=TRUE", false, false},
		{endpoint + "OTEL_TRACES_EXPORTER=none", false, false},
		{endpoint + "OTEL_TRACES_EXPORTER=zipkin", false, true},
		{endpoint + "OTEL_EXPORTER_OTLP_PROTOCOL=grpc", false, true},
		{endpoint + "OTEL_EXPORTER_OTLP_PROTOCOL=grpc OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf", true, false},
		{"OTEL_EXPORTER_OTLP_ENDPOINT=collector:4318", false, true},
	} {
		s, err := config.Load(strings.Fields(c.environ))
		if err != nil {
			t.Fatalf("%s stops a process: %v", c.environ, err)
		}
		if on, err := s.Traces.On(); on != c.on || (err != nil) != c.problem {
			t.Errorf("%s: got %v, %v", c.environ, on, err)
		}
	}
}
