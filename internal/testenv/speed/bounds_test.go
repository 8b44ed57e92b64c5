//go:build linux

package speed_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/waybill-project/waybill/internal/delivery/outbox"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

// A strain presses on one of the bounds that hold for the whole process. A quiet
// account is measured first alone and then beside it, on the same server.
type strain struct {
	name string
	// quiet changes how the quiet account publishes. It may be nil.
	quiet    func(*strained)
	prepare  func(*strained) (load func(context.Context))
	settings []string
}

var strains = []strain{
	{name: "FilteredBatches", prepare: (*strained).filteredBatches},
	{name: "OAuth2Endpoints", prepare: (*strained).oauth2Endpoints},
	{name: "DistinctHosts", prepare: (*strained).distinctHosts},
	{name: "SchemaChecks", prepare: (*strained).schemaChecks, settings: []string{"GOMAXPROCS=32"}},
	{name: "OutboxTransforms", quiet: (*strained).quietUsesOutbox, prepare: transformedRows(1)},
	{name: "FilterBesideTransforms", quiet: (*strained).quietHasFilter, prepare: transformedRows(3)},
	{name: "LockedOutboxRow", quiet: (*strained).quietUsesOutbox, prepare: (*strained).lockedRow},
}

// strained is a server with an outbox, a name server and an authority of its own.
type strained struct {
	*heavy
	quiet     *quiet
	outboxURL string
	dns       *receiver.DNS
	authority *receiver.Authority
	// to counts what the strain's endpoints get, and wanted is how many that should be.
	to     *sink
	wanted int64
}

func BenchmarkBesideStrain(b *testing.B) {
	prepareLog(b)
	for _, strain := range strains {
		b.Run(strain.name, func(b *testing.B) {
			var alone, p50, p99, peak, descriptors []float64
			for range *runs {
				s := newStrained(b, strain)
				control := s.quiet.measureBeside(func(context.Context) {})
				s.quiet.receiver = rig.NewReceiver(b)
				s.editQuietEndpoint(fmt.Sprintf(`{"url": %q}`, s.quiet.receiver.URL))
				waits, open := s.measure(strain.prepare(s))
				alone, p50, p99 = append(alone, control[len(control)*99/100]), append(p50, waits[len(waits)/2]), append(p99, waits[len(waits)*99/100])
				peak, descriptors = append(peak, s.memory("VmHWM")), append(descriptors, float64(open))
				s.stop()
				fmt.Printf("%s: the quiet account got %s, and its neighbour %s\n", strain.name, &s.quiet.answers, &s.answers)
				if s.quiet.answers.failed() {
					b.Error("the quiet account got an error")
				}
				if got := s.to.count.Load(); got != s.wanted {
					b.Errorf("%d requests arrived, want %d", got, s.wanted)
				}
			}
			show(strain.name+": p99 alone, ms", "%.0f", alone)
			show(strain.name+": p50, ms", "%.0f", p50)
			show(strain.name+": p99, ms", "%.0f", p99)
			show(strain.name+": peak memory, MiB", "%.0f", peak)
			show(strain.name+": most descriptors", "%.0f", descriptors)
		})
	}
}

func newStrained(b *testing.B, strain strain) *strained {
	s := &strained{outboxURL: testenv.EmptyDatabaseURL(b), dns: receiver.NewDNS(b), authority: receiver.NewAuthority(b), to: newSink(b, 0, false)}
	testenv.Session(b, s.outboxURL, outbox.Schema)
	roots := filepath.Join(b.TempDir(), "root.pem")
	testenv.Must(b, os.WriteFile(roots, s.authority.PEM, 0o600))
	settings := append(slices.Clone(strain.settings), "WAYBILL_OUTBOX_URL="+s.outboxURL, "WAYBILL_DNS_SERVER="+s.dns.Addr, "SSL_CERT_FILE="+roots)
	server := startServer(b, *binary, time.Millisecond, settings...)
	s.quiet, s.heavy = newQuiet(server), newHeavy(server)
	if strain.quiet != nil {
		strain.quiet(s)
	}
	return s
}

// measure also returns the most descriptors that the process was seen to have open.
func (s *strained) measure(load func(context.Context)) (waits []float64, descriptors int) {
	ended := make(chan []float64, 1)
	go func() {
		defer close(ended)
		ended <- s.quiet.measureBeside(load)
	}()
	for {
		select {
		case waits = <-ended:
			return waits, descriptors
		case <-time.After(250 * time.Millisecond):
			open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", s.cmd.Process.Pid))
			testenv.Must(s.b, err)
			descriptors = max(descriptors, len(open))
		}
	}
}

