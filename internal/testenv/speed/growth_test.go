//go:build linux

package speed_test

import (
	"cmp"
	"flag"
	"fmt"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/testenv"
)

var history = flag.Int("history", 2_000_000, "how many attempts BenchmarkLongHistory stores")

// BenchmarkLongHistory measures the rate beside a long history, and then retention and vacuum on it.
func BenchmarkLongHistory(b *testing.B) {
	to, full, empty := newSink(b, 0, false), newServer(b), newServer(b)
	fullTargets, emptyTargets := full.addEndpoints(to.URL, 1, 1), empty.addEndpoints(to.URL, 1, 1)
	full.store(*history, false, `'{}'`)
	for name, flood := range map[string]func(*server, *sink, [][]byte) float64{"One endpoint": (*server).flood, "With random idempotency keys": (*server).floodWithKeys} {
		var with, without []float64
		for range *runs {
			without, with = append(without, flood(empty, to, emptyTargets)), append(with, flood(full, to, fullTargets))
		}
		show(name+", from an empty database, a second", "%.0f", without)
		show(fmt.Sprintf("  with %d attempts stored", *history), "%.0f", with)
		show("  of the first", "%.2f", ratios(with, without))
	}
	empty.stop()
	full.stop()
	fmt.Printf("  the database has %.1f GB\n", full.number("SELECT pg_database_size(current_database()) / 1e9::float8"))

	// Each run prunes a fiftieth of the history.
	pruned := 0
	show("Events pruned with their attempts, a second", "%.0f", repeat(func() float64 {
		pruned += *history / 50
		return float64(*history/50) / full.pruneThrough(pruned).Seconds()
	}))
	began := time.Now()
	full.exec("VACUUM (INDEX_CLEANUP ON) events, deliveries, attempts")
	fmt.Printf("  a vacuum afterwards takes %.0f s\n", time.Since(began).Seconds())
}

// pruneThrough times a worker whose retention ends just after the stored event of this number.
func (s *server) pruneThrough(sequence int) time.Duration {
	event := fmt.Sprint("FROM events WHERE account_id = 'a0' AND sequence = ", sequence)
	age := fmt.Sprintf("%.0fs", s.number("SELECT floor(date_part('epoch', now() - created_at)) "+event))
	conn, began := s.connect(), time.Now()
	defer s.addWorker("WAYBILL_ATTEMPT_RETENTION="+age, "WAYBILL_EVENT_RETENTION="+age)()
	for left := true; left; time.Sleep(50 * time.Millisecond) {
		testenv.Must(s.b, conn.QueryRow(s.b.Context(), "SELECT EXISTS (SELECT "+event+")").Scan(&left))
		if time.Since(began) > 10*time.Minute {
			s.b.Fatal("the pruning has not ended")
		}
	}
	return time.Since(began)
}

func (s *server) addWorker(settings ...string) (stop func()) {
	worker := exec.CommandContext(s.b.Context(), s.cmd.Path, "worker")
	worker.Env = slices.Concat(settings, s.cmd.Env)
	testenv.Must(s.b, worker.Start())
	return func() { testenv.Must(s.b, cmp.Or(worker.Process.Signal(syscall.SIGTERM), worker.Wait())) }
}

// BenchmarkWorkers adds `waybill worker` processes to `waybill serve`.
func BenchmarkWorkers(b *testing.B) {
	to := newSink(b, 0, false)
	for _, load := range []struct {
		name           string
		accounts, each int
	}{{"One endpoint", 1, 1}, {"1,000 endpoints", 100, 10}} {
		var results [3]measurements
		for range *runs {
			for extra := range results {
				s := newServer(b)
				var stops []func()
				for range extra {
					stops = append(stops, s.addWorker())
				}
				requests := s.addEndpoints(to.URL, load.accounts, load.each)
				results[extra].measure(s, func() float64 {
					time.Sleep(time.Second) // for the workers to start
					rate := s.flood(to, requests)
					for _, stop := range stops {
						stop()
					}
					return rate
				})
			}
		}
		for extra, r := range results {
			show(fmt.Sprintf("%s, workers: %d, a second", load.name, extra+1), "%.0f", r.rate)
		}
	}
}
