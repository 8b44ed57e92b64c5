//go:build linux

package speed_test

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// BenchmarkBesideNeighbour times a quiet account's events from the start of the
// publish to their receipt, beside each neighbour. Postgres is 1 ms away, and the
// process may map no more than 512 MiB of writable memory.
func BenchmarkBesideNeighbour(b *testing.B) {
	prepareLog(b)
	for _, n := range neighbours {
		b.Run(n.name, func(b *testing.B) {
			var p50, p99, peak []float64
			for range *runs {
				s := startServer(b, *binary, time.Millisecond)
				testenv.Must(b, unix.Prlimit(s.cmd.Process.Pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: 512 << 20, Max: 512 << 20}, nil))
				q, h := newQuiet(s), newHeavy(s)
				waits := q.measureBeside(n.prepare(h))
				p50, p99, peak = append(p50, waits[len(waits)/2]), append(p99, waits[len(waits)*99/100]), append(peak, s.memory("VmHWM"))
				fmt.Printf("%s: the quiet account got %s, and its neighbour %s\n", n.name, &q.answers, &h.answers)
				if q.answers.failed() {
					b.Error("the quiet account got an error")
				}
				s.stop()
			}
			show(n.name+": p50, ms", "%.0f", p50)
			show(n.name+": p99, ms", "%.0f", p99)
			show(n.name+": peak memory, MiB", "%.0f", peak)
		})
	}
}

// prepareLog leaves Postgres with files of write-ahead log to reuse, as one that
// has been running has. A new server holds up every commit while it makes each.
func prepareLog(b *testing.B) {
	s := &server{b: b, dataURL: testenv.EmptyDatabaseURL(b)}
	s.exec("ALTER SYSTEM SET min_wal_size = '1GB'", "SELECT pg_reload_conf()",
		"SELECT pg_logical_emit_message(true, '', repeat('x', 1 << 20)) FROM generate_series(1, 768)", "CHECKPOINT")
}

const quietPath = "/api/v1/accounts/quiet"

// quiet is an account that publishes 50 events a second. Five times a second it
// also calls the API, gets a portal link from the operator, and probes /readyz.
type quiet struct {
	*server
	key, payload string
	receiver     *rig.Receiver
	answers      tally
	// publish returns the status of one event's publish.
	publish func(payload string) int
}

func newQuiet(s *server) *quiet {
	q := &quiet{server: s, receiver: rig.NewReceiver(s.b), payload: string(payload)}
	q.publish = func(payload string) int {
		return s.call("POST", quietPath+"/events", rig.APIKey, `{"type": "t0", "payload": `+payload+`}`)
	}
	s.api.Do("PUT", quietPath, `{"name": "Sample"}`).Want(201)
	s.api.Do("POST", quietPath+"/endpoints", fmt.Sprintf(`{"url": %q}`, q.receiver.URL)).Want(201)
	q.key = site.JSON[struct{ Key string }](s.api.Do("POST", quietPath+"/keys", `{"name": "script"}`).Want(201)).Key
	return q
}

// measureBeside returns each event's wait in milliseconds, sorted. It goes on
// until the neighbour's load has ended.
func (q *quiet) measureBeside(load func(context.Context)) (waits []float64) {
	loading, stopLoad := context.WithTimeout(q.b.Context(), *length)
	defer stopLoad()
	measuring, stop := context.WithCancel(q.b.Context())
	var accepted atomic.Int64
	var running sync.WaitGroup
	running.Go(func() {
		defer stop()
		load(loading)
		<-loading.Done()
	})
	running.Go(func() {
		every(measuring, 20*time.Millisecond, func() {
			status := q.publish(fmt.Sprintf("[%d, %s]", time.Now().UnixNano(), q.payload))
			if q.answers.add(status); status == http.StatusAccepted {
				accepted.Add(1)
			}
		})
	})
	every(measuring, 200*time.Millisecond, func() {
		q.answers.add(q.call("GET", quietPath+"/endpoints", q.key, ""))
		q.answers.add(q.call("POST", quietPath+"/portal-links", rig.APIKey, `{"email": "sample@example.com", "role": "viewer"}`))
		q.answers.add(q.call("GET", "/readyz", "", ""))
	})
	running.Wait()
	q.receiver.Wait(int(accepted.Load()))
	return q.waitsSince(time.Time{})
}

// waitsSince has the waits of the events that were published from a time on.
func (q *quiet) waitsSince(from time.Time) (waits []float64) {
	for _, got := range q.receiver.Requests() {
		var began int64
		_, err := fmt.Sscanf(string(got.Body[:21]), "[%d", &began)
		testenv.Must(q.b, err)
		if published := time.Unix(0, began); !published.Before(from) {
			waits = append(waits, got.At.Sub(published).Seconds()*1000)
		}
	}
	slices.Sort(waits)
	return waits
}

// every starts work at a steady pace until ctx ends, however long each takes. It
// returns how often, once all have finished.
func every(ctx context.Context, gap time.Duration, work func()) (n int64) {
	var started sync.WaitGroup
	for began := time.Now(); loop.Pause(ctx, time.Until(began.Add(time.Duration(n)*gap))) && ctx.Err() == nil; n++ {
		started.Go(work)
	}
	started.Wait()
	return n
}

var callers = &http.Client{Timeout: 2 * time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: 128}}

// call returns a request's status once its answer is read, or 0 if it got none.
// Any goroutine may use it.
func (s *server) call(method, path, key, body string) int {
	request, err := http.NewRequestWithContext(s.b.Context(), method, "http://"+s.address+path, strings.NewReader(body))
	if err != nil {
		return 0
	}
	request.Header.Set("Authorization", "Bearer "+key)
	reply, err := callers.Do(request)
	if err != nil {
		return 0
	}
	defer reply.Body.Close()
	if _, err := io.Copy(io.Discard, reply.Body); err != nil {
		return 0
	}
	return reply.StatusCode
}

// tally counts answers by status.
type tally struct {
	mu     sync.Mutex
	counts map[int]int
}

func (t *tally) add(status int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[int]int{}
	}
	t.counts[status]++
}

func (t *tally) failed() bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(t.counts)), func(status int) bool { return status/100 != 2 })
}

func (t *tally) String() string { return strings.TrimPrefix(fmt.Sprint(t.counts), "map") }
