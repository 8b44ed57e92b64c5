package e2e_test

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/waybill-project/waybill/internal/delivery/outbox"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

const callersSpan = "00f067aa0ba902b7"

func traceID(n int) string     { return fmt.Sprintf("%032x", n) }
func traceparent(n int) string { return "00-" + traceID(n) + "-" + callersSpan + "-01" }

// wantTrace wants a publish under the caller's span, and under that the attempts as "trigger number status error".
func (c *collector) wantTrace(t *testing.T, n int, publishName string, attempts ...string) {
	t.Helper()
	spans := c.traces[traceID(n)]
	at := slices.IndexFunc(spans, func(s span) bool { return s.name == publishName && s.parent == callersSpan })
	if at < 0 || len(spans) != len(attempts)+1 {
		t.Errorf("want %q and %q, got %+v", publishName, attempts, spans)
		return
	}
	var got []string
	for _, s := range spans {
		if s.name != "attempt" {
			continue
		}
		a := s.attributes
		if s.parent != spans[at].id || s.service != "sending" || a["server.address"] != "127.0.0.1" || s.failed != (a["error.type"] != "") {
			t.Errorf("under %+v is %+v", spans[at], s)
		}
		got = append(got, strings.Join([]string{a["waybill.attempt.trigger"], a["waybill.attempt.number"], a["http.response.status_code"], a["error.type"]}, " "))
	}
	if slices.Sort(got); !slices.Equal(got, attempts) {
		t.Errorf("%s has the attempts %q, want %q", publishName, got, attempts)
	}
}

func TestATraceRunsFromAPublishToItsRetryAndReplayInAnotherProcess(t *testing.T) {
	t.Parallel()
	const private = "hunter2"
	collector, company := newCollector(t), testenv.EmptyDatabaseURL(t)
	testenv.Session(t, company, outbox.Schema)
	// With so long a delay, only the flush at exit can send a span.
	c := newQuickCluster(t, testenv.DatabaseURL(t)).run(1, 0, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.url, "OTEL_BSP_SCHEDULE_DELAY=600000", "WAYBILL_OUTBOX_URL="+company)
	worker := start(t, slices.Concat(c.settings, []string{"OTEL_SERVICE_NAME=sending"}), "worker")
	var requests atomic.Int32
	hook := testenv.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Traceparent")+r.Header.Get("Tracestate")+r.Header.Get("Baggage") != "" {
			t.Errorf("the receiver got %v", r.Header)
		}
		if requests.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	c.policy("twice", `{"delays_seconds": [1], "max_attempts": 2}`)
	c.account("acme", "twice", strings.Replace(hook, "//", "//ann:"+private+"@", 1)+"/"+private+"?token="+private)
	c.account("gone", "twice", "http://"+receiver.Refusing(t)+"/"+private)

	api, event := c.api(), `{"type": "invoice.paid", "payload": "`+private+`"}`
	api.Do("POST", "/api/v1/accounts/gone/events", event, "traceparent", traceparent(2)).Want(202)
	api.Do("POST", acme+"/events", event, "traceparent", traceparent(1), "tracestate", "a="+private, "baggage", "a="+private).Want(202)
	c.drain()
	delivery := testenv.Value[string](t, c.db.Pool, "SELECT id FROM deliveries WHERE account_id = 'acme'")
	api.Do("POST", acme+"/deliveries/"+delivery+"/replay", "").Want(202)

	batched := `{"account": "acme", "type": "invoice.paid", "payload": 1}`
	api.Do("POST", "/api/v1/events/batch", `{"events": [`+batched+`,`+batched+`]}`, "traceparent", traceparent(3)).Want(200)
	api.Do("POST", "/svix/api/v1/app/acme/msg", `{"eventType": "invoice.paid", "payload": {}}`, "Content-Type", "application/json", "traceparent", traceparent(4)).Want(202)
	testenv.Session(t, company, `INSERT INTO waybill_outbox (account, type, payload, traceparent) VALUES ('acme', 'a', '1', '`+traceparent(5)+`'), ('acme', 'a', '1', repeat('x', 100000))`)
	api.Do("POST", "/api/v1/accounts/"+private+"/events", event, "traceparent", traceparent(6)).Want(404)
	api.Do("POST", acme+"/events", event, "traceparent", strings.TrimSuffix(traceparent(7), "01")+"00").Want(202)
	api.Do("POST", acme+"/events", event, "traceparent", "00-"+private).Want(202)
	testenv.Eventually(t, "every event", func() bool { return c.count("events") == 9 })
	c.drain()
	c.webs[0].stop()
	worker.stop()

	collector.mu.Lock()
	defer collector.mu.Unlock()
	const delivered = "automatic 1 200 "
	collector.wantTrace(t, 1, "publish", "automatic 1 503 503", "automatic 2 200 ", "replay  200 ")
	collector.wantTrace(t, 2, "publish", "automatic 1  connect", "automatic 2  connect")
	collector.wantTrace(t, 3, "publish batch", delivered, delivered)
	collector.wantTrace(t, 4, "publish svix", delivered)
	collector.wantTrace(t, 5, "publish outbox", delivered)
	collector.wantTrace(t, 6, "publish")
	if refused := collector.traces[traceID(6)][0]; !refused.failed || refused.service != "waybill" {
		t.Errorf("a refused publish has the span %+v", refused)
	}
	if unsampled := collector.traces[traceID(7)]; unsampled != nil || c.count("events WHERE traceparent IS NULL") != 1 {
		t.Errorf("a trace that its caller did not sample was kept: %+v", unsampled)
	}
	if len(collector.traces) != 8 {
		t.Errorf("want a trace of its own for each of the two bad traceparents, got %+v", collector.traces)
	}
	if bytes.Contains(collector.raw, []byte(private)) {
		t.Errorf("a payload, a secret or a URL reached the collector: %q", collector.raw)
	}
}

