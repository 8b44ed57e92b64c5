//go:build linux

package speed_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/testenv/release"
)

// inTurns measures the latest release and this build alternately. measure gets 0 for the one, and 1 for the other.
func inTurns(b *testing.B, measure func(build int, program string)) {
	programs, order := []string{release.All[len(release.All)-1].Binary(b), *binary}, []int{0, 1}
	for range *runs {
		for _, build := range order {
			measure(build, programs[build])
		}
		slices.Reverse(order) // so that neither always follows the other
	}
}

// compare prints this build's figure, and its share of the release's, which is taken run by run.
func compare(name, format string, released, now []float64) {
	show(name, format, now)
	show("    in the release", format, released)
	show("    of the release", "%.2f", ratios(now, released))
}

// BenchmarkAgainstRelease runs this build and the latest release in turns, under each load.
func BenchmarkAgainstRelease(b *testing.B) {
	prepareLog(b)
	for _, l := range pickedLoads() {
		b.Run(l.name, func(b *testing.B) {
			var f [2]measurements
			inTurns(b, func(build int, program string) { f[build].measure(l.start(b, program)) })
			compare(l.name+", a second", "%.0f", f[0].rate, f[1].rate)
			compare("  Waybill's CPU per delivery, µs", "%.0f", f[0].waybillCPU, f[1].waybillCPU)
			compare("  Postgres's CPU per delivery, µs", "%.0f", f[0].postgresCPU, f[1].postgresCPU)
			compare("  bytes stored per delivery", "%.0f", f[0].stored, f[1].stored)
			compare("  bytes of write-ahead log per delivery", "%.0f", f[0].logged, f[1].logged)
			show("  peak memory, MiB", "%.0f", f[1].peak)
		})
	}
}

// BenchmarkWaitsAgainstRelease times a lone event, and one step of a search that finds nothing.
func BenchmarkWaitsAgainstRelease(b *testing.B) {
	to := newSink(b, 0, false)
	var p50, p99, search [2][]float64
	inTurns(b, func(build int, program string) {
		s := startServer(b, program, 0)
		defer s.stop()
		target, client, start := s.addEndpoints(to.URL, 1, 1)[0], s.dial(), time.Now()
		// Fifty a second, out of step with any timer of the server's.
		waits := to.waits(func(n int) {
			time.Sleep(time.Until(start.Add(time.Duration(n)*20*time.Millisecond + rand.N(10*time.Millisecond))))
		}, func() error { return client.publish(target) })
		p50[build], p99[build] = append(p50[build], waits[len(waits)/2]), append(p99[build], waits[len(waits)*99/100])

		events := slices.Repeat([]string{fmt.Sprintf(`{"account": "a0", "type": "unheard", "payload": %s}`, invoice)}, 1000)
		for range 40 {
			s.api.Do("POST", "/api/v1/events/batch", `{"events": [`+strings.Join(events, ", ")+`]}`).Want(200)
		}
		s.exec("VACUUM ANALYZE")
		var steps []float64
		for range 5 {
			began := time.Now()
			s.api.Get("/api/v1/accounts/a0/events?q=nowhere").Want(200)
			steps = append(steps, float64(time.Since(began).Milliseconds()))
		}
		search[build] = append(search[build], slices.Sorted(slices.Values(steps))[len(steps)/2])
	})
	compare("Publish to receipt at 50 a second, p50 ms", "%.1f", p50[0], p50[1])
	compare("  p99 ms", "%.1f", p99[0], p99[1])
	compare("A step of a search, 64 MiB of invoices, ms", "%.0f", search[0], search[1])
}
