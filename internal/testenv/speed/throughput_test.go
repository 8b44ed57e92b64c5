//go:build linux

package speed_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/delivery/outbox"
	"github.com/waybill-project/waybill/internal/testenv"
)

var loadNames = flag.String("loads", "", "a regular expression that picks some of the loads")

// together is how many events a batch has, and how many rows a transaction puts in the outbox.
const together = 100

// load is one way to publish as fast as a new server takes it.
type load struct {
	name  string
	start func(b *testing.B, program string) (s *server, flood func() float64)
}

var loads = []load{
	{"One endpoint", singles{1, 1, publishers, 0, payload}.start},
	{"One endpoint, Postgres 1 ms away", singles{1, 1, publishers, time.Millisecond, payload}.start},
	{"Invoices, to 1,000 endpoints in 100 accounts", singles{100, 10, publishers, 0, invoice}.start},
	{"1,000 endpoints over TLS that take 100 ms", slowTLS},
	{"256 publishers, and 256 in flight", singles{1, 1, 256, 0, payload}.start},
	{"One endpoint, with one downgrade", downgraded},
	{"Batches of 100", batches},
	{"The outbox", throughOutbox},
}

func pickedLoads() []load {
	wanted := regexp.MustCompile(*loadNames)
	return slices.DeleteFunc(slices.Clone(loads), func(l load) bool { return !wanted.MatchString(l.name) })
}

// invoice is about 1.6 KB of nested JSON with many short values, which takes longer to check than one long string.
var invoice = func() []byte {
	var lines []string
	for i := range 10 {
		lines = append(lines, fmt.Sprintf(`{"id":"il_%016x","description":"Sample plan, seat %d","quantity":%d,"amount":%d,"tax":{"rate":0.19,"inclusive":false}}`,
			rand.Uint64(), i+1, 1+rand.N(9), rand.N(90000)))
	}
	return fmt.Appendf(nil, `{"id":"in_%016x","status":"paid","currency":"eur","total":%d,"paid_at":"2027-01-04T10:00:00Z","discount":null,`+
		`"customer":{"id":"cus_%016x","email":"billing@example.com","tags":["sample","annual"]},"lines":[%s]}`, rand.Uint64(), rand.N(900000), rand.Uint64(), strings.Join(lines, ","))
}()

// singles is a load of one event to a request. An endpoint may have as many requests in flight as there are publishers.
type singles struct {
	accounts, each, publishers int
	distance                   time.Duration
	payload                    []byte
}

func (l singles) start(b *testing.B, program string) (*server, func() float64) {
	to, s := newSink(b, 0, false), startServer(b, program, l.distance)
	requests := s.addEndpointsFor(l.payload, to.URL, l.accounts, l.each)
	s.exec(fmt.Sprint("UPDATE endpoints SET max_in_flight = ", l.publishers, " WHERE max_in_flight <> ", l.publishers))
	return s, func() float64 { return s.floodWith(l.publishers, to, requests) }
}

// downgraded is the first load, published in a version that renames a field for the endpoint.
func downgraded(b *testing.B, program string) (*server, func() float64) {
	to, s := newSink(b, 0, false), startServer(b, program, 0)
	s.addEndpoints(to.URL, 1, 1)
	s.api.Do("PUT", "/api/v1/event-types/t0", `{}`).Want(201)
	s.api.Do("PUT", "/api/v1/versions/2027-01-01", `{"changes": {"t0": {"downgrade": "payload.rename('data', 'body')"}}}`).Want(201)
	request := s.request("/accounts/a0/events", fmt.Sprintf(`{"type": "t0", "version": "2027-01-01", "payload": %s}`, payload))
	return s, func() float64 { return s.flood(to, [][]byte{request}) }
}

func slowTLS(b *testing.B, program string) (*server, func() float64) {
	to := newSink(b, 100*time.Millisecond, true)
	s := startServer(b, program, 0, "SSL_CERT_FILE="+to.certificateFile)
	requests := s.addEndpoints(to.URL, 100, 10)
	return s, func() float64 { return s.flood(to, requests) }
}

func batches(b *testing.B, program string) (*server, func() float64) {
	to, s := newSink(b, 0, false), startServer(b, program, 0)
	s.addEndpoints(to.URL, 1, 1)
	events := slices.Repeat([]string{fmt.Sprintf(`{"account": "a0", "type": "t0", "payload": %s}`, payload)}, together)
	request := s.request("/events/batch", `{"events": [`+strings.Join(events, ", ")+`]}`)
	return s, func() float64 {
		return to.rate(bulkPublishers, together, func() func(int64) error {
			c := s.dial()
			return func(int64) error { return c.publish(request) }
		})
	}
}

// newOutboxServer gives a server an outbox in another database of the same Postgres.
func newOutboxServer(b *testing.B, program string, to *sink) (s *server, outboxURL string) {
	outboxURL = testenv.EmptyDatabaseURL(b)
	testenv.Session(b, outboxURL, outbox.Schema)
	s = startServer(b, program, 0, "WAYBILL_OUTBOX_URL="+outboxURL)
	s.addEndpoints(to.URL, 1, 1)
	return s, outboxURL
}

const insertRows = "INSERT INTO waybill_outbox (account, type, payload) SELECT 'a0', 't0', $1 FROM generate_series(1, $2::int)"

func throughOutbox(b *testing.B, program string) (*server, func() float64) {
	to := newSink(b, 0, false)
	s, url := newOutboxServer(b, program, to)
	return s, func() float64 {
		return to.rate(bulkPublishers, together, func() func(int64) error {
			conn := testenv.Session(b, url)
			return func(int64) error {
				_, err := conn.Exec(b.Context(), insertRows, string(payload), together)
				return err
			}
		})
	}
}

// BenchmarkThroughput runs the relay and the loads in turns, so that a slow minute on the machine affects them equally.
func BenchmarkThroughput(b *testing.B) {
	prepareLog(b)
	to, picked := newSink(b, 0, false), pickedLoads()
	var relay []float64
	results := make([]measurements, len(picked))
	for run := range *runs {
		relay = append(relay, relayRate(b, to))
		for i, l := range picked {
			s, flood := l.start(b, *binary)
			if run == 0 && *profile != "" {
				go s.profile(fmt.Sprintf("%s.%d", *profile, i))
			}
			results[i].measure(s, flood)
		}
	}
	for i, l := range picked {
		results[i].show(l.name)
		show("  of the relay", "%.2f", ratios(results[i].rate, relay))
	}
	show("The relay, a second", "%.0f", relay)
}

// ratios divides run by run.
func ratios(values, bases []float64) (each []float64) {
	for i, value := range values {
		each = append(each, value/bases[i])
	}
	return each
}

func BenchmarkOutboxLatency(b *testing.B) {
	to := newSink(b, 0, false)
	_, url := newOutboxServer(b, *binary, to)
	conn := testenv.Session(b, url)
	// Each row comes alone, at any moment of the drainer's pause, which is the worst case.
	to.showWaits("From a commit in the outbox to receipt", func(int) { time.Sleep(rand.N(200 * time.Millisecond)) }, func() error {
		_, err := conn.Exec(b.Context(), insertRows, string(payload), 1)
		return err
	})
}
