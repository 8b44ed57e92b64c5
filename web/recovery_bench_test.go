package web_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"runtime"
	"runtime/metrics"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

// BenchmarkRecoveryMemory recovers an endpoint's failed deliveries as fast as the
// worker can, and then exports them. The heap is that of the whole process: web
// server, worker, receiver and client.
//
//	go test ./web -run '^$' -bench RecoveryMemory -benchtime 1x
func BenchmarkRecoveryMemory(b *testing.B) {
	for _, deliveries := range []int{10_000, 100_000} {
		b.Run(fmt.Sprintf("deliveries=%d", deliveries), func(b *testing.B) { benchmarkRecoveryMemory(b, deliveries) })
	}
}

func benchmarkRecoveryMemory(b *testing.B, deliveries int) {
	var received atomic.Int64
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		received.Add(1)
	}))
	b.Cleanup(receiver.Close)
	l := newLoaded(b)
	big := l.Endpoint(l.scope, receiver.URL, endpoint.Fields{Description: new("big")})
	l.play(b, `INSERT INTO script
		SELECT n, now() - interval '32 hours' + n * interval '8 hours' / $1::int, 'big', 'invoice.paid', 'failed', '502', 1, 1, false
		FROM generate_series(1, $1::int) n`, deliveries)
	l.StartWorker()
	form := "/endpoints/" + big.ID + "/recover"
	reportPage := func(path, unit string) {
		times := make([]time.Duration, 20)
		for i := range times {
			_, times[i] = l.open(path)
		}
		b.ReportMetric(percentile(times, 95), unit)
	}
	reportPage(form, "preview-p95-ms")

	peak, start := watchHeap(b), time.Now()
	l.owner.Post("/a/acme"+form, url.Values{
		"since": {start.Add(-48 * time.Hour).Format(time.RFC3339)}, "per_second": {strconv.Itoa(resend.MaxPerSecond)},
	}).Want(http.StatusSeeOther)
	b.ReportMetric(time.Since(start).Seconds()*1000, "start-ms")
	l.Exec("UPDATE recoveries SET per_second = 1000000") // even the form's highest rate would be the bottleneck
	// Wait in steps, each with its own timeout, so that only a stall fails.
	for sent := 1000; sent <= deliveries; sent += 1000 {
		testenv.Eventually(b, "the recovery to go on", func() bool { return received.Load() >= int64(sent) })
	}
	l.WaitIdle()
	b.ReportMetric(float64(deliveries)/time.Since(start).Seconds(), "recovered/s")
	b.ReportMetric(peak(), "recovery-heap-MiB")
	if delivered, got := l.Count("successes"), int(received.Load()); delivered != deliveries || got != deliveries {
		b.Errorf("of %d deliveries, %d were received and %d recorded", deliveries, got, delivered)
	}
	reportPage("/recoveries/"+l.column(b, "SELECT id FROM recoveries")[0], "progress-p95-ms")

	client := l.streamingClient()
	peak, start = watchHeap(b), time.Now()
	export, err := client.Get(l.URL + "/a/acme/deliveries/export?endpoint_id=" + big.ID)
	l.Must(err)
	defer export.Body.Close()
	lines, scanner := 0, bufio.NewScanner(export.Body)
	for scanner.Scan() {
		lines++
	}
	if want := 1 + 2*deliveries; scanner.Err() != nil || lines != want {
		b.Errorf("the export has %d lines, want %d; error: %v", lines, want, scanner.Err())
	}
	b.ReportMetric(float64(deliveries)/time.Since(start).Seconds(), "exported/s")
	b.ReportMetric(peak(), "export-heap-MiB")
	b.ReportMetric(0, "ns/op")
}

// streamingClient logs in as the owner with a plain http.Client. A site.Client would buffer the whole export.
func (l loaded) streamingClient() *http.Client {
	jar, _ := cookiejar.New(nil) // fails only for options
	client := &http.Client{Jar: jar, Transport: &http.Transport{}}
	page, err := client.PostForm(l.URL+"/login", url.Values{"email": {"owner@example.com"}, "password": {rig.Password}})
	l.Must(err)
	l.Must(page.Body.Close())
	return client
}

// watchHeap samples the heap, garbage included, until peak is called for the most it held in MiB.
func watchHeap(b *testing.B) (peak func() float64) {
	runtime.GC() // hashing the password at login left garbage
	most := make(chan uint64)
	go func() {
		sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		for seen, tick := uint64(0), time.Tick(5*time.Millisecond); ; {
			metrics.Read(sample)
			seen = max(seen, sample[0].Value.Uint64())
			select {
			case most <- seen:
				return
			case <-b.Context().Done():
				return
			case <-tick:
			}
		}
	}()
	return func() float64 { return float64(<-most) / (1 << 20) }
}
