package diagnosis

import (
	"net/http"
	"slices"

	"github.com/waybill-project/waybill/internal/base/numtext"
	"github.com/waybill-project/waybill/internal/report/health"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// mostReasons is how many of a backlog's reasons are worded.
const mostReasons = 3

func (e Endpoint) backlogSize() Part {
	return cappedEvents(e.Backlog.Events, health.BacklogCap)
}

// undelivered is for the events that a working endpoint has missed.
func (e Endpoint) undelivered() Finding {
	b := e.Backlog
	some := func(is func(health.Reason) bool) bool { return slices.ContainsFunc(b.Reasons, is) }
	rejected := func(r health.Reason) bool { return r.Last != nil && r.Last.Rejected() }
	ours := func(r health.Reason) bool { return r.Last != nil && r.Last.Ours() }
	unmade := func(r health.Reason) bool { return r.Last != nil && r.Last.FailedWith(attempt.Transform) }

	headline := "{} since {} {} undelivered."
	// An endpoint that only rejected some events was never down.
	if worked := e.LastSuccessAt != nil && e.LastSuccessAt.After(b.Since); e.Failures != nil && e.PassedTest() ||
		worked && some(func(r health.Reason) bool { return r.Last != nil && !rejected(r) && !ours(r) && !unmade(r) }) {
		headline = "Working again. " + headline
	}
	f := e.finding(Undelivered, SwitchedOff, Recover, say(headline, e.backlogSize(), minute(b.Since), agree(b.Events, "is", "are")))
	if some(func(r health.Reason) bool { return r.Last != nil && !ours(r) }) {
		f.Verdict = Theirs
	} else if some(ours) {
		f.Verdict = Ours
	}
	e.addReasons(&f)
	e.addDisableWarning(&f)
	switch {
	case e.Queue.RecoveryID != nil:
		f.Step = Watch
		f.add(General, "A recovery is sending to it now.")
	case some(unmade), some(func(r health.Reason) bool { return r.Last != nil && r.Last.HasStatus(http.StatusRequestEntityTooLarge) }):
		f.add(General, "This needs a fix from you. After that, use Recover.")
	case b.Retrying == b.Events && some(rejected):
		f.add(General, "Retries are still coming. Recover sends now.")
	case b.Retrying == b.Events:
		f.add(General, "Retries are still coming, so you may wait. Recover sends now.")
	case b.Retrying == 0:
		f.add(General, "No more attempts are coming, unless you recover.")
	default:
		f.add(General, "Some have no more attempts coming, unless you recover.")
	}
	return f
}

func (e Endpoint) addReasons(f *Finding) {
	b := e.Backlog
	for _, r := range b.Reasons[:min(len(b.Reasons), mostReasons)] {
		who, was := plain(numtext.Number(r.Events)), agree(r.Events, "was", "were")
		if b.Events > health.BacklogSample {
			who.Words += " of the oldest " + numtext.Number(health.BacklogSample)
		} else if r.Events == b.Events {
			who = agree(r.Events, "It", "They")
		}
		switch {
		case r.SkippedInQueue:
			f.add(Cause, "{} {} skipped in its queue.", who, was)
		case r.Last == nil:
			f.add(Cause, "{} {} not sent, because the endpoint was disabled.", who, was)
		case r.Last.Ours():
			f.add(Cause, "{} {} "+ourFault(*r.Last)+arrival(*r.Last), who, was)
		case r.Last.FailedWith(attempt.Transform):
			f.add(Cause, "{} {} not sent, because the transform failed.", who, was)
		case r.Last.Rejected():
			f.add(Cause, "{} {} rejected with {}. {}", who, was, badge(*r.Last), plain(Advice(*r.Last)))
		default:
			f.add(Cause, "{} last got {}.", who, badge(*r.Last))
		}
	}
}
