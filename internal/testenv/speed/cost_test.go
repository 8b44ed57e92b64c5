//go:build linux

package speed_test

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// measurements holds the throughput and the resource use of each run of one load.
type measurements struct{ rate, peak, waybillCPU, postgresCPU, stored, logged []float64 }

// measure floods a new server, and then stops it.
func (f *measurements) measure(s *server, flood func() float64) {
	const logPosition = "SELECT (pg_current_wal_lsn() - '0/0')::float8"
	waybill, postgres, logged := s.cpu(s.cmd.Process.Pid), s.postgresCPU(), s.number(logPosition)
	f.rate = append(f.rate, flood())
	waybill, postgres = s.cpu(s.cmd.Process.Pid)-waybill, s.postgresCPU()-postgres
	f.peak = append(f.peak, s.memory("VmHWM"))
	s.stop()

	n := s.number("SELECT count(*)::float8 FROM deliveries")
	if attempts := s.number("SELECT count(*)::float8 FROM attempts WHERE status = 200"); attempts != n {
		s.b.Fatalf("%.0f deliveries have %.0f successful attempts", n, attempts)
	}
	f.waybillCPU = append(f.waybillCPU, float64(waybill.Microseconds())/n)
	f.postgresCPU = append(f.postgresCPU, float64(postgres.Microseconds())/n)
	f.logged = append(f.logged, (s.number(logPosition)-logged)/n)
	f.stored = append(f.stored, s.number("SELECT sum(pg_total_relation_size(t))::float8 FROM unnest('{events,deliveries,attempts}'::regclass[]) t")/n)
}

func (f *measurements) show(name string) {
	show(name+", a second", "%.0f", f.rate)
	show("  peak memory, MiB", "%.0f", f.peak)
	show("  Waybill's CPU per delivery, µs", "%.0f", f.waybillCPU)
	show("  Postgres's CPU per delivery, µs", "%.0f", f.postgresCPU)
	show("  bytes stored per delivery", "%.0f", f.stored)
	show("  bytes of write-ahead log per delivery", "%.0f", f.logged)
}

func (s *server) proc(pid int, file string) string {
	content := testenv.ReadFile(s.b, fmt.Sprintf("/proc/%d/%s", pid, file))
	return content
}

// memory reads VmRSS or VmHWM, in MiB.
func (s *server) memory(field string) float64 {
	var kib float64
	_, after, _ := strings.Cut(s.proc(s.cmd.Process.Pid, "status"), field+":")
	_, err := fmt.Sscan(after, &kib)
	testenv.Must(s.b, err)
	return kib / 1024
}

func (s *server) cpu(pid int) time.Duration {
	var user, system int64 // in hundredths of a second
	_, err := fmt.Sscan(strings.Join(strings.Fields(s.proc(pid, "stat"))[13:15], " "), &user, &system)
	testenv.Must(s.b, err)
	return time.Duration(user+system) * 10 * time.Millisecond
}

// postgresCPU sums every connection and Postgres's long-lived background processes.
// Autovacuum's workers come and go, and are left out.
func (s *server) postgresCPU() (sum time.Duration) {
	pids := testenv.Value[[]int](s.b, s.connect(), `SELECT array_agg(pid) FROM pg_stat_activity
		WHERE datname IS NULL AND backend_type <> 'autovacuum worker' OR backend_type = 'client backend'`)
	for _, pid := range pids {
		sum += s.cpu(pid)
	}
	return sum
}

func (s *server) profile(file string) {
	got := site.NewClient(s.b, "http://"+s.metrics).Get(fmt.Sprintf("/debug/pprof/profile?seconds=%.0f", length.Seconds()-1))
	if err := os.WriteFile(file, []byte(got.Body), 0o600); err != nil {
		s.b.Error(err)
	}
}
