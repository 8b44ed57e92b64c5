package web_test

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"runtime"
	"runtime/metrics"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/PuerkitoBio/goquery"

	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// benchPage is a page to time. Words in braces stand for values that differ by database.
type benchPage struct {
	path string
	// rows is the condition on the script that a list's rows meet.
	rows string
	// text is what any other page must say.
	text string
}

var benchPages = []benchPage{
	{path: "", text: "has failed every delivery"},
	{path: "/endpoints", text: "small 12"},
	{path: "/endpoints/new", text: "Add endpoint"},
	{path: "/endpoints/{big}", text: "502"},
	{path: "/endpoints/{failing}", text: "has failed every delivery"},
	{path: "/endpoints/{big}/edit", text: "Edit endpoint"},
	{path: "/endpoints/{big}/delete", text: "Delete this endpoint"},
	{path: "/endpoints/{big}/recover", text: "{undelivered} events to send"},
	{path: "/endpoints/{big}/recover?since={2d}", text: "{failed} events to send"},
	{path: "/endpoints/{big}/recover?since={2d}&include_delivered=on", text: "{published} events to send"},
	{path: "/recoveries/{recovery}", text: "Delivered{recovered}"},
	{path: "/callbacks", text: "127.0.0.1"},
	{path: "/callbacks/{callback}", text: "report.ready"},

	{path: "/deliveries", rows: "true"},
	{path: "/deliveries?cursor={deep}", rows: "at < '{20d}'"},
	{path: "/deliveries?since={21d}&until={20d}", rows: "at >= '{21d}' AND at < '{20d}'"},
	{path: "/deliveries?state=delivered", rows: "state = 'delivered'"},
	{path: "/deliveries?state=failed", rows: "state = 'failed'"},
	{path: "/deliveries?state=retrying", rows: "state = 'retrying'"},
	{path: "/deliveries?state=pending", rows: "state = 'pending'"},
	{path: "/deliveries?state=held", rows: "state = 'held'"},
	{path: "/deliveries?state=skipped", rows: "state = 'skipped'"},
	{path: "/deliveries?state=expired", rows: "state = 'expired'"},
	{path: "/deliveries?endpoint_id={big}", rows: "endpoint = 'big'"},
	{path: "/deliveries?endpoint_id={paused}", rows: "endpoint = 'paused'"},
	{path: "/deliveries?event_id={event}", rows: "script_id('evt_', n) = '{event}'"},
	{path: "/deliveries?event_type=invoice.paid", rows: "type = 'invoice.paid'"},
	{path: "/deliveries?event_type=account.closed", rows: "type = 'account.closed'"},
	{path: "/deliveries?cause=502", rows: "cause = '502'"},
	{path: "/deliveries?cause=418", rows: "cause = '418'"},
	{path: "/deliveries?cause=connect", rows: "cause = 'connect'"},
	{path: "/deliveries?cause=tls", rows: "cause = 'tls'"},
	{path: "/deliveries?state=failed&endpoint_id={big}", rows: "state = 'failed' AND endpoint = 'big'"},
	{path: "/deliveries?state=failed&endpoint_id={small}", rows: "state = 'failed' AND endpoint = 'small 2'"},
	{path: "/deliveries?state=failed&event_type=account.closed", rows: "state = 'failed' AND type = 'account.closed'"},
	{path: "/deliveries?state=failed&cause=502", rows: "state = 'failed' AND cause = '502'"},
	{path: "/deliveries?state=failed&cause=503", rows: "state = 'failed' AND cause = '503'"},
	{path: "/deliveries?state=delivered&endpoint_id={failing}", rows: "state = 'delivered' AND endpoint = 'failing'"},
	{path: "/deliveries?state=delivered&until={outage}", rows: "state = 'delivered' AND at < '{outage}'"},
	{path: "/deliveries?state=delivered&endpoint_id={big}&until={outage}", rows: "state = 'delivered' AND endpoint = 'big' AND at < '{outage}'"},
	{path: "/deliveries?state=delivered&cause=connect", rows: "state = 'delivered' AND cause = 'connect'"},
	{path: "/deliveries?state=expired&cause=503", rows: "state = 'expired' AND cause = '503'"},
	{path: "/deliveries?cause=503&event_type=account.closed", rows: "cause = '503' AND type = 'account.closed'"},
	{path: "/deliveries?cause=502&endpoint_id={small}", rows: "cause = '502' AND endpoint = 'small 2'"},
	{path: "/deliveries?endpoint_id={small}&event_type=invoice.paid", rows: "endpoint = 'small 2' AND type = 'invoice.paid'"},
	{path: "/deliveries?endpoint_id={big}&event_type=report.ready", rows: "endpoint = 'big' AND type = 'report.ready'"},
	{path: "/deliveries?endpoint_id={callback}&event_type=invoice.paid", rows: "endpoint = 'callback' AND type = 'invoice.paid'"},
	{path: "/deliveries/{delivery}", text: "502"},

	{path: "/events", rows: "true"},
	{path: "/events?type=invoice.paid", rows: "type = 'invoice.paid'"},
	{path: "/events?type=account.closed", rows: "type = 'account.closed'"},
	{path: "/events?type=invoice.paid&since={21d}&until={20d}", rows: "type = 'invoice.paid' AND at >= '{21d}' AND at < '{20d}'"},
	{path: "/events/{event}", text: "{event}"},
	{path: "/search?q={attempt}", text: "{event}"},
	{path: "/event-types", text: "order.shipped"},
	{path: "/schedule", text: "exponential"},
	{path: "/activity", text: "small 12"},
}

