package worker_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/jobs/retention"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

func TestRateLimitIsNeverExceededAcrossWorkers(t *testing.T) {
	s := newScene(t, 3, soon, rig.Status(500), rig.Status(200))
	s.edit(endpoint.Fields{RateLimit: new(10)})
	first := s.PublishOne(s.scope)
	s.publishMany(33)
	s.replay(first)
	_, err := s.Publisher.Test(t.Context(), s.scope, s.endpoint, "")
	s.Must(err)
	s.StartWorker()
	s.StartWorker()
	s.WaitIdle()

	got := s.receiver.Requests()
	if len(got) < 35 || s.Count("attempts") != len(got) || s.Count("attempts WHERE number > 2") > 0 {
		t.Fatalf("%d requests have %d attempts", len(got), s.Count("attempts"))
	}
	// The limiter assumes that a request arrives within half a second, so a slower one excuses a burst.
	for i := 10; i < len(got); i++ {
		if apart := got[i].At.Sub(got[i-10].At); apart < time.Second && s.Count("attempts WHERE duration_ms > 400") == 0 {
			t.Errorf("requests %d to %d arrived within %s", i-10, i, apart)
		}
	}
	if n := s.Count(`(SELECT sent_at - lag(sent_at, 10) OVER (ORDER BY sent_at) AS apart FROM attempts) w WHERE apart < '1 s'`); n > 0 {
		t.Errorf("%d times, eleven requests left within a second", n)
	}
}

func (s scene) publishNumbered(n int) (deliveries []string) {
	for i := range n {
		deliveries = append(deliveries, s.Publish(s.scope, "tick", fmt.Sprint(i)).Deliveries[0].ID)
	}
	return deliveries
}

func (s scene) wantBodies(want string) {
	s.t.Helper()
	var got []string
	for _, r := range s.receiver.Requests() {
		got = append(got, string(r.Body))
	}
	if strings.Join(got, " ") != want {
		s.t.Errorf("the receiver got %v, want %s", got, want)
	}
}

func TestOrderHoldsThroughFailuresAndMovesOnAfterTheLast(t *testing.T) {
	fail, ok := rig.Status(500), rig.Status(200)
	s := newScene(t, 3, soon, ok, fail, fail, ok, fail, fail, fail, ok)
	s.edit(endpoint.Fields{Ordered: new(true)})
	s.StartWorker()
	s.StartWorker()
	s.publishNumbered(6)
	s.WaitIdle()
	s.wantBodies("0 1 1 1 2 2 2 3 4 5")
}

func TestOrderedEndpointGetsOneAtATimeWhilePublishersRace(t *testing.T) {
	var inFlight atomic.Int32
	s := newScene(t, 1, soon, func(http.ResponseWriter, *http.Request) {
		defer inFlight.Add(-1)
		if inFlight.Add(1) > 1 {
			t.Error("two requests are in flight")
		}
	})
	s.edit(endpoint.Fields{Ordered: new(true)})
	s.StartWorker()
	s.StartWorker()
	s.publishMany(80)
	s.WaitIdle()
	feed, err := history.FeedOptions{}.Read(t.Context(), s.DB, s.scope, keyset.Request{Limit: 100})
	s.Must(err)
	for i, r := range s.receiver.Wait(80) {
		if got := r.Header.Get("webhook-id"); got != feed.Events[i].ID {
			t.Fatalf("request %d is %s, and event %d is %s", i, got, i, feed.Events[i].ID)
		}
	}
}

// blockedQueue gives an ordered endpoint three events, of which the first has failed and waits an hour.
func blockedQueue(t *testing.T) (scene, []string) {
	s := newScene(t, 5, never, rig.Status(500), rig.Status(200))
	s.edit(endpoint.Fields{Ordered: new(true)})
	queue := s.publishNumbered(3)
	s.StartWorker()
	s.StartWorker()
	s.WaitState(s.scope, queue[0], history.Retrying)
	return s, queue
}

func TestReplayBypassesAnOrderedQueueAndItsSuccessAtTheFrontUnblocksIt(t *testing.T) {
	s, queue := blockedQueue(t)
	if d := s.Delivery(s.scope, queue[1]); !d.Next.Blocked || d.NextAttemptAt() != nil {
		t.Errorf("the second delivery is owed %+v", d.Next)
	}
	s.replay(queue[2])
	s.WaitState(s.scope, queue[2], history.Delivered)
	s.wantRequests(2)
	s.replay(queue[0])
	s.WaitIdle()
	s.wantBodies("0 2 0 1")
}

func TestOnlyTheFrontCanBeSkippedAndTheRestFollowInOrder(t *testing.T) {
	s, queue := blockedQueue(t)
	if err := resend.Skip(t.Context(), s.DB, s.Waker.Wake, s.scope, queue[1]); !fault.Is(err, fault.KindConflict) {
		t.Errorf("skipping the second gives %v", err)
	}
	s.Must(resend.Skip(t.Context(), s.DB, s.Waker.Wake, s.scope, queue[0]))
	s.WaitIdle()
	s.wantBodies("0 1 2")
	s.WaitState(s.scope, queue[0], history.Failed)
	s.CheckCaches()
}

func TestSwitchingOrderOffUnblocksTheQueue(t *testing.T) {
	s, queue := blockedQueue(t)
	s.edit(endpoint.Fields{Ordered: new(false)})
	s.WaitState(s.scope, queue[1], history.Delivered)
	s.WaitState(s.scope, queue[2], history.Delivered)
	s.WaitState(s.scope, queue[0], history.Retrying)
}

func TestOrderedQueueMovesOnWhenRetentionRemovesItsFirstEvent(t *testing.T) {
	s, queue := blockedQueue(t)
	// A trigger keeps events immutable, so triggers are off while the first is back-dated.
	s.Exec(`SET LOCAL session_replication_role = replica;
		UPDATE events SET created_at = now() - interval '100 days' WHERE sequence = (SELECT min(sequence) FROM events)`)
	s.Must(retention.Prune(t.Context(), s.DB, s.Jobs().Keep))
	if s.Count("deliveries WHERE id = $1", queue[0]) > 0 {
		t.Fatal("retention kept the first delivery")
	}
	s.Must(s.Jobs().Once(t.Context()))
	s.WaitIdle()
	s.wantBodies("0 1 2")
}
