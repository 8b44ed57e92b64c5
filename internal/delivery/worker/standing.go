package worker

import (
	"time"

	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

const (
	// An endpoint counts as answering for so long after a result. A short time keeps
	// out most of a crowd that worked until a moment ago, and now hangs.
	answeringFor = 2 * time.Second
	// A send that has waited this long past its due time is part of a backlog.
	backlogAfter = time.Second
	// After a wake-up, an endpoint that answers is served as fresh for so long even if it has a
	// backlog. Otherwise one with live traffic, once behind, would never catch up among a crowd.
	liveFor = 250 * time.Millisecond
	// A failure that takes this long marks its endpoint as hanging, and so many quick ones in a row mark it as failing.
	hangsAfter    = 2 * time.Second
	failuresInRow = 3
)

// class is what a worker expects of an endpoint's next request. Each class has its own queue, and its own limits.
type class uint8

// "Fresh" sends were asked for a moment ago, as by a publish. A "silent" endpoint has not answered lately, so it may hang.
const (
	freshAnswering class = iota
	freshSilent
	backlogAnswering
	backlogSilent
	failing
	hanging
	classes
)

func (c class) isBacklog() bool { return c >= backlogAnswering }

func (c class) answers() bool { return c == freshAnswering || c == backlogAnswering }

// limit bounds the requests of some classes, from their lease until their result is recorded.
type limit struct {
	of     sendqueue.Crowd
	slots  int
	covers func(class) bool
}

// maxInFlight is the most requests that a process has leased and not recorded, and so the most that its death can repeat.
const maxInFlight = 1024

// No crowd of one sort can fill the first limit, so a fresh event to an endpoint that answers always finds room.
var limits = [...]limit{
	{sendqueue.Requests, maxInFlight, func(class) bool { return true }},
	{sendqueue.Unanswered, 896, func(c class) bool { return !c.answers() }},
	{sendqueue.Backlog, 768, class.isBacklog},
	{sendqueue.Backlog, 640, func(c class) bool { return c.isBacklog() && !c.answers() }},
	{sendqueue.Hanging, 256, func(c class) bool { return c == hanging }},
	{sendqueue.Failing, 128, func(c class) bool { return c == failing }},
}

// bytes bounds the large payloads that those requests hold. One of up to sendqueue.InlineBytes counts as its slot alone.
func (l limit) bytes() int { return l.slots * (64 << 10) }

// standing is what this process knows of an endpoint. The lock of room guards it.
type standing struct {
	id, account string
	// hung is true if its latest result was a slow failure. failures counts those since its latest success.
	hung       bool
	failures   int
	answeredAt time.Time
	// askedAt is when something other than the scheduler woke it, or zero if it has been idle since.
	askedAt time.Time
	// behind is true if its latest lease was late.
	behind bool
	// slots counts those that it holds. It has held some, with no result, since busySince.
	slots     int
	busySince time.Time
	// queued has a bit for each class in whose queue it is, until that claim has begun.
	queued uint8
}

func (s *standing) class(now time.Time) class {
	backlog := s.behind || s.askedAt.IsZero()
	switch answering := now.Sub(s.answeredAt) < answeringFor; {
	case s.hung:
		return hanging
	case s.failures >= failuresInRow:
		return failing
	case answering && backlog && now.Sub(s.askedAt) > liveFor:
		return backlogAnswering
	case answering:
		return freshAnswering
	case backlog || s.slots > 0 && now.Sub(s.busySince) > backlogAfter:
		return backlogSilent
	}
	return freshSilent
}

// learn takes a result. One success is enough to be served as any other again.
func (s *standing) learn(o attempt.Outcome, now time.Time) {
	if o.Duration == nil { // we interrupted it
		return
	}
	s.answeredAt, s.busySince = now, now
	if o.Succeeded() {
		s.hung, s.failures = false, 0
		return
	}
	s.hung = *o.Duration >= hangsAfter || o.FailedWith(attempt.ReadTimeout) || o.FailedWith(attempt.ConnectTimeout)
	s.failures++
}

// rest notes that nothing is due to the endpoint.
func (s *standing) rest() {
	s.behind = false
	if s.queued == 0 {
		s.askedAt = time.Time{}
	}
}
