package diagnosis

import (
	"context"
	"slices"

	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/channel"
)

// Event is an event with a finding for each of its deliveries.
type Event struct {
	history.EventTrace
	Diagnosed []Delivery
}

// OfEvent traces an event to the given endpoints, and diagnoses its deliveries.
func OfEvent(ctx context.Context, db *store.DB, scope auth.Scope, eventID string, endpoints []endpoint.Endpoint) (e Event, err error) {
	if e.EventTrace, err = history.TraceEvent(ctx, db, scope, eventID, endpoints); err != nil {
		return e, err
	}
	e.Diagnosed, err = OfDeliveries(ctx, db, scope, e.Deliveries...)
	return e, err
}

// Findings lists what happened to the event, the most pressing first. There is always one.
func (e Event) Findings() (found []Finding) {
	if e.Withdrawal != nil && len(e.Diagnosed) == 0 {
		return []Finding{OfWithdrawal(*e.Withdrawal)}
	}
	if e.Unsent != nil {
		return []Finding{OfUnsent(*e.Unsent)}
	}
	for _, d := range e.Diagnosed {
		found = append(found, d.Finding)
	}
	for _, m := range e.Missed {
		if m.Why == history.FilteredOut && m.Verdict.Error != "" {
			found = append(found, Finding{
				Kind: FilterFailing, Verdict: NotSubscribed, Step: Edit, Subject: Subject{Kind: id.Endpoint, ID: m.Endpoint.ID}, Headline: WhyMissed(m),
			})
		}
	}
	return ByVerdict(found)
}

// WhyMissed says why an endpoint has no delivery of an event.
func WhyMissed(m history.Missed) Text {
	switch {
	case m.Why == history.TestForAnother:
		return say("This was a test of another endpoint.")
	case m.Why == history.FilteredOut && m.Verdict.Error != "":
		return say("Its filter {} failed on this event, so it was not sent: {}", code(m.Verdict.Filter), plain(m.Verdict.Error))
	case m.Why == history.FilteredOut:
		return say("It was filtered out: {} was false.", code(m.Verdict.Filter))
	case m.Why == history.OtherChannel:
		text := say("This event is in {}. By today's settings the endpoint takes only {} {}.",
			channels(m.EventChannels), agree(len(m.Endpoint.Channels), "the channel", "the channels"), names(m.Endpoint.Channels))
		if miss := channel.FindNearMiss(m.Endpoint.Channels, m.EventChannels); miss != nil {
			return slices.Concat(text, say(" "), letterCase(*miss))
		}
		return text
	case m.Why == history.CreatedLater:
		return say("It was added at {}, after the event.", second(m.Endpoint.CreatedAt))
	case m.Why == history.NotSubscribed:
		return say("It is not subscribed to this type. By today's settings it gets {}.", names(m.Endpoint.EventTypes))
	case len(m.EventChannels) > 0:
		return say("It would get this event today. When that was published, its subscriptions or its channels did not match.")
	}
	return say("It is subscribed today, but was not when the event was published.")
}

// OfUnsent says why events, given newest first, went to no endpoint. It needs one at least.
func OfUnsent(events ...history.Unsent) Finding {
	latest := Subject{Kind: id.Event, ID: events[0].ID}
	f := Finding{Kind: Unsent, Verdict: NotSubscribed, Step: Edit, Subject: latest, Headline: say("This event was not sent anywhere.")}
	if len(events) > 1 {
		f.Headline = say("{} since {} went to no endpoint.", cappedEvents(int64(len(events)), history.UnsentSample), minute(events[len(events)-1].CreatedAt))
	}
	var failed, filtered, elsewhere, unwanted []history.Unsent
	for _, e := range events {
		switch {
		case e.FilterError != "":
			failed = append(failed, e)
		case e.Filtered:
			filtered = append(filtered, e)
		case e.OtherChannel:
			elsewhere = append(elsewhere, e)
		default:
			unwanted = append(unwanted, e)
		}
	}
	which := func(some []history.Unsent) Part {
		if len(some) == len(events) {
			return agree(len(some), "it", "them")
		}
		return count(len(some), "of them", "of them")
	}
	if len(failed) > 0 {
		f.add(Cause, "An endpoint's filter failed on {} ({}), with the error: {}", which(failed), typesOf(failed), code(failed[0].FilterError))
	}
	if len(filtered) > 0 {
		f.add(Cause, "An endpoint's filter was false for {} ({}).", which(filtered), typesOf(filtered))
	}
	if len(elsewhere) > 0 {
		f.add(Cause, "By today's settings an endpoint is subscribed to {} ({}), but takes only other channels. {} in {}.",
			which(elsewhere), typesOf(elsewhere), agree(len(elsewhere), "The event is", "The latest is"), channels(elsewhere[0].Channels))
	}
	if i := slices.IndexFunc(elsewhere, func(e history.Unsent) bool { return e.NearMiss != nil }); i >= 0 {
		f.Lines = append(f.Lines, Line{Cause, letterCase(*elsewhere[i].NearMiss)})
	}
	if len(unwanted) > 0 {
		sentence := "At the time, no endpoint of yours was subscribed to {} ({})."
		if slices.ContainsFunc(unwanted, func(e history.Unsent) bool { return len(e.Channels) > 0 }) {
			sentence = "At the time, no endpoint of yours took {} ({}), by its subscriptions and channels."
		}
		f.add(Cause, sentence, which(unwanted), typesOf(unwanted))
	}
	return f
}

func typesOf(events []history.Unsent) Part {
	types := make([]string, len(events))
	for i, e := range events {
		types[i] = e.Type
	}
	slices.Sort(types)
	return names(slices.Compact(types))
}

func letterCase(miss channel.NearMiss) Text {
	return say("The endpoint's {} differs from {} only in letter case, and channels are compared exactly.", code(miss.OfEndpoint), code(miss.OfEvent))
}

// channels follows the word "in".
func channels(ofEvent []string) Part {
	if len(ofEvent) == 0 {
		return plain("no channel")
	}
	return names(ofEvent)
}