func (s *strained) editQuietEndpoint(fields string) {
	id := testenv.Value[string](s.b, s.connect(), "SELECT id FROM endpoints WHERE account_id = 'quiet'")
	s.api.Do("PATCH", quietPath+"/endpoints/"+id, fields).Want(200)
}

func (s *strained) quietHasFilter() { s.editQuietEndpoint(`{"filter": "size(payload) > 0"}`) }

func (s *strained) quietUsesOutbox() {
	pool, err := pgxpool.New(s.b.Context(), s.outboxURL)
	testenv.Must(s.b, err)
	s.b.Cleanup(pool.Close)
	s.quiet.publish = func(payload string) int {
		if _, err := pool.Exec(s.b.Context(), "INSERT INTO waybill_outbox (account, type, payload) VALUES ('quiet', 't0', $1)", payload); err != nil {
			return 0
		}
		return http.StatusAccepted
	}
}

// addAccount gives an account some endpoints, whose fields are the inside of a JSON object.
func (s *strained) addAccount(id string, endpoints int, fields func(n int) string) {
	s.api.Do("PUT", "/api/v1/accounts/"+id, `{"name": "Sample"}`).Want(201)
	for n := range endpoints {
		s.api.Do("POST", "/api/v1/accounts/"+id+"/endpoints", "{"+fields(n)+"}").Want(201)
	}
}

func (s *strained) publishBatch(size int, event func(n int) string) {
	events := make([]string, size)
	for n := range events {
		events[n] = event(n)
	}
	s.answers.add(s.call("POST", "/api/v1/events/batch", rig.APIKey, `{"events": [`+strings.Join(events, ",")+`]}`))
}

// filteredBatches sends fifty batches of 1,000 small events at once, to 100 endpoints whose filters take none.
func (s *strained) filteredBatches() func(context.Context) {
	s.addAccount("wide", 100, func(n int) string { return fmt.Sprintf(`"url": %q, "filter": "payload.shop == %d"`, s.to.URL, n) })
	return func(context.Context) {
		began := time.Now()
		eachAtOnce(50, func(int) {
			s.publishBatch(1000, func(int) string { return `{"account": "wide", "type": "t0", "payload": {"shop": 1000}}` })
		})
		fmt.Printf("FilteredBatches: took %.0f s\n", time.Since(began).Seconds())
	}
}

func eachAtOnce(n int, work func(n int)) {
	var running sync.WaitGroup
	for i := range n {
		running.Go(func() { work(i) })
	}
	running.Wait()
}

