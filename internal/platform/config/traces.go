package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// Traces holds those of OpenTelemetry's settings that decide whether traces are on. Its library reads the rest.
type Traces struct {
	Disabled       string `env:"OTEL_SDK_DISABLED"`
	Exporter       string `env:"OTEL_TRACES_EXPORTER"`
	Endpoint       string `env:"OTEL_EXPORTER_OTLP_ENDPOINT"`
	TracesEndpoint string `env:"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"`
	Protocol       string `env:"OTEL_EXPORTER_OTLP_PROTOCOL"`
	TracesProtocol string `env:"OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"`
}

// On reports whether to export traces. An error says why they are off although they were asked
// for. It must not stop a process, because a platform may set these for every program alike.
func (t Traces) On() (bool, error) {
	exporter, endpoint := strings.ToLower(t.Exporter), cmp.Or(t.TracesEndpoint, t.Endpoint)
	protocol := strings.ToLower(cmp.Or(t.TracesProtocol, t.Protocol, "http/protobuf"))
	switch {
	case strings.EqualFold(t.Disabled, "true") || exporter == "none" || exporter == "" && endpoint == "":
		return false, nil
	case exporter != "" && exporter != "otlp":
		return false, fmt.Errorf("traces are off, because OTEL_TRACES_EXPORTER is %q; it must be otlp or none", t.Exporter)
	case protocol != "http/protobuf" && protocol != "http/json":
		return false, fmt.Errorf("traces are off, because the OTLP protocol is %q; set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL to http/protobuf, and use the collector's HTTP port", protocol)
	case endpoint != "" && !IsWebURL(endpoint):
		return false, errors.New("traces are off, because the OTLP endpoint is not a URL; write OTEL_EXPORTER_OTLP_ENDPOINT as http://HOST:4318")
	}
	return true, nil
}
