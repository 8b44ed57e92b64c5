//go:build linux

package speed_test

import (
	"crypto/rand"
	"encoding/base64"
	"flag"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/release"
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

// BenchmarkAgainstRelease runs this build and the latest release in turns.
func BenchmarkAgainstRelease(b *testing.B) {
	to, released := newSink(b, 0, false), release.All[len(release.All)-1].Binary(b)
	for _, load := range []struct {
		name           string
		accounts, each int
		distance       time.Duration
	}{{"One endpoint", 1, 1, 0}, {"1,000 endpoints", 100, 10, 0}, {"One endpoint, Postgres 1 ms away", 1, 1, time.Millisecond}} {
		b.Run(load.name, func(b *testing.B) {
			var before, now measurements
			turns := []struct {
				program string
				results *measurements
			}{{released, &before}, {*binary, &now}}
			for range *runs {
				for _, turn := range turns {
					s := startServer(b, turn.program, load.distance)
					turn.results.measureSingles(s, to, s.addEndpoints(to.URL, load.accounts, load.each))
				}
				slices.Reverse(turns) // so that neither always follows the other
			}
			base := before.show(load.name + ", released")
			fmt.Printf("  %.2f of the release\n", now.show(load.name)/base)
		})
	}
}

func BenchmarkBacklog(b *testing.B) {
	to, s := newSink(b, 0, false), newServer(b)
	s.addEndpoints(to.URL, 1, 1)
	s.store(1_000_000, true)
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

func BenchmarkQuiet(b *testing.B) {
	to, s := newSink(b, 0, false), newServer(b)
	target := s.addEndpoints(to.URL, 1, 1)[0]
	var memory []float64
	show("Idle CPU, per cent of a core", "%.1f", repeat(func() float64 {
		before := s.cpu(s.cmd.Process.Pid)
		time.Sleep(*length)
		memory = append(memory, s.memory("VmRSS"))
		return 100 * (s.cpu(s.cmd.Process.Pid) - before).Seconds() / length.Seconds()
	}))
	show("Idle memory, MiB", "%.0f", memory)
	client, start := s.dial(), time.Now()
	// Fifty a second, out of step with any timer of the server's.
	pace := func(n int) {
		time.Sleep(time.Until(start.Add(time.Duration(n)*20*time.Millisecond + mathrand.N(10*time.Millisecond))))
	}
	to.showWaits("Publish to receipt at 50 a second", pace, func() error { return client.publish(target) })
}

func BenchmarkSlowTLS(b *testing.B) {
	to := newSink(b, 100*time.Millisecond, true)
	var slow measurements
	for range *runs {
		s := newServer(b, "SSL_CERT_FILE="+to.certificateFile)
		slow.measureSingles(s, to, s.addEndpoints(to.URL, 100, 10))
	}
	slow.show("1,000 endpoints over TLS that take 100 ms")
}
