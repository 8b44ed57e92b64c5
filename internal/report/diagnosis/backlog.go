package diagnosis

import (
	"net/http"
	"slices"

	"github.com/waybill-project/waybill/internal/base/numtext"
	"github.com/waybill-project/waybill/internal/delivery/hold"
	"github.com/waybill-project/waybill/internal/platform/hide"
	"github.com/waybill-project/waybill/internal/report/health"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
	"github.com/waybill-project/waybill/internal/webhook/cloud"
)

// mostReasons is how many of a backlog's reasons are worded.
const mostReasons = 3

func (e Endpoint) backlogSize() Part {
	return cappedEvents(e.Backlog.Events, health.BacklogCap)
}

// needsRecovery reports whether a working endpoint has undelivered events that no other finding accounts for.
func (e Endpoint) needsRecovery(blocked bool) bool {
	if !e.Recoverable() {
		return false
	}
	left := e.Backlog.Events
	if e.Dropped != nil {
		left -= e.Backlog.FilterFailures
	}
	// The head of a blocked queue is undelivered too.
	if blocked {
		left--
	}
	return left > 0
}

func theirs(r health.Reason) bool { return r.Last != nil && !r.Ours() }

func rejected(r health.Reason) bool { return r.Last != nil && r.Last.Rejected() }

func unmade(r health.Reason) bool { return r.Last != nil && r.Last.FailedWith(attempt.Transform) }

func unreadable(r health.Reason) bool { return r.Last != nil && r.Last.Unreadable() }

// undelivered is for the events that a working endpoint has missed.
func (e Endpoint) undelivered() Finding {
	b := e.Backlog
	headline := "{} since {} {} undelivered."
	// An endpoint that only rejected some events was never down.
	wasDown := slices.ContainsFunc(b.Reasons, func(r health.Reason) bool { return theirs(r) && !rejected(r) && !unmade(r) })
	worked := e.LastSuccessAt != nil && e.LastSuccessAt.After(b.Since)
	if e.Failures != nil && e.PassedTest() || worked && wasDown {
		headline = "Working again. " + headline
	}
	f := e.finding(Undelivered, backlogVerdict(*b), Recover, say(headline, e.backlogSize(), minute(b.Since), agree(b.Events, "is", "are")))
	e.addReasons(&f)
	e.addDisableWarning(&f)
	if e.Queue.RecoveryID == nil {
		e.addHowToRecover(&f)
		if slices.ContainsFunc(b.Reasons, unreadable) {
			f.add(General, "A payload that we could not decrypt is sent only once we have restored it.")
		}
		return f
	}
	f.Step = Watch
	if wait := e.recoveryWait(); wait != nil {
		f.Lines = append(f.Lines, Line{General, wait})
	} else {
		f.add(General, "A recovery is sending to it now.")
	}
	return f
}

func backlogVerdict(b health.Backlog) Verdict {
	switch {
	case slices.ContainsFunc(b.Reasons, theirs):
		return Theirs
	case slices.ContainsFunc(b.Reasons, health.Reason.Ours):
		return Ours
	case b.Deliveries() == 0:
		return NotSubscribed
	}
	return SwitchedOff
}

func (e Endpoint) addHowToRecover(f *Finding) {
	b := e.Backlog
	needsFix := slices.ContainsFunc(b.Reasons, func(r health.Reason) bool {
		return theirs(r) && (unmade(r) || r.Last.HasStatus(http.StatusRequestEntityTooLarge))
	})
	switch n := e.backlogHold(); {
	case n != nil && b.Retrying == b.Events:
		f.add(General, "Retries are still coming. Some wait, and so does Recover, because {}.", whyHeld(*n))
	case n != nil:
		f.add(General, "Recover has to wait, because {}. Events with no attempts left are not sent when that ends, so use Recover then.", whyHeld(*n))
	case needsFix:
		f.add(General, "This needs a fix from you. After that, use Recover.")
		if slices.ContainsFunc(b.Reasons, unmade) {
			f.Mends = hide.Transforms
		}
	case b.Deliveries() == 0:
		f.add(General, "Recover sends those that its present filter takes.")
	case b.Retrying == b.Events && slices.ContainsFunc(b.Reasons, rejected):
		f.add(General, "Retries are still coming. Recover sends now.")
	case b.Retrying == b.Events:
		f.add(General, "Retries are still coming, so you may wait. Recover sends now.")
	case b.Retrying == 0:
		f.add(General, "No more attempts are coming, unless you recover.")
	default:
		f.add(General, "Some have no more attempts coming, unless you recover.")
	}
}

// backlogHold returns a hold on any of the undelivered events, or nil.
func (e Endpoint) backlogHold() *hold.Notice {
	for _, eventType := range e.Backlog.EventTypes {
		if n := e.Queue.Holds.Of(eventType); n != nil {
			return n
		}
	}
	return nil
}

func (e Endpoint) addReasons(f *Finding) {
	b := e.Backlog
	subject := func(n int64) Part {
		if n == b.Events {
			return agree(n, "It", "They")
		}
		return plain(numtext.Number(n))
	}
	for _, r := range b.Reasons[:min(len(b.Reasons), mostReasons)] {
		who := subject(r.Events)
		if b.Deliveries() > health.BacklogSample {
			who.Words += " of the oldest " + numtext.Number(health.BacklogSample)
		}
		f.Lines = append(f.Lines, Line{Cause, whyUndelivered(e.Endpoint.Kind, who, r)})
	}
	if n := b.FilterFailures; n > 0 {
		f.add(Cause, "{} {} not sent, because its filter failed on {}.", subject(n), agree(n, "was", "were"), agree(n, "it", "them"))
	}
}

func whyUndelivered(to cloud.Kind, who Part, r health.Reason) Text {
	was := agree(r.Events, "was", "were")
	switch {
	case r.SkippedInQueue:
		return say("{} {} skipped in its queue.", who, was)
	case r.Last == nil:
		return say("{} {} not sent, because the endpoint was disabled.", who, was)
	case r.Last.Ours():
		return say("{} {} "+ourFault(*r.Last)+arrival(*r.Last), who, was)
	case r.Ours():
		return slices.Concat(say("{} last got {}. ", who, badge(*r.Last)), together(*r.Incident), say(" So that was probably our fault."))
	case r.Incident != nil:
		return slices.Concat(say("{} last got {}. ", who, badge(*r.Last)), together(*r.Incident))
	case unmade(r):
		return say("{} {} not sent, because the transform failed.", who, was)
	case rejected(r):
		return say("{} {} rejected with {}. {}", who, was, badge(*r.Last), plain(Advice(to, *r.Last)))
	}
	return say("{} last got {}.", who, badge(*r.Last))
}
