package diagnosis

import (
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/delivery/hold"
	"github.com/waybill-project/waybill/internal/report/history"
)

// An account counts as quiet when nothing has been published for this long.
const quietAfter = 24 * time.Hour

// Evidence is what is known of a whole account, or about one of its endpoints.
type Evidence struct {
	Now       time.Time
	Endpoints []Endpoint
	// Deliveries are the latest ones. Undelivered are earlier ones that did not arrive.
	Deliveries, Undelivered []Delivery
	Unsent                  []history.Unsent
	// Latest is the account's latest event, if it has one.
	Latest *history.Event
	Holds  hold.Notices
	// Late holds how late our own queue is for each endpoint that waits on it.
	Late map[string]time.Duration
}

// Findings lists what the evidence says, the most pressing first. There is always one.
func (a Evidence) Findings() (found []Finding) {
	for _, n := range a.Holds {
		if a.feels(n) {
			found = append(found, OfHold(n))
		}
	}
	// An endpoint is explained once a finding says why its events have not arrived.
	explained := map[string]bool{}
	for _, e := range a.Endpoints {
		if late := a.Late[e.Endpoint.ID]; late > 0 {
			f := e.finding(QueueLate, Ours, Wait, say("Our queue is {} behind.", span(late)))
			f.add(General, "The delay is ours. Nothing is lost, and you need do nothing.")
			found, explained[e.Endpoint.ID] = append(found, f), true
		}
	}
	for _, c := range Concerns(a.Endpoints...) {
		if v := c.Finding.Verdict; v != "" {
			found = append(found, c.Finding)
			explained[c.Finding.Subject.ID] = explained[c.Finding.Subject.ID] || v != NotSubscribed
		}
	}
	var delivered, waiting int
	for _, d := range slices.Concat(a.Deliveries, a.Undelivered) {
		switch v := d.Finding.Verdict; {
		case d.Test:
		case v == AllDelivered:
			delivered++
		case heldByUs(d) && a.Holds.Of(d.EventType) != nil: // the hold's own finding says it
		case v == OnItsWay:
			waiting++
		case !explained[d.Destination.ID]:
			found, explained[d.Destination.ID] = append(found, d.Finding), true
		}
	}
	if len(a.Unsent) > 0 {
		found = append(found, OfUnsent(a.Unsent...))
	}
	if quiet := a.quiet(); quiet != nil {
		found = append(found, *quiet)
	}
	if len(found) == 0 {
		return []Finding{summary(delivered, waiting)}
	}
	return ByVerdict(found)
}

func heldByUs(d Delivery) bool {
	return d.State == history.Held && d.Destination.Status != endpoint.Paused && d.Finding.Verdict != WithdrawnByUs
}

// feels reports whether a hold is keeping anything back here. One that is not explains nothing.
func (a Evidence) feels(n hold.Notice) bool {
	var waiting []string
	for _, e := range a.Endpoints {
		if e.Health.Status == endpoint.Active {
			waiting = append(waiting, e.Queue.HeldTypes...)
		}
	}
	for _, d := range slices.Concat(a.Deliveries, a.Undelivered) {
		if heldByUs(d) {
			waiting = append(waiting, d.EventType)
		}
	}
	// An account with no endpoint reads the feed, which waits for a hold too.
	if len(a.Endpoints) == 0 {
		for _, u := range a.Unsent {
			waiting = append(waiting, u.Type)
		}
	}
	return n.Suspension || slices.ContainsFunc(waiting, func(eventType string) bool { return eventtype.Matches(n.EventTypes, eventType) })
}

func (a Evidence) quiet() *Finding {
	f := &Finding{Kind: Quiet, Verdict: NothingPublished, Step: Nothing, Subject: Subject{Kind: id.Event}}
	switch {
	case a.Latest == nil:
		f.Headline = say("No event has been published for your account in the time that we keep them, so there was nothing to send.")
	case a.Now.Sub(a.Latest.CreatedAt) > quietAfter:
		f.Headline = say("No event has been published for your account since {}, so there has been nothing new to send.", second(a.Latest.CreatedAt))
	default:
		return nil
	}
	return f
}

// summary is for an account in which nothing has gone wrong. It says how much was looked at.
func summary(delivered, waiting int) Finding {
	f := Finding{Kind: Summary, Verdict: AllDelivered, Step: Nothing, Subject: Subject{Kind: id.Delivery}}
	switch {
	case waiting > 0:
		f.Verdict, f.Step = OnItsWay, Wait
		f.Headline = say("Of the latest deliveries, {} on {} way, and none has failed.", count(waiting, "is", "are"), agree(waiting, "its", "their"))
	case delivered == 0:
		f.Verdict = NotSubscribed
		f.Headline = say("Events are being published, and none of the latest deliveries here is one of them.")
	case delivered == 1:
		f.Headline = say("The latest event was delivered: your server answered with a 2xx status.")
	default:
		f.Headline = say("The latest {} all succeeded: your server answered each with a 2xx status.", count(delivered, "delivery", "deliveries"))
	}
	return f
}

// ByVerdict sorts findings, the most pressing first.
func ByVerdict(found []Finding) []Finding {
	slices.SortStableFunc(found, func(a, b Finding) int {
		return slices.Index(verdictOrder, a.Verdict) - slices.Index(verdictOrder, b.Verdict)
	})
	return found
}
