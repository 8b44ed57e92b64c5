package worker_test

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

func TestMaxInFlightHoldsAcrossWorkers(t *testing.T) {
	hold, release := rig.Hold(200)
	var open, excess atomic.Int64
	s := newScene(t, 1, never, func(w http.ResponseWriter, r *http.Request) {
		if open.Add(1) > 3 {
			excess.Add(1)
		}
		defer open.Add(-1)
		hold(w, r)
	})
	s.edit(endpoint.Fields{MaxInFlight: new(3)})
	s.StartWorker()
	s.StartWorker()
	s.publishMany(100)
	s.wantOnlyRequests(3)
	if queues, err := history.ReadQueues(t.Context(), s.DB.Queries, s.scope.Account(), []string{s.endpoint}); !queues[s.endpoint].AtMaxInFlight || err != nil {
		t.Errorf("AtMaxInFlight says %v, %v", queues, err)
	}

	release()
	s.WaitIdle()
	s.wantRequests(100)
	if n := excess.Load(); n > 0 {
		t.Errorf("%d requests arrived while three were in flight", n)
	}
}

func TestTwoWorkersSendEachEventOnce(t *testing.T) {
	s := newScene(t, 3, soon)
	for _, path := range []string{"/b", "/c"} {
		s.Endpoint(s.scope, s.receiver.URL+path)
	}
	s.StartWorker()
	s.StartWorker()
	s.publishMany(200)
	s.WaitIdle()

	seen := map[string]bool{}
	for _, got := range s.receiver.Requests() {
		seen[got.URI+got.Header.Get("webhook-id")] = true
	}
	s.wantRequests(600)
	if attempts := s.Count("attempts"); len(seen) != 600 || attempts != 600 {
		t.Errorf("%d different deliveries arrived and %d attempts were recorded, want 600", len(seen), attempts)
	}
}

func TestHangingReceiverWithABacklogHoldsUpNobodyElse(t *testing.T) {
	s := newScene(t, 1, never, rig.Hang)
	// The timeout outlasts the test's patience, so no slot ever comes free.
	_, _, err := retrypolicy.Put(t.Context(), s.DB, s.Operator, "own", retrypolicy.Spec{DelaysSeconds: []float64{never}, MaxAttempts: 1, TimeoutSeconds: new(60.0)})
	s.Must(err)
	s.publishMany(2000)
	s.StartWorker()
	s.receiver.Wait(32)

	other := s.Account("other")
	s.Endpoint(other, rig.NewReceiver(t).URL)
	wantStory(t, s.WaitAttempts(other, s.PublishOne(other), 1), "delivered: 1/10 200")
	s.wantRequests(32)
}

func TestWideEndpointsThatHangLeaveRoomInTheirAccountAndOutside(t *testing.T) {
	s := newScene(t, 1, never, rig.Hang)
	_, _, err := retrypolicy.Put(t.Context(), s.DB, s.Operator, "own", retrypolicy.Spec{DelaysSeconds: []float64{never}, MaxAttempts: 1, TimeoutSeconds: new(60.0)})
	s.Must(err)
	wide := endpoint.Fields{RetryPolicy: new("own"), MaxInFlight: new(256)}
	s.edit(wide)
	for range 4 {
		s.Endpoint(s.scope, s.receiver.URL, wide)
	}
	s.publishMany(256)
	s.StartWorker()
	s.receiver.Wait(255) // half of the account's 512, in five equal shares
	s.settle()

	other := s.Account("other")
	s.Endpoint(other, rig.NewReceiver(t).URL)
	wantStory(t, s.WaitAttempts(other, s.PublishOne(other), 1), "delivered: 1/10 200")

	calm := rig.NewReceiver(t)
	s.Endpoint(s.scope, calm.URL)
	s.Publish(s.scope, "invoice.paid", "1")
	calm.Wait(1)
}