var largeHistory = flag.Int("history", 1_000_000, "how many attempts the larger database of BenchmarkPages has")

// BenchmarkPages times every page of the portal at 100,000 attempts and at many
// more. One iteration requests each page once at each size, back to back, so
// that noise falls on both:
//
//	go test ./web -run '^$' -bench Pages -benchtime 40x
func BenchmarkPages(b *testing.B) {
	sizes := [2]loaded{loadMonth(b, 100_000), loadMonth(b, *largeHistory)}
	sizes[1].DB.Pool.Reset() // a backend hands in its counters as it exits
	sizes[1].Exec("SELECT pg_sleep(1), pg_stat_reset()")
	paths, times := make([][2]string, len(benchPages)), make([][2][]time.Duration, len(benchPages))
	for size, l := range sizes {
		words := l.words(b)
		for i, page := range benchPages {
			paths[i][size] = words.Replace(page.path)
			l.check(b, benchPage{paths[i][size], words.Replace(page.rows), words.Replace(page.text)})
		}
	}
	for round := 0; b.Loop(); round++ {
		for i := range benchPages {
			for _, size := range []int{round % 2, 1 - round%2} {
				_, took := sizes[size].open(paths[i][size])
				times[i][size] = append(times[i][size], took)
			}
		}
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "page (ms)\tp50 100k\tp50 large\tp95 100k\tp95 large\tratio\t")
	misses := 0
	for i, page := range benchPages {
		small, large, verdict := percentile(times[i][0], 95), percentile(times[i][1], 95), ""
		if large >= 50 || large >= 2*small {
			verdict = "MISS"
			misses++
		}
		fmt.Fprintf(table, "/%s\t%.1f\t%.1f\t%.1f\t%.1f\t%.2f\t%s\n", strings.TrimPrefix(page.path, "/"),
			percentile(times[i][0], 50), percentile(times[i][1], 50), small, large, large/small, verdict)
	}
	sizes[0].Must(table.Flush())

	step, took := sizes[1].open("/events?q=nowhere")
	if !strings.Contains(step.Text("main"), "Search further back") {
		b.Errorf("a search did not stop after one step: %s", step)
	}
	sizes[1].DB.Pool.Reset()
	sizes[1].Exec("SELECT pg_sleep(1)")
	fmt.Println("Indexes of the history that no page read:", sizes[1].column(b,
		"SELECT indexrelname::text FROM pg_stat_user_indexes WHERE relname IN ('events', 'deliveries', 'attempts') AND idx_scan = 0 ORDER BY 1"))
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(misses), "misses")
	b.ReportMetric(took.Seconds()*1000, "search-step-ms")
}

