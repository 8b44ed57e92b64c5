//go:build linux

package speed_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/base/seal"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

// crowdTimeout is that of the crowd's retry policy.
const crowdTimeout = 5 * time.Second

// A crowd is many ordinary accounts, each with one endpoint.
type crowd struct {
	*server
	accounts int

	mu sync.Mutex
	// accepted counts the 2xx that each webhook-id got.
	accepted map[string]int
	repeats  int
}

var crowds = []struct {
	name    string
	prepare func(c *crowd) (load func(context.Context))
	// hangs is true if the quiet account's first timeout is counted apart.
	hangs bool
}{
	{"Alone", func(*crowd) func(context.Context) { return func(context.Context) {} }, false},
	{"BacklogOver3000", func(c *crowd) func(context.Context) { return c.backlog(3000, 150_000) }, false},
	{"BacklogOver30000", func(c *crowd) func(context.Context) { return c.backlog(30_000, 150_000) }, false},
	{"HoldReleasedOn10000", (*crowd).releasedHold, false},
	{"Hanging300", func(c *crowd) func(context.Context) { return c.hanging(300, string(payload)) }, true},
	{"Hanging1200", func(c *crowd) func(context.Context) { return c.hanging(1200, string(payload)) }, true},
	{"HangingWithLargePayloads", func(c *crowd) func(context.Context) { return c.hanging(80, `"`+strings.Repeat("x", 1_000_000)+`"`) }, true},
	{"FailingBacklogs", (*crowd).failingBacklogs, false},
	{"ClockSteppedBack", (*crowd).clockSteppedBack, false},
}

// BenchmarkBesideCrowd is BenchmarkBesideNeighbour for many accounts at once. The quiet account's events have 20 KB.
func BenchmarkBesideCrowd(b *testing.B) {
	prepareLog(b)
	for _, row := range crowds {
		b.Run(row.name, func(b *testing.B) {
			var first, p50, p99, peak []float64
			for range *runs {
				s := newServer(b)
				q, c := newQuiet(s), &crowd{server: s, accepted: map[string]int{}}
				q.payload = `"` + strings.Repeat("x", 20_000) + `"`
				load := row.prepare(c)
				began := time.Now()
				waits := q.measureBeside(load)
				if row.hangs {
					first, waits = append(first, waits[len(waits)-1]), q.waitsSince(began.Add(crowdTimeout+time.Second))
				}
				p50, p99, peak = append(p50, waits[len(waits)/2]), append(p99, waits[len(waits)*99/100]), append(peak, s.memory("VmHWM"))
				fmt.Printf("%s: took %.0f s; the quiet account got %s\n", row.name, time.Since(began).Seconds(), &q.answers)
				if q.answers.failed() || c.repeats > 0 {
					b.Errorf("the quiet account got an error, or %d events arrived twice", c.repeats)
				}
				s.kill()
			}
			if row.hangs {
				show(row.name+": the longest wait of all, ms", "%.0f", first)
			}
			show(row.name+": p50, ms", "%.0f", p50)
			show(row.name+": p99, ms", "%.0f", p99)
			show(row.name+": peak memory, MiB", "%.0f", peak)
		})
	}
}

// BenchmarkKillInACrowd counts the requests that a killed worker has made and not recorded, which another would repeat.
func BenchmarkKillInACrowd(b *testing.B) {
	show("Requests that arrived and were not recorded", "%.0f", repeat(func() float64 {
		c := &crowd{server: newServer(b), accepted: map[string]int{}}
		c.add(30_000, c.accept)
		c.store(150_000, "{}")
		c.resume()
		c.await(20_000)
		c.kill()
		return float64(c.received()) - c.number("SELECT count(*)::float8 FROM attempts")
	}))
}

func (c *crowd) accept(_ http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	id := r.Header.Get("webhook-id")
	c.repeats += min(1, c.accepted[id])
	c.accepted[id]++
}

func (c *crowd) answered(status int) {
	if status/100 != 2 {
		c.b.Errorf("the operator got %d", status)
	}
}

func (c *crowd) received() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.accepted)
}

func (c *crowd) await(n int) {
	for deadline := time.Now().Add(3 * time.Minute); c.received() < n; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.b.Errorf("only %d of %d events arrived", c.received(), n)
			return
		}
	}
}

// add makes the accounts c1, c2 and so on, with paused endpoints.
func (c *crowd) add(accounts int, answer http.HandlerFunc) {
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // a body that was cut short is sent again
		answer(w, r)
	}))
	c.b.Cleanup(receiver.Close)
	c.api.Do("PUT", "/api/v1/retry-policies/crowd", fmt.Sprintf(`{"delays_seconds": [1], "max_attempts": 50, "timeout_seconds": %.0f}`, crowdTimeout.Seconds())).Want(201)
	box, err := seal.New(rig.SecretKey)
	testenv.Must(c.b, err)
	var urls, secrets [][]byte
	for n := range accounts {
		id := fmt.Sprint("ep_c", n+1)
		urls, secrets = append(urls, box.Seal(id, receiver.URL)), append(secrets, box.Seal(id, "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"))
	}
	c.accounts = accounts
	_, err = c.connect().Exec(c.b.Context(), `WITH made AS (
			SELECT 'c' || n AS id, url, secret FROM unnest($1::bytea[], $2::bytea[]) WITH ORDINALITY AS sealed (url, secret, n)
		), added AS (INSERT INTO accounts (id, name) SELECT id, 'Sample' FROM made),
		counted AS (INSERT INTO event_counters (account_id, last_sequence) SELECT id, 1000000 FROM made)
		INSERT INTO endpoints (id, account_id, url, url_sealed, secret_sealed, description, event_types, retry_policy, max_in_flight, status, created_at, updated_at)
		SELECT 'ep_' || id, id, $3, url, secret, '', '{}', 'crowd', 32, 'paused', now(), now() FROM made`, urls, secrets, receiver.URL)
	testenv.Must(c.b, err)
}

