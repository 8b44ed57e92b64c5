package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Outbox is what the operator's table holds, the same from every process.
type Outbox struct {
	Waiting, Refused, AwaitingAccount, AwaitingStandby int64
	Oldest                                             time.Duration
	// RowSecurity is the one field that counts beside an error.
	RowSecurity bool
}

// WatchOutbox has each scrape call read.
func (m *Metrics) WatchOutbox(read func(context.Context) (Outbox, error)) {
	m.registry.MustRegister(outbox(read))
}

type outbox func(context.Context) (Outbox, error)

var (
	outboxUp     = prometheus.NewDesc("waybill_outbox_up", "Whether the outbox can be drained. Without it its other series are absent, and not zero.", nil, nil)
	outboxRows   = prometheus.NewDesc("waybill_outbox_rows", "Rows in the outbox: waiting for a worker, refused, awaiting_account, or published and awaiting_standby. Each count stops at 10,000.", []string{"state"}, nil)
	outboxHidden = prometheus.NewDesc("waybill_outbox_row_security", "1 if row security can hide the outbox's rows from Waybill's role.", nil, nil)
	outboxOldest = prometheus.NewDesc("waybill_outbox_oldest_seconds", "How long the oldest waiting row has waited for a worker.", nil, nil)
)

func (outbox) Describe(out chan<- *prometheus.Desc) {
	out <- outboxUp
	out <- outboxRows
	out <- outboxOldest
	out <- outboxHidden
}

func (read outbox) Collect(out chan<- prometheus.Metric) {
	o, err := read(context.Background())
	if o.RowSecurity {
		out <- gauge(outboxHidden, 1)
	} else if err == nil {
		out <- gauge(outboxHidden, 0)
	}
	if err != nil {
		out <- gauge(outboxUp, 0)
		return
	}
	out <- gauge(outboxUp, 1)
	out <- gauge(outboxRows, float64(o.Waiting), "waiting")
	out <- gauge(outboxRows, float64(o.Refused), "refused")
	out <- gauge(outboxRows, float64(o.AwaitingAccount), "awaiting_account")
	out <- gauge(outboxRows, float64(o.AwaitingStandby), "awaiting_standby")
	out <- gauge(outboxOldest, o.Oldest.Seconds())
}

func gauge(desc *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}
