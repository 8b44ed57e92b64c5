package resend_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

// slowOK answers 200 after long enough for a second request to overlap.
func slowOK(http.ResponseWriter, *http.Request) { time.Sleep(30 * time.Millisecond) }

// retrying writes deliveries that have failed once and have a retry queued, oldest first.
func (s scene) retrying(n int) []string {
	s.t.Helper()
	ids := s.missed(n)
	for _, id := range ids {
		s.AddPast(id, failure)
		s.Owe(id, 2)
	}
	return ids
}

// wantEachOnce waits for a recovery of n events to finish, and wants one request for each.
func (s scene) wantEachOnce(recoveryID string, n int) {
	s.t.Helper()
	s.WaitIdle()
	copies := map[string]int{}
	for _, request := range s.receiver.Requests() {
		copies[request.Header.Get("webhook-id")]++
	}
	if got := len(s.receiver.Requests()); got != n || len(copies) != n {
		s.t.Errorf("%d requests brought %d events, want %d of each", got, len(copies), n)
	}
	r, err := resend.GetRecovery(s.t.Context(), s.DB, s.scope, recoveryID)
	s.Must(err)
	if r.State != resend.Finished || r.Delivered+r.Passed != r.Total || int(r.Delivered) != s.Count("attempts WHERE trigger = 'recovery'") {
		s.t.Errorf("the recovery is %+v", r)
	}
	s.wantTidy()
}

func TestRecoveryWhileRetriesFallDueOnTwoWorkersSendsEachEventOnce(t *testing.T) {
	s := newScene(t, 32, slowOK)
	s.retrying(100)
	s.StartWorker()
	s.StartWorker()
	id := s.start(resend.RecoveryRequest{PerSecond: new(200)})
	// Each retry falls due within 50 ms of its turn in the recovery, before or after.
	s.Exec(`UPDATE owed_sends SET due_at = now() + ((101 - m.place) * 5 + (hashtext(m.member_id) % 50)) * interval '1 millisecond'
		FROM action_members m WHERE m.member_id = owed_sends.delivery_id AND trigger = 'automatic' AND lease_token IS NULL`)
	s.wantEachOnce(id, 100)
}

func TestResumingWithOverdueRetriesAndRecoveringSendsEachEventOnce(t *testing.T) {
	s := newScene(t, 32, slowOK)
	s.retrying(20)
	s.SetStatus(s.scope, s.endpoint, endpoint.Paused)
	s.Exec("UPDATE owed_sends SET due_at = now() - interval '1 minute'")
	s.SetStatus(s.scope, s.endpoint, endpoint.Active)
	id := s.start(resend.RecoveryRequest{})
	s.StartWorker()
	s.StartWorker()
	s.wantEachOnce(id, 20)
}

func TestReplaysBesideARecoveryAndRetriesSendEachEventOnce(t *testing.T) {
	s := newScene(t, 32, slowOK)
	ids := s.retrying(20)
	id := s.start(resend.RecoveryRequest{})
	_, err := resend.ReplaySelected(t.Context(), s.DB, s.Waker.Wake, s.scope, ids, nil)
	s.Must(err)
	s.Exec("UPDATE owed_sends SET due_at = now() WHERE trigger = 'automatic' AND hashtext(delivery_id) % 2 = 0")
	s.StartWorker()
	s.StartWorker()
	s.wantEachOnce(id, 20)
}

func TestRecoveryOfDeliveredEventsWaitsForARetryInFlightAndSendsNoCopyOfIt(t *testing.T) {
	hold, release := rig.Hold(200)
	s := newScene(t, 32, hold)
	s.retrying(1)
	s.Exec("UPDATE owed_sends SET due_at = now()")
	s.StartWorker()
	s.receiver.Wait(1)
	id := s.start(resend.RecoveryRequest{IncludeDelivered: true})
	s.PublishOne(s.scope) // falls due after the recovery's send, so the worker has passed over that
	s.receiver.Wait(2)
	s.wantReceived(`0 {"invoice":1}`)
	release()
	s.await(id, "finished: 0 delivered, 0 failed, 1 passed, 0 remaining of 1")
}

func TestOrderedEndpointGetsARecoveryAndReplaysOneAtATimeInOrder(t *testing.T) {
	var inFlight sync.Mutex
	s := newScene(t, 32, func(http.ResponseWriter, *http.Request) {
		if !inFlight.TryLock() {
			t.Error("two requests are in flight")
			return
		}
		defer inFlight.Unlock()
		time.Sleep(25 * time.Millisecond) // longer than the gap between replays
	})
	_, err := s.Endpoints.Update(t.Context(), s.scope, s.endpoint, endpoint.Fields{Ordered: new(true)})
	s.Must(err)
	ids := s.missed(10)
	s.StartWorker()
	s.StartWorker()
	s.await(s.start(resend.RecoveryRequest{}), "finished: 10 delivered, 0 failed, 0 passed, 0 remaining of 10")
	_, err = resend.ReplaySelected(t.Context(), s.DB, s.Waker.Wake, s.scope, ids, nil)
	s.Must(err)
	s.WaitIdle()
	const inOrder = "0 1 2 3 4 5 6 7 8 9"
	s.wantReceived(inOrder + " " + inOrder)
}

func TestRecoveryByKeySendsKeysSideBySideAndEachInOrder(t *testing.T) {
	const keys = "aabc-abcc--cba"
	var inFlight [256]sync.Mutex
	var together sync.WaitGroup // the second a, and the b, c and - after it
	together.Add(4)
	var next [256]int
	s := newScene(t, 32, func(_ http.ResponseWriter, r *http.Request) {
		var n int
		_, _ = fmt.Fscan(r.Body, &n)
		if key := keys[n]; key != '-' {
			if !inFlight[key].TryLock() {
				t.Errorf("%d left beside another of its key", n)
				return
			}
			defer inFlight[key].Unlock()
			if n < next[key] {
				t.Errorf("%d came after %d", n, next[key]-1)
			}
			next[key] = n + 1
		}
		if n >= 1 && n <= 4 {
			together.Done()
			together.Wait()
		}
		slowOK(nil, nil)
	})
	s.Edit(s.scope, s.endpoint, endpoint.Fields{OrderBy: new("key")})
	s.SetStatus(s.scope, s.endpoint, endpoint.Disabled)
	for n := range keys {
		s.PublishEvent("acme", publish.Event{Type: "a", Payload: fmt.Append(nil, n), OrderingKey: strings.Trim(keys[n:n+1], "-")})
	}
	s.SetStatus(s.scope, s.endpoint, endpoint.Active)
	s.StartWorker()
	s.StartWorker()
	s.await(s.start(resend.RecoveryRequest{}), "finished: 14 delivered, 0 failed, 0 passed, 0 remaining of 14")
}
