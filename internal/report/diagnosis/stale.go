package diagnosis

import (
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/report/past"
)

// stale is for a delivery whose event's time ran out. It says what the time went on.
func (d deliveryEvidence) stale(f *Finding) {
	f.Kind, f.Verdict, f.Step, f.Headline = Stale, RanOutOfTime, Nothing, say("Not delivered before it went stale, at {}.", second(*d.StaleAt))
	failed, then := failures(d.Delivery), d.record.At(*d.StaleAt)
	switch stops := d.record.StopsOf(d.EventType, past.Period{From: d.CreatedAt, Until: *d.StaleAt}); {
	case d.staleBehind == "downgrade" || d.unconverted:
		f.Verdict = Ours
		f.add(Cause, "We could not convert it, or an event before it in its queue, to the endpoint's version. That is our fault.")
	case len(failed) > 0:
		f.Verdict = Theirs
		d.addLastResult(f)
		d.addLastCause(f, failed[len(failed)-1])
	case d.StaleBy(d.CreatedAt):
		f.Verdict = Ours
		f.add(Cause, "Its time had run out before we could publish it.")
	case len(d.Attempts) > 0:
		f.Verdict = Ours
		f.add(Cause, "It was "+ourFault(d.Latest().Outcome)+arrival(d.Latest().Outcome))
	case d.staleBehind == "failure":
		f.Verdict = Theirs
		f.add(Cause, "It waited in order behind an earlier event, which had failed.")
	case len(stops) > 0:
		if f.Verdict = SwitchedOff; 2*stops.Of(past.Held).Length() > stops.Length() {
			f.Verdict = Ours
		}
		f.add(Cause, "It could not be sent: {}.", stopped(stops))
	case then != nil && then.Status == endpoint.Deleted:
		f.Verdict = SwitchedOff
		f.add(Cause, "The endpoint had been deleted.")
	case d.staleBehind == "queue":
		f.add(Cause, "It waited in order behind earlier events.")
	default:
		f.add(Cause, "It was still waiting for its turn.")
	}
	if d.Replay != nil {
		f.Kind, f.Step = Replaying, Wait
		return
	}
	f.add(Repair, "No retry or recovery sends a stale event. A replay does, if it is still of use.")
}

// addDeadline is for a delivery that can still go stale.
func (d deliveryEvidence) addDeadline(f *Finding) {
	if d.StaleAt == nil || d.Next == nil && d.State != history.Failed && d.State != history.Skipped || d.StaleBy(d.now) {
		return
	}
	if last := d.Latest(); d.State == history.Failed && d.cancelled == nil && last.Number != nil && int(*last.Number) < d.Policy.MaxAttempts {
		f.add(General, "The event goes stale at {}, before another attempt would be due.", second(*d.StaleAt))
		return
	}
	f.add(General, "The event goes stale at {}. No retry, resume or recovery sends it after that.", second(*d.StaleAt))
}
