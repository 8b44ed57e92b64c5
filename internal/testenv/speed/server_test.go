//go:build linux

package speed_test

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/pgproxy"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// server is `waybill serve` on a database and a Redis of its own.
type server struct {
	b                         *testing.B
	cmd                       *exec.Cmd
	address, metrics, dataURL string
	api                       *site.Client
	stop                      func()
}

func newServer(b *testing.B) *server { return startServer(b, *binary, 0) }

// startServer runs a binary with each round trip to Postgres made longer by distance.
func startServer(b *testing.B, binary string, distance time.Duration, settings ...string) *server {
	return startServerOn(b, testenv.EmptyDatabaseURL(b), binary, distance, settings...)
}

func startServerOn(b *testing.B, dataURL, binary string, distance time.Duration, settings ...string) *server {
	s := &server{b: b, cmd: exec.Command(binary, "serve"), dataURL: dataURL}
	databaseURL := s.dataURL
	if distance > 0 {
		databaseURL = pgproxy.New(b, s.dataURL, distance).URL
	}
	s.cmd.Env = append(slices.Clone(settings), "DATABASE_URL="+databaseURL, "REDIS_URL="+testenv.RedisURL(b), "PORT=0", "WAYBILL_HOST=127.0.0.1", "WAYBILL_BASE_URL=http://localhost",
		"WAYBILL_SECRET_KEY="+rig.SecretKey, "WAYBILL_API_KEY="+rig.APIKey, "WAYBILL_ALLOW_NETWORKS=127.0.0.0/8", "WAYBILL_METRICS_ADDR=127.0.0.1:0")
	log, err := s.cmd.StderrPipe()
	testenv.Must(b, cmp.Or(err, s.cmd.Start()))
	s.stop = sync.OnceFunc(func() {
		callers.CloseIdleConnections() // one that has carried no request would hold up the shutdown
		testenv.Must(b, cmp.Or(s.cmd.Process.Signal(syscall.SIGTERM), s.cmd.Wait()))
	})
	b.Cleanup(func() { s.stop() })
	for lines := json.NewDecoder(log); s.address == ""; {
		var line struct{ Msg, Address string }
		if testenv.Must(b, lines.Decode(&line)); line.Msg == "serving metrics" {
			s.metrics = line.Address
		} else {
			s.address = line.Address
		}
	}
	go io.Copy(io.Discard, log) //nolint:errcheck // it ends with the process
	s.api = site.NewClient(b, "http://"+s.address).WithKey(rig.APIKey)
	if s.number("SELECT (current_setting('fsync')::boolean AND current_setting('synchronous_commit') = 'on')::int::float8") != 1 {
		b.Fatal("commits do not reach the disk")
	}
	return s
}

// kill ends the process at once, whatever it has in flight.
func (s *server) kill() {
	s.stop = func() {}
	testenv.Must(s.b, s.cmd.Process.Kill())
	_ = s.cmd.Wait() // it reports the kill
}

// addEndpoints returns, for each endpoint, a whole request that publishes to it alone.
func (s *server) addEndpoints(url string, accounts, each int) [][]byte {
	return s.addEndpointsFor(payload, url, accounts, each)
}

func (s *server) addEndpointsFor(payload []byte, url string, accounts, each int) (requests [][]byte) {
	for a := range accounts {
		path := fmt.Sprint("/api/v1/accounts/a", a)
		s.api.Do("PUT", path, `{"name": "Sample"}`).Want(201)
		for e := range each {
			s.api.Do("POST", path+"/endpoints", fmt.Sprintf(`{"url": "%s/%d/%d", "event_types": ["t%[3]d"]}`, url, a, e)).Want(201)
			requests = append(requests, s.request(fmt.Sprintf("/accounts/a%d/events", a), fmt.Sprintf(`{"type": "t%d", "payload": %s}`, e, payload)))
		}
	}
	return requests
}

