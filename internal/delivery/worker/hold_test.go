package worker_test

import (
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

func TestRetryAfterHoldsTheWholeEndpointInEveryWorker(t *testing.T) {
	s := newScene(t, 3, never, rig.Status(429, "Retry-After", "600"), rig.Status(500), rig.Status(200))
	s.edit(endpoint.Fields{MaxInFlight: new(1)})
	s.publishMany(600)
	s.StartWorker()
	s.StartWorker()
	testenv.Eventually(t, "the hold", func() bool { return s.Count("endpoints WHERE retry_after_until > now()") == 1 })
	waiting := s.PublishOne(s.scope)
	s.wantOnlyRequests(1)
	stats, err := sendqueue.ReadStats(t.Context(), s.DB)
	s.Must(err)
	due, _ := s.due()
	d := s.Delivery(s.scope, waiting)
	if n := s.Count("attempts"); n != 1 || stats.Late > 0 || len(due) > 0 {
		t.Fatalf("%d attempts were recorded; the queue is %v late, and wakes %q", n, stats.Late, due)
	}
	if d.State != history.Pending || d.Next.DueAt.Sub(d.CreatedAt) > time.Minute || d.Next.RetryAfterUntil.Sub(d.CreatedAt) < 9*time.Minute {
		t.Errorf("the delivery is %s, with %+v", d.State, d.Next)
	}

	// A replay goes, although its delivery's own send is due before it. Its failure changes nothing.
	s.replay(waiting)
	s.WaitAttempts(s.scope, waiting, 1)
	s.wantOnlyRequests(2)
	s.edit(endpoint.Fields{MaxInFlight: new(32)})
	_, err = s.Publisher.Test(t.Context(), s.scope, s.endpoint, "")
	s.Must(err)
	s.receiver.Wait(603)
}

func TestHoldEndsByItselfAtThePolicysLongestGapOrWithANewURL(t *testing.T) {
	s := newScene(t, 1, never, rig.Status(503, "Retry-After", "99999999"))
	s.StartWorker()
	first := s.WaitState(s.scope, s.PublishOne(s.scope), history.Failed)
	if s.Count("endpoints WHERE retry_after_until - $1 BETWEEN '-1 s' AND '1 s'", first.Attempts[0].EndedAt().Add(first.Policy.MaxGap)) != 1 {
		t.Errorf("the hold does not end with the longest gap of %v", first.Policy.MaxGap)
	}
	s.receiver.Script(rig.Status(429, "Retry-After", "1"), rig.Status(200))
	second := s.PublishOne(s.scope)
	s.edit(endpoint.Fields{URL: new(s.receiver.URL + "/other")})
	s.WaitState(s.scope, second, history.Failed)
	s.WaitState(s.scope, s.PublishOne(s.scope), history.Delivered)
	if got := s.receiver.Requests(); got[2].At.Sub(got[1].At) < 990*time.Millisecond {
		t.Errorf("the next event came %v after Retry-After: 1", got[2].At.Sub(got[1].At))
	}
}

func TestOnlyAnAutomaticAttemptUnderAPolicyThatHonoursItSetsAHold(t *testing.T) {
	s := newScene(t, 1, never, rig.Status(429, "Retry-After", "600"))
	s.edit(endpoint.Fields{RetryPolicy: new("fixed")})
	s.StartWorker()
	s.WaitAttempts(s.scope, s.PublishOne(s.scope), 1)

	s.edit(endpoint.Fields{RetryPolicy: new("exponential")})
	past := s.PublishPast(s.scope, s.endpoint, "a", "1", time.Hour, rig.Past{Status: 500, Ago: time.Hour})
	s.replay(past)
	s.WaitAttempts(s.scope, past, 2)
	test, err := s.Publisher.Test(t.Context(), s.scope, s.endpoint, "")
	s.Must(err)
	s.WaitAttempts(s.scope, test.Deliveries[0].ID, 1)
	other := s.Account("other")
	s.WaitAttempts(other, s.PublishTo(other, s.receiver.URL), 1)
	if n := s.Count("endpoints WHERE retry_after_until IS NOT NULL OR reduced_in_flight IS NOT NULL"); n != 0 {
		t.Errorf("%d endpoints were slowed down", n)
	}
}

func TestBare429LowersTheRequestsInFlightAndSuccessesRaiseThem(t *testing.T) {
	s := newScene(t, 1, never, rig.Status(429))
	s.StartWorker()
	s.publishMany(3)
	s.WaitIdle()
	reply, release := rig.Hold(200)
	s.receiver.Script(reply)
	s.publishMany(400)
	s.wantOnlyRequests(3 + 4) // in flight are 32, halved three times
	release()
	if s.WaitIdle(); s.Count("endpoints WHERE reduced_in_flight IS NULL") != 1 {
		t.Error("400 successes did not restore the pace")
	}
}

func TestRefusalThatMeansA429SlowsTheEndpointAsOneDoes(t *testing.T) {
	const teams = "Webhook message delivery failed with error: Microsoft Teams endpoint returned HTTP error "
	for name, c := range map[string]struct{ format, body, retryAfter, want string }{
		"Teams":           {"teams", teams + "429", "", "reduced_in_flight = 16 AND retry_after_until IS NULL"},
		"with a wait":     {"slack", `{"ok": false, "error": "ratelimited"}`, "600", "reduced_in_flight IS NULL AND retry_after_until > now()"},
		"another refusal": {"teams", teams + "403", "600", "reduced_in_flight IS NULL AND retry_after_until IS NULL"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 1, never, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Retry-After", c.retryAfter)
				_, _ = io.WriteString(w, c.body)
			})
			s.edit(endpoint.Fields{Format: &c.format})
			s.StartWorker()
			s.WaitAttempts(s.scope, s.PublishOne(s.scope), 1)
			s.WantCount(1, "endpoints WHERE "+c.want)
		})
	}
}