func TestACollectorThatNeverAnswersHoldsUpNoDelivery(t *testing.T) {
	t.Parallel()
	stuck, hook := receiver.NewRaw(t, receiver.Hang), rig.NewReceiver(t)
	c := newQuickCluster(t, testenv.DatabaseURL(t))
	c.webs = []*process{start(t, slices.Concat(c.settings, []string{"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + stuck.Addr,
		"OTEL_EXPORTER_OTLP_TIMEOUT=600000", "OTEL_BSP_EXPORT_TIMEOUT=600000", "OTEL_BSP_MAX_QUEUE_SIZE=2", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE=1"}), "serve")}
	c.account("acme", "fixed", hook.URL)
	for range 10 {
		c.api().Do("POST", acme+"/events", anEvent).Want(202)
	}
	hook.Wait(10)
	testenv.Eventually(t, "an export", func() bool { return stuck.Connections() > 0 })
	c.webs[0].stop()
}

func TestWithoutAUsableExporterNothingIsStoredAndTheDoctorSaysSo(t *testing.T) {
	t.Parallel()
	endpoint := "OTEL_EXPORTER_OTLP_ENDPOINT=http://" + receiver.Refusing(t)
	c := newQuickCluster(t, testenv.DatabaseURL(t)).run(1, 0, endpoint, "OTEL_EXPORTER_OTLP_PROTOCOL=grpc")
	c.account("acme", "fixed")
	c.api().Do("POST", acme+"/events", anEvent, "traceparent", traceparent(1)).Want(202)
	if c.count("events WHERE traceparent IS NULL") != 1 {
		t.Error("a traceparent was stored")
	}
	for setting, want := range map[string]string{
		"OTEL_SDK_DISABLED=false":      "PROBLEM  traces are off, because the OTLP protocol",
		"OTEL_EXPORTER_OTLP_PROTOCOL=": "ok       traces are on",
		"OTEL_EXPORTER_OTLP_ENDPOINT=": "ok       traces are off",
	} {
		doctor := start(t, slices.Concat(c.settings, []string{setting}), "doctor")
		if doctor.wait(); !strings.Contains(doctor.stdout.String(), want) {
			t.Errorf("with %s, want %q in:\n%s", setting, want, &doctor.stdout)
		}
	}
}