func (s *server) request(path, body string) []byte {
	return fmt.Appendf(nil, "POST /api/v1%s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s", path, s.address, rig.APIKey, len(body), body)
}

// client is one connection. It shares the cores with the server, so it does no more than it must.
type client struct {
	net.Conn
	replies *bufio.Reader
}

func (s *server) dial() client {
	conn := testenv.Dial(s.b, s.address)
	return client{conn, bufio.NewReader(conn)}
}

func (c client) publish(request []byte) error {
	if _, err := c.Write(request); err != nil {
		return err
	}
	reply, err := http.ReadResponse(c.replies, nil)
	if err != nil {
		return err
	}
	if err := reply.Body.Close(); err != nil || reply.StatusCode/100 == 2 {
		return err
	}
	return errors.New(reply.Status)
}

func (s *server) flood(to *sink, requests [][]byte) float64 {
	return s.floodWith(publishers, to, requests)
}

func (s *server) floodWith(publishers int, to *sink, requests [][]byte) float64 {
	return to.rate(publishers, 1, func() func(int64) error {
		c := s.dial()
		return func(n int64) error { return c.publish(requests[int(n)*7919%len(requests)]) }
	})
}

// floodWithKeys gives each publish a key that may fall anywhere in its index.
func (s *server) floodWithKeys(to *sink, requests [][]byte) float64 {
	return to.rate(publishers, 1, func() func(int64) error {
		c := s.dial()
		return func(int64) error {
			return c.publish(bytes.Replace(requests[0], []byte("\r\n"), fmt.Appendf(nil, "\r\nIdempotency-Key: %016x\r\n", rand.Uint64()), 1))
		}
	})
}

func (s *server) connect() *pgx.Conn { return testenv.Session(s.b, s.dataURL) }

func (s *server) number(query string) float64 {
	return testenv.Value[float64](s.b, s.connect(), query)
}

// store gives the one endpoint a history of delivered events, or a backlog. body is SQL for the payload of
// event i, which is stored plain under the idempotency key md5(i). Triggers are off, to load it quickly.
func (s *server) store(n int, owed bool, body string) {
	last := `INSERT INTO attempts (id, account_id, event_id, endpoint_id, delivery_id, trigger, number, total, url, sent_at, duration_ms, status)
		SELECT 'att_' || key, account, 'evt_' || key, endpoint, 'dlv_' || key, 'automatic', 1, 10, url, at, 5, 200 FROM made`
	if owed {
		last = `INSERT INTO owed_sends (account_id, event_id, endpoint_id, delivery_id, trigger, number, sequence, due_at)
			SELECT account, 'evt_' || key, endpoint, 'dlv_' || key, 'automatic', 1, i, at FROM made`
	}
	s.exec(fmt.Sprintf(`
		SET session_replication_role = replica;
		CREATE TEMPORARY VIEW made AS
		SELECT i, lpad(i::text, 26, '0') AS key, now() - (%[1]d - i) * least(interval '1 second', interval '25 days' / %[1]d) AS at, e.account_id AS account, e.id AS endpoint, e.url
		FROM generate_series(1, %[1]d) i, endpoints e;
		UPDATE event_counters SET last_sequence = %[1]d;
		INSERT INTO events (id, account_id, sequence, type, payload, idempotency_key, request_hash, created_at)
		SELECT 'evt_' || key, account, i, 't0', body, md5(i::text), sha256('t0\000\000'::bytea || body), at FROM made, convert_to(%[2]s, 'UTF8') body;
		INSERT INTO deliveries (id, account_id, event_id, endpoint_id, event_type, policy_version_id, created_at)
		SELECT 'dlv_' || key, account, 'evt_' || key, endpoint, 't0', 1, at FROM made;
		%[3]s`, n, body, last), "VACUUM ANALYZE", "CHECKPOINT")
}

// exec runs each text of SQL as a transaction of its own.
func (s *server) exec(texts ...string) { testenv.Session(s.b, s.dataURL, texts...) }
