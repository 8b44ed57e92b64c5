package e2e_test

import (
	"encoding/hex"
	"io"
	"net/http"
	"strconv"
	"sync"
	"testing"

	common "go.opentelemetry.io/proto/otlp/common/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/waybill-project/waybill/internal/testenv"
)

// collector takes traces over OTLP/HTTP. Read its fields once the processes have exited.
type collector struct {
	url string

	mu     sync.Mutex
	raw    []byte
	traces map[string][]span
}

type span struct {
	name, id, parent, service string
	failed                    bool
	attributes                map[string]string
}

func newCollector(t *testing.T) *collector {
	c := &collector{traces: map[string][]span{}}
	c.url = testenv.Serve(t, func(_ http.ResponseWriter, r *http.Request) {
		var sent otlp.TracesData
		body, err := io.ReadAll(r.Body)
		if err != nil || r.URL.Path != "/v1/traces" || proto.Unmarshal(body, &sent) != nil {
			t.Errorf("the collector cannot read a request to %s", r.URL)
		}
		c.add(body, &sent)
	})
	return c
}

func (c *collector) add(body []byte, sent *otlp.TracesData) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.raw = append(c.raw, body...)
	for _, resource := range sent.GetResourceSpans() {
		service := asText(resource.GetResource().GetAttributes())["service.name"]
		for _, scope := range resource.GetScopeSpans() {
			for _, s := range scope.GetSpans() {
				trace := hex.EncodeToString(s.GetTraceId())
				c.traces[trace] = append(c.traces[trace], span{
					name: s.GetName(), id: hex.EncodeToString(s.GetSpanId()), parent: hex.EncodeToString(s.GetParentSpanId()), service: service,
					failed: s.GetStatus().GetCode() == otlp.Status_STATUS_CODE_ERROR, attributes: asText(s.GetAttributes()),
				})
			}
		}
	}
}

func asText(attributes []*common.KeyValue) map[string]string {
	texts := map[string]string{}
	for _, a := range attributes {
		texts[a.GetKey()] = a.GetValue().GetStringValue()
		if number, ok := a.GetValue().GetValue().(*common.AnyValue_IntValue); ok {
			texts[a.GetKey()] = strconv.FormatInt(number.IntValue, 10)
		}
	}
	return texts
}
