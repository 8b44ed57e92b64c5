package api_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/jobs/broadcast"
	"github.com/waybill-project/waybill/internal/jobs/bulk"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

type broadcastJSON struct {
	ID, State            string
	Total, Done, Refused int
}

const notice = `{"type": "Status.changed", "payload": {"z":1.10,  "note":"MARKER"}}`

func (s scene) broadcast(headers ...string) broadcastJSON {
	s.t.Helper()
	return site.JSON[broadcastJSON](s.API.Do("POST", base+"/broadcasts", notice, headers...).Want(202))
}

func (s scene) progress(b broadcastJSON) broadcastJSON {
	s.t.Helper()
	return site.JSON[broadcastJSON](s.API.Get(base + "/broadcasts/" + b.ID).Want(200))
}

func (s scene) runBroadcasts() error {
	return broadcast.Runner{DB: s.DB, Publisher: s.NewPublisher()}.Run(s.t.Context())
}

// subscribers adds accounts that take every type.
func (s scene) subscribers(n int) {
	s.Exec(`WITH added AS (INSERT INTO accounts (id, name) SELECT 'a' || n, 'Sample' FROM generate_series(1, $1::int) n RETURNING id),
		counted AS (INSERT INTO event_counters (account_id) SELECT id FROM added)
		INSERT INTO endpoints (id, account_id, url, url_sealed, secret_sealed, description, event_types, max_in_flight, status, created_at, updated_at)
		SELECT 'ep_' || id, id, 'https://example.com', '', '', '', '{}', 1, 'paused', now(), now() FROM added`, n)
}

// crashAfterAStep publishes the first step's events, and loses the progress.
func (s scene) crashAfterAStep() {
	s.Exec("ALTER TABLE actions ADD CONSTRAINT crash CHECK (worked = 0)")
	if s.runBroadcasts() == nil || s.Count("events") != 100 {
		s.t.Fatalf("the step did not fail with 100 events, but has %d", s.Count("events"))
	}
	s.Exec("ALTER TABLE actions DROP CONSTRAINT crash")
}

func TestBroadcastReachesEachAccountThatSubscribesOnce(t *testing.T) {
	s := newScene(t)
	secret := s.addEndpoint(object{"url": s.receiver.URL, "event_types": []string{"status.*"}}).Secret
	other := rig.NewReceiver(t).URL
	s.Account("bare")
	s.Endpoint(s.Account("exact"), other, endpoint.Fields{EventTypes: &[]string{"STATUS.CHANGED"}})
	s.Endpoint(s.Account("elsewhere"), other, endpoint.Fields{EventTypes: &[]string{"stat_s.*", "order.*"}})
	s.Endpoint(s.Account("channelled"), other, endpoint.Fields{Channels: &[]string{"red"}})
	s.Endpoint(s.Account("leaving"), other)

	var answers [2]broadcastJSON
	var both sync.WaitGroup
	for i := range answers {
		both.Go(func() { answers[i] = s.broadcast("Idempotency-Key", "k") })
	}
	both.Wait()
	if want := (broadcastJSON{answers[0].ID, "running", 3, 0, 0}); answers[0] != want || answers[1] != want {
		t.Errorf("got %+v, want %+v twice", answers, want)
	}
	s.API.Do("DELETE", base+"/accounts/leaving", "").Want(204)
	s.Must(s.runBroadcasts())
	stop := s.StartWorker()
	site.WantSigned(t, s.receiver.Wait(1)[0], secret, `{"z":1.10,  "note":"MARKER"}`)
	stop()
	if got := s.broadcast("Idempotency-Key", "k"); got != (broadcastJSON{answers[0].ID, "finished", 3, 3, 1}) {
		t.Errorf("the repeat got %+v", got)
	}
	if s.Count("events") != 2 || s.Count("events WHERE account_id IN ('acme', 'exact')") != 2 || s.Count("broadcasts WHERE payload_sealed IS NULL") != 1 {
		t.Error("the wrong accounts got it, or its payload was kept")
	}
	for cause, c := range map[string]struct {
		body   string
		status int
	}{
		"different request":    {`{"type": "a", "payload": 2}`, 409},
		"payload: is required": {`{"type": "a"}`, 422},
		"subject":              {`{"type": "a", "payload": 2, "subject": "x"}`, 400},
	} {
		s.refuses(c.body, c.status, cause, func() site.Response { return s.API.Do("POST", base+"/broadcasts", c.body, "Idempotency-Key", "k") })
	}
}

func TestBroadcastToNobodyIsFinishedAtOnce(t *testing.T) {
	s := newScene(t)
	if got := s.broadcast(); got.State != "finished" || got.Total != 0 {
		t.Errorf("got %+v", got)
	}
}