// percentile is in milliseconds, by nearest rank.
func percentile(times []time.Duration, p int) float64 {
	slices.Sort(times)
	return times[(len(times)*p+99)/100-1].Seconds() * 1000
}

// open times a page of the account, from the request to the last byte.
func (l loaded) open(path string) (site.Response, time.Duration) {
	start := time.Now()
	page := l.owner.Get("/a/acme" + path)
	if strings.HasPrefix(path, "/search") {
		page = page.Follow()
	}
	return page.Want(http.StatusOK), time.Since(start)
}

func (l loaded) check(b *testing.B, want benchPage) {
	page, _ := l.open(want.path)
	if want.rows == "" {
		site.WantText(b, page, "main", want.text)
		return
	}
	prefix := "dlv_"
	if strings.HasPrefix(want.path, "/events") {
		prefix = "evt_"
	}
	ids := l.column(b, "SELECT script_id($1, n) FROM script WHERE "+want.rows+" ORDER BY n DESC LIMIT $2", prefix, keyset.DefaultLimit)
	got := page.Find("main li[data-key]").Map(func(_ int, row *goquery.Selection) string { return row.AttrOr("data-key", "") })
	if !slices.Equal(got, ids) {
		b.Errorf("%s lists %d rows, %.300s, want %d, %.300s", want.path, len(got), fmt.Sprint(got), len(ids), fmt.Sprint(ids))
	}
}

func (l loaded) words(b *testing.B) *strings.Replacer {
	newest := testenv.Value[time.Time](b, l.DB.Pool, "SELECT date_trunc('second', max(at)) FROM script")
	ago := func(hours int) string { return newest.Add(-time.Duration(hours) * time.Hour).Format(time.RFC3339) }
	named := func(name string) string {
		return l.column(b, "SELECT id FROM endpoints WHERE description = $1", name)[0]
	}
	failed := func(id string) string {
		return l.column(b, "SELECT "+id+" FROM script WHERE endpoint = 'big' AND state = 'failed' ORDER BY n LIMIT 1")[0]
	}
	count := func(where string) string {
		return l.column(b, "SELECT to_char(count(*), 'FM9,999,999') FROM script WHERE endpoint = 'big' AND "+where)[0]
	}
	return strings.NewReplacer(
		"{big}", named("big"), "{failing}", named("failing"), "{small}", named("small 2"), "{paused}", named("paused"), "{callback}", named(""),
		"{event}", failed("script_id('evt_', n)"), "{delivery}", failed("script_id('dlv_', n)"), "{attempt}", failed("script_id('att_', n * 100 + 1)"),
		"{recovery}", l.column(b, "SELECT id FROM recoveries")[0], "{recovered}", count("recovered"),
		"{failed}", count("state = 'failed'"), "{undelivered}", count("state IN ('failed', 'skipped')"), "{published}", count("at >= '"+ago(48)+"'"),
		"{outage}", ago(28), "{2d}", ago(48), "{20d}", ago(20*24), "{21d}", ago(21*24),
		"{deep}", keyset.At(newest.Add(-20*24*time.Hour), "").Cursor(),
	)
}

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
	receiver := testenv.Serve(b, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		received.Add(1)
	})
	l := newLoaded(b)
	big := l.Endpoint(l.scope, receiver, endpoint.Fields{Description: new("big")})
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
	l.Exec("UPDATE actions SET per_second = 1000000") // even the form's highest rate would be the bottleneck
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
	page, err := client.PostForm(l.URL+"/login", url.Values{"form_token": {"a-benchmark-logs-in-once"}, "email": {"owner@example.com"}, "password": {rig.Password}})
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
