package queue_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/waybill-project/waybill/internal/publish"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

// BenchmarkPipeline times events from the first publish to the last recorded
// attempt. Each endpoint has an account of its own, and the database starts
// empty, so a long run shows whether the rate holds as the tables grow:
//
//	go test ./internal/queue -run '^$' -bench Pipeline -benchtime 100000x
func BenchmarkPipeline(b *testing.B) {
	for _, endpoints := range []int{1, 1000} {
		b.Run(fmt.Sprintf("endpoints=%d", endpoints), func(b *testing.B) { benchmarkPipeline(b, endpoints) })
	}
}

func benchmarkPipeline(b *testing.B, endpoints int) {
	const publishers = 32
	var received atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		received.Add(1)
	}))
	b.Cleanup(server.Close)
	r := rig.New(b)
	accounts := make([]string, endpoints)
	for i := range accounts {
		accounts[i] = fmt.Sprint("account-", i)
		r.Endpoint(r.Account(accounts[i]), server.URL)
	}
	event := publish.Event{Type: "invoice.paid", Payload: []byte(`"` + strings.Repeat("x", 1022) + `"`)}
	r.StartWorker()

	b.ResetTimer()
	var taken atomic.Int64
	var all errgroup.Group
	for range publishers {
		all.Go(func() error {
			for n := int(taken.Add(1)); n <= b.N; n = int(taken.Add(1)) {
				if _, err := r.Publisher.Publish(r.Operator, accounts[n%endpoints], event); err != nil {
					return err
				}
			}
			return nil
		})
	}
	r.Must(all.Wait())
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "publishes/s")
	// One wait for each stretch of the backlog, so that only a stall fails.
	for left := b.N; left > 0; {
		left = max(0, left-10_000)
		testenv.Eventually(b, "the backlog to shrink", func() bool { return received.Load() >= int64(b.N-left) })
	}
	r.WaitIdle()
	b.StopTimer()

	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "deliveries/s")
	if delivered := r.Count("successes"); delivered != b.N {
		b.Errorf("%d of %d events were delivered", delivered, b.N)
	}
}