func TestBroadcastIsResumedAfterACrashByTwoWorkersAtOnce(t *testing.T) {
	s := newScene(t)
	s.subscribers(250)
	b := s.broadcast()
	s.crashAfterAStep()
	var both sync.WaitGroup
	for range 2 {
		both.Go(func() {
			if err := s.runBroadcasts(); err != nil {
				t.Error(err)
			}
		})
	}
	both.Wait()
	if got := s.progress(b); got != (broadcastJSON{b.ID, "finished", 250, 250, 0}) || s.Count("events") != 250 || s.Count("(SELECT DISTINCT account_id FROM events) a") != 250 {
		t.Errorf("got %+v, with %d events", got, s.Count("events"))
	}
}

func TestCancellingErasingOrWithdrawingStopsABroadcast(t *testing.T) {
	for name, c := range map[string]struct {
		stop      func(s scene, b broadcastJSON)
		withdrawn int
	}{
		"cancel": {func(s scene, b broadcastJSON) { s.API.Do("POST", base+"/broadcasts/"+b.ID+"/cancel", "").Want(200) }, 0},
		"erase one event": {func(s scene, _ broadcastJSON) {
			first := site.JSON[struct{ Data []receiptJSON }](s.API.Get(base + "/accounts/a1/events")).Data[0]
			s.API.Do("DELETE", base+"/accounts/a1/events/"+first.ID+"/payload", "").Want(204)
		}, 1},
		"withdraw a period that ended before its events": {func(s scene, _ broadcastJSON) {
			s.Exec("UPDATE actions SET created_at = '2020-01-01 12:00Z'")
			s.API.Do("POST", base+"/bulk-actions", `{"action": "withdraw", "since": "2020-01-01", "until": "2020-01-02", "reason": "A mistake"}`).Want(202)
			s.Must(bulk.Runner{DB: s.DB, Wake: s.Waker.Wake}.Run(s.t.Context()))
		}, 100},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.subscribers(150)
			b := s.broadcast()
			s.crashAfterAStep()
			c.stop(s, b)
			s.Must(s.runBroadcasts())
			got := fmt.Sprint(s.progress(b).State, " ", s.Count("events"), s.Count("withdrawals"), s.Count("broadcasts WHERE payload_sealed IS NOT NULL"))
			if want := fmt.Sprint("cancelled ", 100, c.withdrawn, 0); got != want {
				t.Errorf("its state, events, withdrawals and payloads are %s, want %s", got, want)
			}

			rest := s.API.Do("POST", base+"/broadcasts/"+b.ID+"/continue", "")
			if c.withdrawn > 0 {
				rest.Want(409)
				return
			}
			s.Must(s.runBroadcasts())
			b = site.JSON[broadcastJSON](rest.Want(202))
			if got := s.progress(b); got != (broadcastJSON{b.ID, "finished", 50, 50, 0}) {
				t.Errorf("the rest is %+v", got)
			}
			s.WantCount(150, "(SELECT FROM events GROUP BY account_id HAVING count(*) = 1) once")
			if got := s.CountPayload(`{"z":1.10,  "note":"MARKER"}`); got != 150 {
				t.Errorf("%d events have the payload", got)
			}
		})
	}
}

func TestANewAccountGetsNeitherTheBroadcastNorTheHoldsOfADeletedOneWithItsID(t *testing.T) {
	s := newScene(t)
	s.Endpoint(s.Account("reused"), s.receiver.URL)
	s.API.Do("PUT", "/api/v1/holds/own", `{"reason": "Unpaid", "accounts": ["reused"]}`).Want(201)
	s.API.Do("PUT", "/api/v1/holds/shared", `{"reason": "Unpaid", "accounts": ["acme", "reused"]}`).Want(201)
	b := site.JSON[broadcastJSON](s.API.Do("POST", "/api/v1/broadcasts", `{"type": "a", "payload": 1}`).Want(202))
	s.API.Do("DELETE", "/api/v1/accounts/reused", "").Want(204)
	s.Account("reused")
	s.Must(s.Jobs().Once(t.Context()))
	if got := s.progress(b); got.State != "finished" || got.Refused != 1 || s.Count("events WHERE account_id = 'reused'") > 0 {
		t.Errorf("the broadcast is %+v", got)
	}
	s.WantCount(0, "holds_on('reused', '', 'a')")
	s.WantCount(1, "holds_on('acme', '', 'a')")
	s.WantCount(1, "holds")
	s.WantCount(1, "holds WHERE accounts = '{acme}'")
}
