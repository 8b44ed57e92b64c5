// Package metrics counts what a process does, for Prometheus.
package metrics

import (
	"context"
	"net/http"
	"net/http/pprof"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// Metrics is one process's counters. A nil *Metrics counts nothing.
type Metrics struct {
	registry *prometheus.Registry
	attempts *prometheus.CounterVec
	lateness prometheus.Histogram
	duration prometheus.Histogram
	requests *prometheus.CounterVec
}

// Backlog is the whole queue as Postgres has it, the same from every process.
type Backlog struct {
	Queued, Due, InFlight int64
	// Overdue is how late the oldest due send is, leaving out those that wait
	// for a paused endpoint, its max_in_flight or its rate limit.
	Overdue time.Duration
	// FullWorkers counts the workers that are full of each sort of request.
	FullWorkers map[string]int64
}

// New returns Metrics that call read at each scrape.
func New(read func(context.Context) (Backlog, error)) *Metrics {
	seconds := []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300}
	m := &Metrics{
		registry: prometheus.NewRegistry(),
		attempts: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "waybill_attempts_total", Help: "Attempts recorded. The outcome is a status class such as 2xx, or a failure kind.",
		}, []string{"trigger", "outcome"}),
		lateness: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "waybill_attempt_lateness_seconds", Help: "From an attempt's due time to its request, waits for a pause or a cap included.", Buckets: seconds,
		}),
		duration: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "waybill_attempt_duration_seconds", Help: "From a request to its status or failure. Interrupted attempts have none.", Buckets: seconds,
		}),
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "waybill_http_requests_total", Help: "Requests to the portal and the API.",
		}, []string{"route", "status"}),
	}
	m.registry.MustRegister(m.attempts, m.lateness, m.duration, m.requests, backlog(read),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	// A series that begins at zero lets an alert see its first increase.
	for _, kind := range append([]attempt.FailureKind{"2xx", "4xx", "5xx", attempt.Refused}, attempt.FailureKinds...) {
		m.attempts.WithLabelValues(string(attempt.Automatic), string(kind))
	}
	return m
}

// Handler serves /metrics, and a CPU profile for `go tool pprof`.
func (m *Metrics) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	return mux
}

// Attempt counts an attempt that has been recorded.
func (m *Metrics) Attempt(trigger attempt.Trigger, o attempt.Outcome, late time.Duration) {
	if m == nil {
		return
	}
	outcome := o.Cause()
	if o.Status != nil && outcome != attempt.Refused {
		outcome = outcome[:1] + "xx"
	}
	m.attempts.WithLabelValues(string(trigger), outcome).Inc()
	m.lateness.Observe(late.Seconds())
	if o.Duration != nil {
		m.duration.Observe(o.Duration.Seconds())
	}
}

// Request counts an HTTP response, under its route's pattern.
func (m *Metrics) Request(route string, status int) {
	if m != nil {
		m.requests.WithLabelValues(route, strconv.Itoa(status)).Inc()
	}
}

type backlog func(context.Context) (Backlog, error)

var (
	databaseUp = prometheus.NewDesc("waybill_database_up", "Whether Postgres answered this scrape. Without it the backlog is absent, and not zero.", nil, nil)
	owedSends  = prometheus.NewDesc("waybill_owed_sends", "Sends owed across all processes: in_flight, due or waiting for their time.", []string{"state"}, nil)
	overdue    = prometheus.NewDesc("waybill_oldest_overdue_seconds", "The longest wait of a due send that no pause, cap or limit explains.", nil, nil)
	full       = prometheus.NewDesc("waybill_full_workers", "Workers that have no room for more of a sort of request.", []string{"of"}, nil)
)

func (backlog) Describe(out chan<- *prometheus.Desc) {
	out <- databaseUp
	out <- owedSends
	out <- overdue
	out <- full
}

func (read backlog) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	b, err := read(ctx)
	if err != nil {
		out <- gauge(databaseUp, 0)
		return
	}
	out <- gauge(databaseUp, 1)
	out <- gauge(owedSends, float64(b.InFlight), "in_flight")
	out <- gauge(owedSends, float64(b.Due), "due")
	out <- gauge(owedSends, float64(b.Queued-b.Due-b.InFlight), "waiting")
	out <- gauge(overdue, b.Overdue.Seconds())
	for of, workers := range b.FullWorkers {
		out <- gauge(full, float64(workers), of)
	}
}
