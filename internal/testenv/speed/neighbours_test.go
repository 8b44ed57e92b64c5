//go:build linux

package speed_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// A neighbour is one account's heavy use. prepare runs before the measurement,
// and load runs beside the quiet account until ctx ends and its work is done.
type neighbour struct {
	name    string
	prepare func(h *heavy) (load func(ctx context.Context))
}

var neighbours = []neighbour{
	{"Alone", func(*heavy) func(context.Context) { return func(context.Context) {} }},
	{"RateLimited", func(h *heavy) func(context.Context) { return h.fanOut(`"rate_limit_per_second": 10`) }},
	{"Ordered", func(h *heavy) func(context.Context) { return h.fanOut(`"ordered": true`) }},
	{"LargeFanOut", (*heavy).largeFanOut},
	{"Searches", (*heavy).searches},
	{"FeedReaders", (*heavy).feedReaders},
	{"StalledReaders", (*heavy).stalledReaders},
	{"LargePublishes", (*heavy).largePublishes},
	{"LargeFiltered", func(h *heavy) func(context.Context) {
		h.addEndpoints(1, newSink(h.b, 0, false), `"filter": "size(payload.lines) > 0"`)
		return h.largePublishes()
	}},
	{"FullBatches", (*heavy).fullBatches},
	{"WideBatches", (*heavy).wideBatches},
	{"Broadcast", (*heavy).broadcast},
	{"SlowUploads", (*heavy).slowUploads},
	{"RecoveryEnd", (*heavy).recoveryEnd},
	{"BulkWithdrawal", (*heavy).bulkWithdrawal},
}

const heavyPath = "/api/v1/accounts/heavy"

// largeEvent has a payload of just under 1 MiB, made of small objects.
var largeEvent = func() string {
	var lines []string
	for size := 0; size < 1<<20-200; size += len(lines[len(lines)-1]) + 1 {
		lines = append(lines, fmt.Sprintf(`{"sku":"%s","quantity":%d,"price":"9.90"}`, rand.Text(), len(lines)))
	}
	return `{"type": "large", "payload": {"lines":[` + strings.Join(lines, ",") + `]}}`
}()

// heavy is the busy account.
type heavy struct {
	*server
	key     string
	answers tally
}

func newHeavy(s *server) *heavy {
	s.api.Do("PUT", heavyPath, `{"name": "Sample"}`).Want(201)
	return &heavy{server: s, key: site.JSON[struct{ Key string }](s.api.Do("POST", heavyPath+"/keys", `{"name": "script"}`).Want(201)).Key}
}

func (h *heavy) addEndpoints(n int, to *sink, settings string) {
	for range n {
		h.api.Do("POST", heavyPath+"/endpoints", fmt.Sprintf(`{"url": %q, %s}`, to.URL, settings)).Want(201)
	}
}

func (h *heavy) publish(event string) {
	h.answers.add(h.call("POST", heavyPath+"/events", rig.APIKey, event))
}

// atOnce runs n callers, each of which repeats its work until ctx ends.
func atOnce(ctx context.Context, n int, work func()) {
	var callers sync.WaitGroup
	for range n {
		callers.Go(func() {
			for ctx.Err() == nil {
				work()
			}
		})
	}
	callers.Wait()
}

// fanOut publishes five events a second to 100 endpoints.
func (h *heavy) fanOut(settings string) func(context.Context) {
	to := newSink(h.b, 0, false)
	h.addEndpoints(100, to, settings)
	return func(ctx context.Context) {
		events := every(ctx, 200*time.Millisecond, func() { h.publish(fmt.Sprintf(`{"type": "t0", "payload": %s}`, payload)) })
		to.await(100 * events)
	}
}

// largeFanOut publishes ten events of 1 MiB to 100 endpoints that take 5 s.
func (h *heavy) largeFanOut() func(context.Context) {
	to := newSink(h.b, 5*time.Second, false)
	h.addEndpoints(100, to, `"description": "slow"`)
	return func(context.Context) {
		for range 10 {
			h.publish(largeEvent)
		}
		to.await(1000)
	}
}

// largePublishes keeps fifty publishes of 1 MiB under way.
func (h *heavy) largePublishes() func(context.Context) {
	return func(ctx context.Context) { atOnce(ctx, 50, func() { h.publish(largeEvent) }) }
}

func (h *heavy) storeEvents(n int, body string) {
	h.exec(fmt.Sprintf(`UPDATE event_counters SET last_sequence = %[1]d WHERE account_id = 'heavy';
		INSERT INTO events (id, account_id, sequence, type, payload, created_at)
		SELECT 'evt_' || lpad(i::text, 26, '0'), 'heavy', i, 't0', '%[2]s', now() - (%[1]d - i) * interval '1 second' FROM generate_series(1, %[1]d) i`,
		n, body), "VACUUM ANALYZE events", "CHECKPOINT")
}

func (h *heavy) readers(n int, path string) func(context.Context) {
	return func(ctx context.Context) {
		atOnce(ctx, n, func() { h.answers.add(h.call("GET", heavyPath+path, h.key, "")) })
	}
}

// searches keeps 30 searches under way, for a text that none of 60,000 events has.
func (h *heavy) searches() func(context.Context) {
	h.storeEvents(60_000, string(payload))
	return h.readers(30, "/events?q=no+such+order")
}

const fullFeedPage = "/feed?limit=250"

