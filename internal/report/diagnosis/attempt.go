package diagnosis

import (
	"strings"

	"github.com/waybill-project/waybill/internal/base/numtext"
	"github.com/waybill-project/waybill/internal/base/timetext"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/report/past"
	"github.com/waybill-project/waybill/internal/sendqueue"
)

// AdviceOn says what happened in one of the delivery's attempts, and where to look. It is empty for a success.
func (d Delivery) AdviceOn(a history.Attempt, sources Sources) string {
	if a.Succeeded() || d.record.Incidents.Excusing(d.AsFailure(a)) == nil {
		return sources.Advice(d.To.Kind, a.Outcome)
	}
	return strings.TrimSpace(OutcomeAt(d.To.Kind, a.Outcome).Headline + " Many unrelated endpoints failed in the same way at this time, so it was probably our fault.")
}

// Lateness says how long after its due time an automatic attempt left, and what held
// then. It is empty for one that left on time.
func (d Delivery) Lateness(waited past.Period) string {
	if waited.Length() <= sendqueue.LateAfter {
		return ""
	}
	late := "It left " + timetext.Span(waited.Length()) + " after its due time"
	if stops := d.record.StopsOf(d.EventType, waited); len(stops) > 0 {
		if waited.Length()-stops.Length() <= sendqueue.LateAfter {
			return late + ": " + stopped(stops).Words
		}
		late += ". For part of that time it could not be sent: " + stopped(stops).Words
	}
	switch then := d.record.At(waited.From); {
	case then == nil && !d.Destination.Callback:
		return late + ". We have no record of the endpoint's settings at that time"
	case then != nil && then.Ordered:
		return late + ". It may have waited behind earlier events, which the endpoint then took in order"
	case then != nil && then.RateLimit != nil:
		return late + ". It may have waited for the endpoint's rate limit, which was then " + numtext.Number(*then.RateLimit) + " a second"
	}
	return late
}