// serveTLS returns the port of a receiver that takes 100 ms, and that is also a token server.
func (s *strained) serveTLS(protocol string) (port string) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // a body that was cut short is sent again
		if r.URL.Path == "/token" {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"access_token": "sample", "token_type": "Bearer"}`)
			return
		}
		time.Sleep(100 * time.Millisecond)
		s.to.count.Add(1)
	}))
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{s.authority.Issue(s.b, "127.0.0.1", "*.hooks.test")}, NextProtos: []string{protocol}}
	server.EnableHTTP2 = protocol == "h2"
	server.StartTLS()
	s.b.Cleanup(server.Close)
	return testenv.URL(s.b, server.URL).Port()
}

// oauth2Endpoints sends 32 events to each of 700 endpoints that have credentials of their own.
func (s *strained) oauth2Endpoints() func(context.Context) {
	const accounts, endpoints, events = 70, 10, 32
	url := "https://127.0.0.1:" + s.serveTLS("http/1.1")
	for a := range accounts {
		s.addAccount(fmt.Sprint("a", a), endpoints, func(int) string {
			return fmt.Sprintf(`"url": %q, "oauth2": {"token_url": "%[1]s/token", "client_id": "sample", "client_secret": "sample"}`, url)
		})
	}
	s.wanted = accounts * endpoints * events
	return func(context.Context) {
		for a := range accounts {
			s.publishBatch(events, func(int) string { return fmt.Sprintf(`{"account": "a%d", "type": "t0", "payload": %s}`, a, payload) })
			s.to.await(int64(a) * endpoints * events)
		}
		s.to.await(s.wanted)
	}
}

// distinctHosts sends one event to each of 30,000 hosts, of which half speak HTTP/2.
func (s *strained) distinctHosts() func(context.Context) {
	const accounts, hosts = 300, 100
	ports := []string{s.serveTLS("http/1.1"), s.serveTLS("h2")}
	for a := range accounts {
		s.addAccount(fmt.Sprint("a", a), 0, nil)
	}
	s.wanted = accounts * hosts
	return func(context.Context) {
		for a := range accounts {
			s.publishBatch(hosts, func(n int) string {
				host := fmt.Sprintf("h%d-%d.hooks.test", a, n)
				s.dns.Set(host, "127.0.0.1")
				return fmt.Sprintf(`{"account": "a%d", "type": "t0", "payload": %s, "callback_url": "https://%s:%s"}`, a, payload, host, ports[n%2])
			})
			s.to.await(int64(a) * hosts)
		}
		s.to.await(s.wanted)
	}
}

// linesOf returns a payload of about that size, made of very small objects.
func linesOf(bytes int) string {
	const line = `{"n":1234567890},`
	return `{"lines":[` + strings.Repeat(line, bytes/len(line)) + `{"n":1}]}`
}

// schemaChecks has forty accounts publish 787 KB under a schema.
func (s *strained) schemaChecks() func(context.Context) {
	const publishers = 40
	s.api.Do("PUT", "/api/v1/event-types/checked",
		`{"validation": "reject", "schema": {"properties": {"lines": {"items": {"type": "object", "properties": {"n": {"type": "integer"}}}}}}}`).Want(201)
	for a := range publishers {
		s.addAccount(fmt.Sprint("a", a), 0, nil)
	}
	event := `{"type": "checked", "payload": ` + linesOf(787_000) + `}`
	return func(ctx context.Context) {
		eachAtOnce(publishers, func(a int) {
			for ctx.Err() == nil {
				s.answers.add(s.call("POST", fmt.Sprintf("/api/v1/accounts/a%d/events", a), rig.APIKey, event))
			}
		})
	}
}

// transformedRows has some accounts, each with twenty transforms, put 100 rows of 128 KB in the outbox.
func transformedRows(accounts int) func(*strained) func(context.Context) {
	const transforms, rows = 20, 100
	return func(s *strained) func(context.Context) {
		for a := range accounts {
			s.addAccount(fmt.Sprint("a", a), transforms, func(n int) string {
				return fmt.Sprintf(`"url": %q, "transform": "{'over': size(payload.lines.filter(l, l.n > %d))}"`, s.to.URL, n)
			})
		}
		s.wanted = int64(accounts) * transforms * rows
		conn := testenv.Session(s.b, s.outboxURL)
		return func(context.Context) {
			began := time.Now()
			_, err := conn.Exec(s.b.Context(), `INSERT INTO waybill_outbox (account, type, payload)
				SELECT 'a' || n % $1, 't0', $2 FROM generate_series(1, $3::int) n`, accounts, linesOf(128_000), accounts*rows)
			if err != nil {
				s.b.Error(err)
			}
			for row := range int64(accounts * rows) {
				s.to.await((row + 1) * transforms)
			}
			fmt.Printf("%d transforms took %.0f s\n", s.wanted, time.Since(began).Seconds())
		}
	}
}

// lockedRow keeps the first of an account's three rows locked for the length of the run.
func (s *strained) lockedRow() func(context.Context) {
	s.addEndpoints(1, s.to, `"description": "locked"`)
	s.wanted = 3
	// A row can be locked only once it is committed. Its error keeps it from the worker until then.
	testenv.Session(s.b, s.outboxURL, "INSERT INTO waybill_outbox (account, type, payload, error) SELECT 'heavy', 't0', n, 'not yet' FROM generate_series(1, 3) n")
	operator := testenv.Session(s.b, s.outboxURL, "BEGIN", "SELECT FROM waybill_outbox WHERE payload = '1' FOR KEY SHARE")
	testenv.Session(s.b, s.outboxURL, "UPDATE waybill_outbox SET error = NULL")
	return func(ctx context.Context) {
		<-ctx.Done()
		if _, err := operator.Exec(s.b.Context(), "COMMIT"); err != nil {
			s.b.Error(err)
		}
		s.to.await(s.wanted)
	}
}