// store spreads sends that are due over the endpoints. Triggers are off, to load them quickly.
func (c *crowd) store(sends int, body string) {
	c.exec(fmt.Sprintf(`
		SET session_replication_role = replica;
		CREATE TEMPORARY VIEW made AS SELECT i, lpad(i::text, 26, '0') AS key, 'c' || (1 + i %% %[2]d) AS account FROM generate_series(1, %[1]d) i;
		INSERT INTO events (id, account_id, sequence, type, payload, created_at) SELECT 'evt_' || key, account, i, 'stored', '%[3]s', now() FROM made;
		INSERT INTO deliveries (id, account_id, event_id, endpoint_id, event_type, policy_version_id, created_at)
		SELECT 'dlv_' || key, account, 'evt_' || key, 'ep_' || account, 'stored', (SELECT version_id FROM retry_policies WHERE name = 'crowd'), now() FROM made;
		INSERT INTO owed_sends (account_id, event_id, endpoint_id, delivery_id, trigger, number, sequence, due_at)
		SELECT account, 'evt_' || key, 'ep_' || account, 'dlv_' || key, 'automatic', 1, i, now() FROM made`, sends, c.accounts, body), "VACUUM ANALYZE", "CHECKPOINT")
}

// resume shows the worker all that is stored at once, as when it starts after an outage.
func (c *crowd) resume() {
	c.exec("SET session_replication_role = replica; UPDATE endpoints SET status = 'active' WHERE status = 'paused'")
}

func (c *crowd) backlog(accounts, sends int) func(context.Context) {
	c.add(accounts, c.accept)
	c.store(sends, string(payload))
	return func(context.Context) {
		c.resume()
		c.await(sends)
	}
}

// releasedHold releases five events for each of 10,000 accounts, which a hold has set aside.
func (c *crowd) releasedHold() func(context.Context) {
	const sends = 50_000
	c.add(10_000, c.accept)
	c.store(sends, string(payload))
	c.api.Do("PUT", "/api/v1/holds/crowd", `{"reason": "A benchmark", "event_types": ["stored"]}`).Want(201)
	c.resume()
	(&heavy{server: c.server}).awaitNo(c.connect(), "owed_sends WHERE held_by IS NULL")
	return func(context.Context) {
		c.answered(c.call("DELETE", "/api/v1/holds/crowd", rig.APIKey, ""))
		c.await(sends)
	}
}

// hanging publishes to each account every two seconds, for four timeouts.
func (c *crowd) hanging(accounts int, body string) func(context.Context) {
	c.add(accounts, rig.Hang)
	c.resume()
	perBatch := min(100, 4_000_000/len(body))
	return func(context.Context) {
		ctx, cancel := context.WithTimeout(c.b.Context(), 4*crowdTimeout)
		defer cancel()
		for ; ctx.Err() == nil; time.Sleep(2 * time.Second) {
			for first := 1; first <= accounts; first += perBatch {
				var events []string
				for n := first; n < min(first+perBatch, accounts+1); n++ {
					events = append(events, fmt.Sprintf(`{"account": "c%d", "type": "t0", "payload": %s}`, n, body))
				}
				c.answered(c.call("POST", "/api/v1/events/batch", rig.APIKey, `{"events": [`+strings.Join(events, ",")+`]}`))
			}
		}
	}
}

// failingBacklogs gives 300 accounts 200 sends each, which get a 500 at once and are tried again after a second.
func (c *crowd) failingBacklogs() func(context.Context) {
	c.add(300, rig.Status(http.StatusInternalServerError))
	c.store(60_000, string(payload))
	return func(context.Context) { c.resume() }
}

// clockSteppedBack gives the quiet account a rate limit, and the attempts that five minutes at that rate leave in the future.
func (c *crowd) clockSteppedBack() func(context.Context) {
	c.exec(`SET session_replication_role = replica;
		UPDATE endpoints SET rate_limit = 100;
		INSERT INTO attempts (id, account_id, event_id, endpoint_id, delivery_id, trigger, number, total, url, sent_at, duration_ms, status)
		SELECT 'att_' || i, e.account_id, 'evt_' || i, e.id, 'dlv_' || i, 'automatic', 1, 1, e.url, now() + i * interval '10 milliseconds', 1, 200
		FROM endpoints e, generate_series(1, 30000) i`)
	return func(context.Context) {}
}
