package diagnosis

import (
	"fmt"
	"slices"

	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/report/incident"
	"github.com/waybill-project/waybill/internal/report/past"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

func (d deliveryEvidence) delivered(f *Finding) {
	success := d.FirstSuccess()
	how := "by a " + string(success.Trigger)
	if success.Number != nil {
		how = fmt.Sprintf("on attempt %d of %d", *success.Number, *success.Of)
	}
	f.Kind, f.Verdict, f.Step = Delivered, AllDelivered, Nothing
	f.Headline = say("Delivered "+how+", {} after the event.", span(success.EndedAt().Sub(d.CreatedAt)))
	f.add(LastResult, "It was delivered at {}, when {} answered {}.", second(success.SentAt), receiver(d.to.Kind), badge(success.Outcome))
	if failed := failures(d.Delivery); len(failed) > 0 {
		d.addEarlierFailures(f, failed, past.Period{From: failed[0].SentAt, Until: success.SentAt})
	}
	if stops := d.record.StopsOf(d.EventType, past.Period{From: d.CreatedAt, Until: success.SentAt}); len(stops) > 0 {
		f.add(General, "Before it was delivered, {}.", stopped(stops))
	}
}

func (d deliveryEvidence) addEarlierFailures(f *Finding, failed []history.Attempt, failing past.Period) {
	attempts := count(len(failed), "attempt", "attempts")
	var excuse *incident.Incident
	var excused int
	for _, a := range failed {
		if i := d.record.Incidents.Excusing(d.AsFailure(a)); i != nil {
			excuse = i
			excused++
		}
	}
	switch {
	case excused == len(failed):
		f.add(General, "{} failed first.", attempts)
		f.addAfter(Cause, together(*excuse), "So that was probably our fault, and not your server's.")
	case excused > 0:
		f.add(General, "{} failed first.", attempts)
		f.addAfter(Cause, together(*excuse), "So {} probably our fault.", count(excused, "of them was", "of them were"))
	case d.record.URLChanged(failing):
		f.add(General, "{} failed first, and the endpoint's URL was then changed.", attempts)
	case d.wasDown(failed, failing):
		f.add(General, "{} failed first. The receiver was down for up to {}, from the first failure to this success.", attempts, span(failing.Length()))
	default:
		f.add(General, "{} failed first.", attempts)
	}
}

// wasDown reports whether the failures show a receiver that was down, for no longer than they and their success span.
func (d deliveryEvidence) wasDown(failed []history.Attempt, failing past.Period) bool {
	// A receiver that answers 4xx is up, and one that was never asked may have been.
	mayHaveBeenUp := slices.ContainsFunc(failed, func(a history.Attempt) bool {
		return a.Status != nil && *a.Status < 500 || a.FailedWith(attempt.Auth) || a.FailedWith(attempt.Transform)
	})
	return !mayHaveBeenUp && !d.othersAccepted && len(d.record.StopsOf(d.EventType, failing)) == 0
}
