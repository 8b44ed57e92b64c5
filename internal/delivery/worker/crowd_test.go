package worker_test

import (
	"context"
	"fmt"
	"net/http"
	"runtime"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/base/fair"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

func TestResultsThatCannotBeRecordedKeepTheirSlots(t *testing.T) {
	answer, release := rig.Hold(200)
	s := newScene(t, 1, never)
	const accounts, each = 20, 50
	crowd := func(name string, answer http.HandlerFunc) *rig.Receiver {
		receiver := rig.NewReceiver(t, answer)
		for n := range accounts {
			s.scope = s.Account(fmt.Sprint(name, n))
			s.Endpoint(s.scope, receiver.URL, endpoint.Fields{MaxInFlight: new(each), RetryPolicy: new("own")})
			s.publishMany(each)
		}
		return receiver
	}
	_, _, err := retrypolicy.Put(t.Context(), s.DB, s.Operator, "own", retrypolicy.Spec{DelaysSeconds: []float64{never}, MaxAttempts: 1, TimeoutSeconds: new(60.0)})
	s.Must(err)
	s.StartWorker()
	first := crowd("first-", answer)
	first.Wait(500)
	lock := testenv.Session(t, s.DB.Pool.Config().ConnString(), "BEGIN", "SELECT FROM endpoints FOR NO KEY UPDATE")
	release()

	answer, release = rig.Hold(200)
	second := crowd("second-", answer)
	second.Wait(accounts)
	if n := s.Count("owed_sends WHERE lease_token IS NOT NULL"); n > 1024 {
		t.Errorf("%d requests are not recorded, want 1,024 at most", n)
	}
	release()
	s.Must(lock.Close(t.Context()))
	s.WaitIdle()
	if got := len(first.Requests()) + len(second.Requests()); got != 2*accounts*each {
		t.Errorf("%d requests arrived, want %d", got, 2*accounts*each)
	}
}

func TestRateLimitCountsNoRequestFromBeforeTheClockSteppedBack(t *testing.T) {
	s := newScene(t, 1, never)
	s.edit(endpoint.Fields{RateLimit: new(5)})
	used := func() int {
		uses, err := sendqueue.ReadRateUse(t.Context(), s.DB.Queries, s.endpoint)
		s.Must(err)
		return uses[s.endpoint].Used
	}
	// The clock is passing these times again, or has yet to reach them.
	for _, ago := range []time.Duration{0, -time.Second, -time.Minute, -5 * time.Minute} {
		s.PublishPast(s.scope, s.endpoint, "a", "1", time.Hour, rig.Past{Ago: ago, Status: 200})
	}
	if n := used(); n != 0 {
		t.Errorf("%d requests count against the limit", n)
	}
	s.StartWorker()
	s.publishMany(6)
	if got := s.receiver.Wait(6); got[5].At.Sub(got[0].At) < time.Second {
		t.Error("six requests arrived within a second, under a limit of five")
	}
}

func TestSendWhoseTransformGetsNoCoreGoesBackWithoutAnAttempt(t *testing.T) {
	s := newScene(t, 1, never)
	busy := s.Account("busy-at-the-cores")
	s.Endpoint(busy, s.receiver.URL, endpoint.Fields{Transform: new("{'a': payload}"), RetryPolicy: new("own"), Ordered: new(true)})
	first, second := s.Publish(busy, "a", "1").Deliveries[0].ID, s.Publish(busy, "a", "2").Deliveries[0].ID
	occupied, free := context.WithCancel(t.Context())
	defer free()
	for range 2 * runtime.GOMAXPROCS(0) {
		go fair.Compute(occupied, busy.Account(), func() error { <-occupied.Done(); return nil }) //nolint:errcheck // those that wait fail
	}
	newest := testenv.Value[int64](t, s.DB.Pool, "SELECT max(id) FROM owed_sends")
	s.StartWorker()
	testenv.Eventually(t, "the send to be queued again", func() bool { return s.Count("owed_sends WHERE id > $1", newest) == 1 })
	free()
	wantStory(t, s.WaitAttempts(busy, first, 1), "delivered: 1/1 200")
	wantStory(t, s.WaitAttempts(busy, second, 1), "delivered: 1/1 200")
	if got := s.receiver.Requests(); len(got) != 2 || string(got[0].Body) != `{"a":1}` {
		t.Errorf("%d requests arrived, and the first has %s", len(got), got[0].Body)
	}
}
