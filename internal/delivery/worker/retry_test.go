package worker_test

import (
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

func TestRetriesAreNumberedAndEndAtTheLast(t *testing.T) {
	s := newScene(t, 4, soon, rig.Status(500), rig.Status(404), rig.Status(301, "Location", "/elsewhere"), rig.Status(502))
	s.StartWorker()
	d := s.WaitState(s.scope, s.PublishOne(s.scope), history.Failed)

	wantStory(t, d, "failed: 1/4 500, 2/4 404, 3/4 301, 4/4 502")
	s.wantRequests(4)
	if d.Latest().NextAttemptAt != nil || d.Next != nil || s.Count("owed_sends") != 0 {
		t.Errorf("something is owed after the last attempt: %+v", d)
	}
}

func TestNothingLeavesBeforeItsStoredDueTime(t *testing.T) {
	s := newScene(t, 3, 0.6, rig.Status(500))
	s.StartWorker()
	d := s.WaitState(s.scope, s.PublishOne(s.scope), history.Failed)

	for i, a := range d.Attempts[:2] {
		due := *a.NextAttemptAt
		// The stored duration is cut to whole milliseconds.
		if gap := due.Sub(a.EndedAt()).Truncate(time.Millisecond); gap != 600*time.Millisecond {
			t.Errorf("the gap after attempt %d is %s, want 600ms", i+1, gap)
		}
		if sent, arrived := d.Attempts[i+1].SentAt, s.receiver.Requests()[i+1].At; sent.Before(due) || arrived.Before(due) {
			t.Errorf("attempt %d was due at %s, left at %s and arrived at %s", i+2, due, sent, arrived)
		}
	}
}

func TestJitteredPredictionIsTheRowThatTheSchedulerObeys(t *testing.T) {
	s := newScene(t, 1, never, rig.Status(500))
	s.edit(endpoint.Fields{RetryPolicy: new("exponential")})
	s.publishMany(20)
	s.StartWorker()
	s.waitCount(20, "attempts")

	const gap = "(a.next_attempt_at - a.sent_at - a.duration_ms * interval '1 ms')"
	if n := s.Count(`attempts a JOIN owed_sends o USING (delivery_id)
		WHERE o.number = 2 AND o.due_at = a.next_attempt_at AND ` + gap + " BETWEEN '27 s' AND '33.001 s'"); n != 20 {
		t.Errorf("%d of 20 retries are due when their attempt says, within a tenth of 30 s", n)
	}
	if n := s.Count("(SELECT DISTINCT date_trunc('second', " + gap + ") FROM attempts a) gaps"); n < 2 {
		t.Error("every gap is the same, so there is no jitter")
	}
}

func TestRetryAfterStretchesTheGapUpToTheLongest(t *testing.T) {
	s := newScene(t, 2, 60)
	s.StartWorker()
	for _, c := range []struct {
		status int
		header string
		want   time.Duration
	}{
		{429, "120", 2 * time.Minute},
		{503, "120", 2 * time.Minute},
		{503, "5", time.Minute},
		{500, "120", time.Minute},
		{429, "soon", time.Minute},
		{429, "99999999999999999999", time.Hour},
	} {
		s.receiver.Script(rig.Status(c.status, "Retry-After", c.header))
		d := s.WaitState(s.scope, s.PublishOne(s.scope), history.Retrying)
		if gap := d.Next.DueAt.Sub(d.Latest().EndedAt()).Truncate(time.Millisecond); gap != c.want {
			t.Errorf("%d with Retry-After %s: the gap is %s, want %s", c.status, c.header, gap, c.want)
		}
		s.Exec("UPDATE endpoints SET retry_after_until = NULL") // or the next case would wait for this one
	}
}

func TestEveryTransportErrorCounts(t *testing.T) {
	s := newScene(t, 3, soon)
	s.edit(endpoint.Fields{URL: new("http://" + receiver.Refusing(t))})
	s.StartWorker()
	d := s.WaitState(s.scope, s.PublishOne(s.scope), history.Failed)

	wantStory(t, d, "failed: 1/3 connect, 2/3 connect, 3/3 connect")
	if text := *d.Latest().Error; !strings.Contains(text, "refused") {
		t.Errorf("the error is %q, want the transport's words", text)
	}
}

func TestNameThatResolvesLaterIsDelivered(t *testing.T) {
	s := newScene(t, 3, never)
	s.edit(endpoint.Fields{URL: new(strings.Replace(s.receiver.URL, "127.0.0.1", "hooks.test", 1))})
	s.StartWorker()
	id := s.PublishOne(s.scope)
	s.WaitState(s.scope, id, history.Retrying)
	s.DNS.Set("hooks.test", "127.0.0.1")
	s.makeDue()

	wantStory(t, s.WaitState(s.scope, id, history.Delivered), "delivered: 1/3 dns, 2/3 200")
}

func TestEditingAPolicyLeavesEarlierDeliveriesOnTheOldOne(t *testing.T) {
	s := newScene(t, 3, soon, rig.Status(500))
	earlier := s.PublishOne(s.scope)
	s.Policy("own", 2, soon)
	later := s.PublishOne(s.scope)
	s.StartWorker()

	wantStory(t, s.WaitState(s.scope, earlier, history.Failed), "failed: 1/3 500, 2/3 500, 3/3 500")
	wantStory(t, s.WaitState(s.scope, later, history.Failed), "failed: 1/2 500, 2/2 500")
}
