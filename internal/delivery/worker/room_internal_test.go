package worker

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/delivery/wakeup"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// noon stands in for the clock.
var noon = time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)

var (
	succeeded = attempt.Outcome{Status: new(int32(200)), Duration: new(time.Millisecond)}
	refused   = attempt.Failure(attempt.Connect, "", time.Millisecond)
	timedOut  = attempt.Failure(attempt.ReadTimeout, "", time.Second)
)

// crowdOf makes accounts with one endpoint each, whose attempts went as given.
func crowdOf(name string, accounts int, outcomes ...attempt.Outcome) (endpoints []*standing) {
	for n := range accounts {
		e := &standing{id: fmt.Sprint(name, n), account: fmt.Sprint(name, n)}
		for _, o := range outcomes {
			e.learn(o, noon)
		}
		endpoints = append(endpoints, e)
	}
	return endpoints
}

// slotsFor wakes endpoints, and returns the slots that anything in the queues then gets.
func (r *room) slotsFor(endpoints []*standing, reason wakeup.Reason) []*slot {
	r.wake(endpoints, reason, noon)
	slots, _ := r.serve(noon, false)
	r.begin(slots)
	return slots
}

func TestNoCrowdKeepsAFreshEventFromAnEndpointThatAnswers(t *testing.T) {
	r := newRoom()
	for _, c := range []struct {
		name     string
		outcomes []attempt.Outcome
		reason   wakeup.Reason
		gets     int
		full     sendqueue.Crowd
	}{
		{"failing", []attempt.Outcome{refused, refused, refused}, wakeup.Asked, 128, sendqueue.Failing},
		{"hanging", []attempt.Outcome{timedOut}, wakeup.Asked, 256, sendqueue.Hanging},
		{"unknown, with a backlog", nil, wakeup.Due, 256, sendqueue.Backlog},
		{"answering, with a backlog", []attempt.Outcome{succeeded}, wakeup.Due, 128, sendqueue.Backlog},
		{"unknown", nil, wakeup.Asked, 256, sendqueue.Unanswered},
	} {
		// Each crowd keeps what it gets, except the one that answers.
		slots := r.slotsFor(crowdOf(c.name, 3000, c.outcomes...), c.reason)
		if len(slots) != c.gets || !slices.Contains(r.crowds(), c.full) {
			t.Errorf("3,000 endpoints that are %s got %d slots, and the worker is full of %v; want %d and %s", c.name, len(slots), r.crowds(), c.gets, c.full)
		}
		if r.queues[backlogAnswering].length > 0 {
			r.queues[backlogAnswering] = queue{}
			r.free(true, slots...)
		}
		fresh := r.slotsFor(crowdOf("healthy", 100, succeeded), wakeup.Asked)
		if len(fresh) != 100 {
			t.Errorf("beside those that are %s, %d of 100 fresh events found room", c.name, len(fresh))
		}
		r.free(true, fresh...)
	}
	if n := len(r.slotsFor(crowdOf("healthy", 3000, succeeded), wakeup.Asked)); r.used[0].slots != maxInFlight || !slices.Contains(r.crowds(), sendqueue.Requests) {
		t.Errorf("%d fresh events make %d slots in all, and the worker is full of %v", n, r.used[0].slots, r.crowds())
	}
}

func TestEndpointsThatHangTakeTurnsAndOneSuccessEndsThat(t *testing.T) {
	r, crowd := newRoom(), crowdOf("hanging", 600, timedOut)
	slots, turns := r.slotsFor(crowd, wakeup.Due), map[*standing]int{}
	for range 2 * len(crowd) {
		s := slots[0]
		turns[s.endpoint]++
		if r.keep(s, timedOut, noon) {
			t.Fatal("an endpoint that hung kept its slot while others wait")
		}
		r.free(false, s)
		slots = append(slots[1:], r.slotsFor([]*standing{s.endpoint}, wakeup.Due)...)
	}
	if i := slices.IndexFunc(crowd, func(e *standing) bool { return turns[e] != 2 }); i >= 0 {
		t.Errorf("in two rounds, endpoint %d had %d turns", i, turns[crowd[i]])
	}
	if s := slots[0]; !r.keep(s, succeeded, noon) || s.class != backlogAnswering {
		t.Errorf("after a success, the endpoint's slot is of class %d", s.class)
	}
}

func TestEndpointThatAPersonTriesGoesAheadOfThoseThatHang(t *testing.T) {
	r, crowd := newRoom(), crowdOf("hanging", 600, timedOut)
	r.slotsFor(crowd, wakeup.Due)
	last := crowd[len(crowd)-1:]
	if published := r.slotsFor(last, wakeup.Asked); len(published) > 0 {
		t.Error("a publish took it past the others")
	}
	tried := r.slotsFor(last, wakeup.Probed)
	if len(tried) != 1 || r.keep(tried[0], timedOut, noon) {
		t.Errorf("it got %d slots, want one, which it gives up if it still hangs", len(tried))
	}
}

func TestLargePayloadsOfACrowdThatHangsLeaveBytesForOthers(t *testing.T) {
	r := newRoom()
	admitted := func(slots []*slot) (n int) {
		for _, s := range slots {
			owed := sendqueue.Send{EventID: s.endpoint.id, DueAt: noon, LeasedAt: &noon}
			if r.admit(&lease{Leased: sendqueue.Leased{OwedSend: owed, PayloadSize: 1 << 20}}, s, s) {
				n++
			}
		}
		return n
	}
	hanging, unknown := admitted(r.slotsFor(crowdOf("hanging", 80, timedOut), wakeup.Asked)), admitted(r.slotsFor(crowdOf("unknown", 80), wakeup.Asked))
	if healthy := admitted(r.slotsFor(crowdOf("healthy", 80, succeeded), wakeup.Asked)); hanging != 16 || unknown != 40 || healthy != 8 {
		t.Errorf("%d MiB went to endpoints that hang, %d to unknown ones and %d to those that answer; want 16, 40 and 8", hanging, unknown, healthy)
	}
}

func TestQueueIsBoundedAndHoldsAnEndpointOnce(t *testing.T) {
	r, crowd := newRoom(), crowdOf("a", maxQueued+500)
	for _, endpoints := range [][]*standing{crowd[:100], crowd[:100], crowd} {
		r.wake(endpoints, wakeup.Due, noon)
		if got, want := r.queues[backlogSilent].length, min(len(endpoints), maxQueued); got != want {
			t.Errorf("%d endpoints wait, want %d", got, want)
		}
	}
}
