package worker_test

import (
	"slices"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

// BenchmarkRetryLateness measures how long after the time that was shown a
// retry reaches its receiver. Each round has 300 retries to ten endpoints, which
// fall due between 3 and 21 seconds after their first attempts:
//
//	go test ./internal/delivery/worker -run '^$' -bench RetryLateness
func BenchmarkRetryLateness(b *testing.B) {
	const endpoints, events = 10, 30
	r := rig.New(b)
	scope := r.Account("acme")
	_, _, err := retrypolicy.Put(b.Context(), r.DB, r.Operator, "scattered", retrypolicy.Spec{DelaysSeconds: []float64{12}, Jitter: 0.75, MaxAttempts: 2})
	r.Must(err)
	receivers := map[string]*rig.Receiver{}
	for range endpoints {
		receiver := rig.NewReceiver(b, rig.Status(500))
		receivers[r.Endpoint(scope, receiver.URL, endpoint.Fields{RetryPolicy: new("scattered")}).ID] = receiver
	}
	r.StartWorker()

	var deliveries []string
	for b.Loop() {
		for range events {
			for _, d := range r.Publish(scope, "invoice.paid", "1").Deliveries {
				deliveries = append(deliveries, d.ID)
			}
		}
		// Waiting on the receivers leaves Postgres idle.
		for _, receiver := range receivers {
			receiver.Wait(2 * len(deliveries) / endpoints)
		}
		r.WaitIdle()
	}

	var late []time.Duration
	for _, id := range deliveries {
		d := r.Delivery(scope, id)
		requests := slices.DeleteFunc(receivers[d.Destination.ID].Requests(), func(got rig.Request) bool {
			return got.Header.Get("webhook-id") != d.EventID
		})
		late = append(late, requests[1].At.Sub(*d.Attempts[0].NextAttemptAt))
	}
	slices.Sort(late)
	if late[0] < 0 {
		b.Errorf("a retry arrived %s early", -late[0])
	}
	b.ReportMetric(0, "ns/op")
	for unit, percentile := range map[string]int{"min-ms": 0, "p50-ms": 50, "p99-ms": 99, "max-ms": 100} {
		b.ReportMetric(late[(len(late)-1)*percentile/100].Seconds()*1000, unit)
	}
}