// storeFullFeedPage stores 300 events of 20 KiB, which is more than a page's 4 MiB.
func (h *heavy) storeFullFeedPage() {
	h.storeEvents(300, "["+strings.Repeat(string(payload)+",", 19)+string(payload)+"]")
}

func (h *heavy) feedReaders() func(context.Context) {
	h.storeFullFeedPage()
	return h.readers(40, fullFeedPage)
}

// stalledReaders has 200 clients ask for a full page of the feed, and read nothing.
func (h *heavy) stalledReaders() func(context.Context) {
	h.storeFullFeedPage()
	return h.holdConnections(200, "GET "+heavyPath+fullFeedPage, 0)
}

// slowUploads has 66 clients send a body of 1 MiB at 10 KiB a second.
func (h *heavy) slowUploads() func(context.Context) {
	return h.holdConnections(66, "POST "+heavyPath+"/endpoints", 1<<20-1)
}

// holdConnections starts n requests and never reads their answers. A client
// starts another when the server closes its connection.
func (h *heavy) holdConnections(n int, request string, bodyBytes int) func(context.Context) {
	return func(ctx context.Context) {
		atOnce(ctx, n, func() {
			conn, err := net.Dial("tcp", h.address)
			if err != nil {
				h.b.Error(err)
				return
			}
			defer conn.Close()
			_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", request, h.address, h.key, bodyBytes)
			for piece := bytes.Repeat([]byte(" "), min(bodyBytes, 1<<10)); err == nil && loop.Pause(ctx, 100*time.Millisecond); {
				_, err = conn.Write(piece)
			}
		})
	}
}

// recoveryEnd is the last 200 sends of a recovery of a million, and the deletion
// of its list. The recovery's pace makes them last for four seconds.
func (h *heavy) recoveryEnd() func(context.Context) {
	const total, left = 1_000_000, 200
	to := newSink(h.b, 0, false)
	h.addEndpoints(1, to, `"description": "recovering"`)
	h.storeEvents(left, string(payload))
	h.exec(fmt.Sprintf(`
		INSERT INTO deliveries (id, account_id, event_id, endpoint_id, event_type, policy_version_id, created_at)
		SELECT 'dlv_' || lpad((%[1]d - %[2]d + v.sequence)::text, 26, '0'), 'heavy', v.id, e.id, v.type, 1, v.created_at
		FROM events v JOIN endpoints e USING (account_id) WHERE account_id = 'heavy';
		INSERT INTO action_members (action_id, endpoint_id, place, account_id, member_id)
		SELECT 'act_1', e.id, %[1]d - i + 1, 'heavy', 'dlv_' || lpad(i::text, 26, '0') FROM generate_series(1, %[1]d) i, endpoints e WHERE e.account_id = 'heavy';
		INSERT INTO actions (id, kind, account_id, state, since, per_second, actor, total) VALUES ('act_1', 'recover', 'heavy', 'running', now(), 50, 'a benchmark', %[1]d);
		INSERT INTO recoveries (id, action_id, account_id, endpoint_id, total, taken, next_at)
		SELECT 'rcv_1', 'act_1', 'heavy', id, %[1]d, %[1]d - %[2]d, clock_timestamp() + interval '5 seconds'
		FROM endpoints WHERE account_id = 'heavy'`, total, left), "CHECKPOINT")
	conn := h.connect()
	return func(context.Context) {
		to.await(left)
		h.awaitNo(conn, "actions WHERE id = 'act_1' AND listed")
	}
}

// bulkWithdrawal withdraws a million deliveries, of 100,000 events to ten endpoints, that wait for a retry.
func (h *heavy) bulkWithdrawal() func(context.Context) {
	h.addEndpoints(10, newSink(h.b, 0, false), `"description": "waiting"`)
	h.storeEvents(100_000, "{}")
	h.exec(`SET session_replication_role = replica;
		INSERT INTO deliveries (id, account_id, event_id, endpoint_id, event_type, policy_version_id, created_at)
		SELECT 'dlv_' || lpad((row_number() OVER (ORDER BY v.sequence, e.id))::text, 26, '0'), 'heavy', v.id, e.id, v.type, 1, v.created_at
		FROM events v JOIN endpoints e USING (account_id) WHERE account_id = 'heavy';
		INSERT INTO owed_sends (account_id, event_id, endpoint_id, delivery_id, trigger, number, due_at)
		SELECT account_id, event_id, endpoint_id, id, 'automatic', 1, now() + interval '1 day' FROM deliveries WHERE account_id = 'heavy'`, "VACUUM ANALYZE", "CHECKPOINT")
	conn := h.connect()
	return func(context.Context) {
		began := time.Now()
		h.answers.add(h.call("POST", "/api/v1/bulk-actions", rig.APIKey, `{"action": "withdraw", "since": "2020-01-01", "accounts": ["heavy"], "reason": "A benchmark"}`))
		h.awaitNo(conn, "actions WHERE ended_at IS NULL")
		fmt.Printf("BulkWithdrawal: took %.0f s\n", time.Since(began).Seconds())
	}
}

// awaitNo waits until a table, which a WHERE clause may follow, has no row.
func (h *heavy) awaitNo(conn *pgx.Conn, rows string) {
	for left := true; left; time.Sleep(200 * time.Millisecond) {
		if err := conn.QueryRow(h.b.Context(), "SELECT EXISTS (SELECT FROM "+rows+")").Scan(&left); err != nil {
			h.b.Error(err)
			return
		}
	}
}
