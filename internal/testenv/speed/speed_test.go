//go:build linux

package speed_test

import (
	"crypto/rand"
	"encoding/base64"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/testenv"
)

var (
	runs    = flag.Int("runs", 3, "how often each figure is measured")
	length  = flag.Duration("length", 10*time.Second, "how long each run publishes")
	binary  = flag.String("binary", "../../../bin/waybill", "the program to measure")
	profile = flag.String("profile", "", "a path for the CPU profiles of BenchmarkThroughput, to which each load's number is added")
)

// There are fewer publishers when each sends many events at once.
const publishers, bulkPublishers = 32, 4

// payload is 1 KiB of JSON that, like real events, hardly compresses.
var payload = func() []byte {
	noise := make([]byte, 759)
	_, _ = rand.Read(noise) // it never fails
	return fmt.Appendf(nil, `{"data": "%s"}`, base64.StdEncoding.EncodeToString(noise))
}()

func TestMain(m *testing.M) {
	if url := os.Getenv(relayTo); url != "" {
		runRelay(url)
	}
	testenv.Main(m)
}

// show prints the median of the runs, and their spread.
func show(name, format string, values []float64) float64 {
	values = slices.Sorted(slices.Values(values))
	median := values[len(values)/2]
	fmt.Printf("%-58s "+format+"  ("+format+" to "+format+")\n", name, median, values[0], values[len(values)-1])
	return median
}

func repeat(measure func() float64) (values []float64) {
	for range *runs {
		values = append(values, measure())
	}
	return values
}

func BenchmarkBacklog(b *testing.B) {
	to, s := newSink(b, 0, false), newServer(b)
	s.addEndpoints(to.URL, 1, 1)
	s.store(1_000_000, true, "'"+string(payload)+"'")
	var peak []float64
	rate := repeat(func() float64 {
		start := to.count.Load()
		time.Sleep(*length)
		peak = append(peak, s.memory("VmHWM"))
		return float64(to.count.Load()-start) / length.Seconds()
	})
	if show("Working off a backlog of a million, a second", "%.0f", rate) == 0 {
		b.Fatal("nothing was delivered")
	}
	show("  peak memory, MiB", "%.0f", peak)
}

func BenchmarkIdle(b *testing.B) {
	to, s := newSink(b, 0, false), newServer(b)
	s.addEndpoints(to.URL, 1, 1)
	var memory []float64
	show("Idle CPU, per cent of a core", "%.1f", repeat(func() float64 {
		before := s.cpu(s.cmd.Process.Pid)
		time.Sleep(*length)
		memory = append(memory, s.memory("VmRSS"))
		return 100 * (s.cpu(s.cmd.Process.Pid) - before).Seconds() / length.Seconds()
	}))
	show("Idle memory, MiB", "%.0f", memory)
}
