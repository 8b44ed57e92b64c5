//go:build linux

package speed_test

import (
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/waybill-project/waybill/internal/testenv"
)

// sink is a loopback receiver that counts, and keeps nothing.
type sink struct {
	URL, certificateFile string
	count, latest        atomic.Int64
	b                    *testing.B
}

func newSink(b *testing.B, delay time.Duration, secure bool) *sink {
	s := &sink{b: b}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // a body that was cut short is sent again
		time.Sleep(delay)
		s.latest.Store(time.Now().UnixNano())
		s.count.Add(1)
	}))
	b.Cleanup(server.Close)
	if !secure {
		server.Start()
	} else {
		server.StartTLS()
		s.certificateFile = filepath.Join(b.TempDir(), "root.pem")
		testenv.Must(b, os.WriteFile(s.certificateFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	}
	s.URL = server.URL
	return s
}

// await returns when the request that brought the count to n arrived.
func (s *sink) await(n int64) time.Time {
	for deadline := time.Now().Add(2 * time.Minute); s.count.Load() < n; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			s.b.Errorf("only %d of %d requests arrived", s.count.Load(), n)
			break
		}
	}
	return time.Unix(0, s.latest.Load())
}

// rate has publishers call their send, of some events each time, for the length of a run. It returns deliveries
// a second from the first publish to the last receipt. Publishers wait while 10,000 events are undelivered.
func (s *sink) rate(publishers int, events int64, publisher func() (send func(n int64) error)) float64 {
	var sent atomic.Int64
	var group errgroup.Group
	before, start := s.count.Load(), time.Now()
	for range publishers {
		send := publisher()
		group.Go(func() (err error) {
			for err == nil && time.Since(start) < *length {
				if before+sent.Load()-s.count.Load() > 10_000 {
					time.Sleep(10 * time.Millisecond)
				} else {
					err = send(sent.Add(events))
				}
			}
			return err
		})
	}
	testenv.Must(s.b, group.Wait())
	return float64(sent.Load()) / s.await(before+sent.Load()).Sub(start).Seconds()
}

// waits times events, one after another, from the start of their publish to receipt. They come back in ms, shortest first.
func (s *sink) waits(pace func(n int), publish func() error) (waits []float64) {
	for start := time.Now(); time.Since(start) < *length; {
		pace(len(waits))
		began, want := time.Now(), s.count.Load()+1
		testenv.Must(s.b, publish())
		waits = append(waits, float64(s.await(want).Sub(began).Microseconds())/1000)
	}
	slices.Sort(waits)
	return waits
}

func (s *sink) showWaits(name string, pace func(n int), publish func() error) {
	var p50, p99 []float64
	for range *runs {
		waits := s.waits(pace, publish)
		p50, p99 = append(p50, waits[len(waits)/2]), append(p99, waits[len(waits)*99/100])
	}
	show(name+", p50 ms", "%.1f", p50)
	show(name+", p99 ms", "%.1f", p99)
}
