package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

// BenchmarkTakeover kills a worker that has just sent 32 requests, under the
// default timeout of 10 s, and times until another has sent them all again:
//
//	go test ./cmd/waybill/e2e -run '^$' -bench Takeover -benchtime 3x
func BenchmarkTakeover(b *testing.B) {
	const inFlight = 32
	c, hook := newCluster(b).run(1, 1), rig.NewReceiver(b)
	c.account("acme", "exponential", hook.URL)
	var longest time.Duration
	for b.Loop() {
		hook.Script(rig.Hang)
		before := len(hook.Requests())
		for i := range inFlight {
			_, err := c.publish(b.Context(), 0, "acme", strconv.Itoa(before+i), "1")
			testenv.Must(c.t, err)
		}
		hook.Wait(before + inFlight)
		hook.Script(rig.Status(200))
		killed := time.Now()
		c.workers[0].kill()
		c.startMissing()
		longest = max(longest, hook.Wait(before + 2*inFlight)[before+2*inFlight-1].At.Sub(killed))
		c.drain()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(longest.Seconds(), "longest-s")
}

// load publishes at a steady pace, with a payload made at the moment of publishing.
func (c *cluster) load(account, name string, events, perSecond int, payload func() string) error {
	numbers := pace(c.t.Context(), perSecond, func(n int) bool { return n < events })
	var all errgroup.Group
	for range 32 {
		all.Go(func() error {
			for n := range numbers {
				if _, err := c.publish(c.t.Context(), n, account, fmt.Sprint(name, n), payload()); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return all.Wait()
}

// BenchmarkNeighbour times one account's events from the start of the publish to
// their receipt: alone, and then while another account has 100,000 sends queued for
// 100 endpoints that hang. Each phase lasts three of their timeouts:
//
//	go test ./cmd/waybill/e2e -run '^$' -bench Neighbour -benchtime 1x
func BenchmarkNeighbour(b *testing.B) {
	const events, perSecond = 1500, 50
	c, hook := newCluster(b).run(1, 1), rig.NewReceiver(b)
	c.account("calm", "exponential", hook.URL)
	c.account("hanging", "exponential", slices.Repeat([]string{rig.NewReceiver(b, rig.Hang).URL}, 100)...)
	measure := func(phase string) {
		before := len(hook.Requests())
		testenv.Must(c.t, c.load("calm", phase, events, perSecond, func() string { return fmt.Sprint(time.Now().UnixNano()) }))
		var took []time.Duration
		for _, got := range hook.Wait(before + events)[before:] {
			began, err := strconv.ParseInt(string(got.Body), 10, 64)
			testenv.Must(c.t, err)
			took = append(took, got.At.Sub(time.Unix(0, began)))
		}
		slices.Sort(took)
		for name, percentile := range map[string]int{"p50": 50, "p99": 99, "max": 100} {
			b.ReportMetric(took[(len(took)-1)*percentile/100].Seconds()*1000, phase+"-"+name+"-ms")
		}
	}
	measure("alone")
	testenv.Must(c.t, c.load("hanging", "owed", 1000, 200, func() string { return "1" }))
	measure("beside")
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(c.count("owed_sends WHERE account_id = 'hanging'")), "owed")
	b.ReportMetric(float64(c.count("owed_sends WHERE account_id = 'hanging' AND lease_token IS NOT NULL")), "hanging")
	c.workers[0].kill() // a clean stop would wait for the requests that hang
}

// BenchmarkSoak publishes 200 events of 1 KiB a second, of whose requests one in
// twenty fails, and logs sizes after each round of 15 s. Retention is seconds
// instead of days, so autovacuum looks every 5 s instead of every minute:
//
//	go test ./cmd/waybill/e2e -run '^$' -bench Soak -benchtime 40x -v
func BenchmarkSoak(b *testing.B) {
	var requests atomic.Int64
	hook := testenv.Serve(b, func(w http.ResponseWriter, r *http.Request) {
		if _, _ = io.Copy(io.Discard, r.Body); requests.Add(1)%20 == 0 {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	c := newCluster(b, "autovacuum_naptime=5s").run(1, 1, "WAYBILL_ATTEMPT_RETENTION=10s", "WAYBILL_EVENT_RETENTION=20s")
	c.policy("brisk", `{"delays_seconds": [1], "max_attempts": 5}`)
	c.account("acme", "brisk", hook)
	resident := func(p *process) float64 {
		said, err := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(p.cmd.Process.Pid)).Output()
		testenv.Must(c.t, err)
		kib, err := strconv.ParseFloat(strings.TrimSpace(string(said)), 64)
		testenv.Must(c.t, err)
		return kib / 1024
	}
	began := time.Now()
	for round := 0; b.Loop(); round++ {
		testenv.Must(c.t, c.load("acme", fmt.Sprint(round, "-"), 3000, 200, func() string { return `"` + strings.Repeat("x", 1022) + `"` }))
		size := testenv.Value[float64](b, c.db.Pool, "SELECT pg_database_size(current_database()) / 1048576.0")
		b.Logf("%4.0f s: %5d events kept, database %5.1f MiB, web %5.1f MiB, worker %5.1f MiB",
			time.Since(began).Seconds(), c.count("events"), size, resident(c.webs[0]), resident(c.workers[0]))
	}
	b.ReportMetric(0, "ns/op")
}
