package web_test

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/PuerkitoBio/goquery"

	"github.com/waybill-project/waybill/internal/base/keyset"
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
		if text := page.Text("main"); !strings.Contains(text, want.text) {
			b.Errorf("%s reads %.1000q, want %q in it", want.path, text, want.text)
		}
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
	var newest time.Time
	l.Must(l.DB.Pool.QueryRow(b.Context(), "SELECT date_trunc('second', max(at)) FROM script").Scan(&newest))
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
