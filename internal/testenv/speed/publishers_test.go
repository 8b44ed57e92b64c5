//go:build linux

package speed_test

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/testenv/rig"
)

// These neighbours publish many events with each request.

func (h *heavy) keepBatches(atATime int, event func(n int) string) func(context.Context) {
	events := make([]string, 1000)
	for n := range events {
		events[n] = event(n)
	}
	body := `{"events": [` + strings.Join(events, ",") + `]}`
	return func(ctx context.Context) {
		atOnce(ctx, atATime, func() { h.answers.add(h.call("POST", "/api/v1/events/batch", rig.APIKey, body)) })
	}
}

// fullBatches keeps twenty batches of 1,000 events and nearly 8 MiB under way.
func (h *heavy) fullBatches() func(context.Context) {
	event := `{"account": "heavy", "type": "t0", "payload": [` + strings.Repeat(string(payload)+",", 7) + string(payload) + `]}`
	return h.keepBatches(20, func(int) string { return event })
}

// wideBatches keeps twenty batches under way that each have an event for 1,000 accounts.
func (h *heavy) wideBatches() func(context.Context) {
	h.addSubscribers(1000)
	return h.keepBatches(20, func(n int) string {
		return fmt.Sprintf(`{"account": "a%d", "type": "news", "payload": %s}`, n+1, payload)
	})
}

func (h *heavy) broadcast() func(context.Context) {
	h.addSubscribers(10_000)
	h.exec("UPDATE endpoints SET event_types = '{t0}' WHERE account_id = 'quiet'")
	conn := h.connect()
	return func(context.Context) {
		began := time.Now()
		h.answers.add(h.call("POST", "/api/v1/broadcasts", rig.APIKey, fmt.Sprintf(`{"type": "news", "payload": %s}`, payload)))
		h.awaitNo(conn, "actions WHERE ended_at IS NULL")
		fmt.Printf("Broadcast: took %.1f s\n", time.Since(began).Seconds())
	}
}

// addSubscribers adds accounts with one endpoint each. They are paused, so nothing is sent.
func (h *heavy) addSubscribers(n int) {
	h.exec(fmt.Sprintf(`WITH added AS (INSERT INTO accounts (id, name) SELECT 'a' || n, 'Sample' FROM generate_series(1, %d) n RETURNING id),
		counted AS (INSERT INTO event_counters (account_id) SELECT id FROM added)
		INSERT INTO endpoints (id, account_id, url, url_sealed, secret_sealed, description, event_types, max_in_flight, status, created_at, updated_at)
		SELECT 'ep_' || id, id, 'http://127.0.0.1:1', '', '', '', '{news}', 1, 'paused', now(), now() FROM added`, n), "ANALYZE accounts, event_counters, endpoints")
}
