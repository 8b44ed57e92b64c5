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
		if m.Why == history.FilteredOut && m.Verdict.Error != "" && e.Withdrawal == nil {
			found = append(found, ofFilterFailure(m))
		}
	}
	return ByVerdict(found)
}

func ofFilterFailure(m history.Missed) Finding {
	f := Finding{Kind: FilterFailing, Verdict: NotSubscribed, Step: Edit, Subject: Subject{Kind: id.Endpoint, ID: m.Endpoint.ID}, Headline: WhyMissed(m)}
	if m.Verdict.Filter != m.Endpoint.Filter {
		f.Step = Recover
	}
	return f
}

// WhyMissed says why an endpoint has no delivery of an event.
func WhyMissed(m history.Missed) Text {
	switch m.Why {
	case history.TestForAnother:
		return say("This was a test of another endpoint.")
	case history.CreatedLater:
		return say("It was added at {}, after the event.", second(m.Endpoint.CreatedAt))
	case history.FilteredOut:
		return whyFiltered(m)
	}
	text := whyUnmatched(m)
	if m.MatchesToday {
		return slices.Concat(text, say(" Its present subscriptions and channels would take it."))
	}
	return text
}

func whyFiltered(m history.Missed) Text {
	if m.Verdict.Error == "" {
		return say("It was filtered out: {} was false.", code(m.Verdict.Filter))
	}
	filter := plain("filter")
	if m.Verdict.Filter != m.Endpoint.Filter {
		filter = plain("earlier filter")
	}
	return say("Its {} {} failed on this event, so it was not sent: {}", filter, code(m.Verdict.Filter), plain(m.Verdict.Error))
}

func whyUnmatched(m history.Missed) Text {
	switch m.Why {
	case history.NotSubscribed:
		return say("It was not subscribed to this type. At the time it took {}.", names(m.Then.EventTypes))
	case history.OtherChannel:
		text := say("This event is in {}. At the time the endpoint took only {} {}.",
			channels(m.EventChannels), agree(len(m.Then.Channels), "the channel", "the channels"), names(m.Then.Channels))
		if miss := channel.FindNearMiss(m.Then.Channels, m.EventChannels); miss != nil {
			return slices.Concat(text, say(" "), letterCase(*miss))
		}
		return text
	}
	return say("We have no record of its settings at that time, so we do not know whether its subscriptions or its channels kept the event out.")
}

// OfUnsent says why events, given newest first, went to no endpoint. It needs one at least.
func OfUnsent(events ...history.Unsent) Finding {
	latest := Subject{Kind: id.Event, ID: events[0].ID}
	f := Finding{Kind: Unsent, Verdict: NotSubscribed, Step: Edit, Subject: latest, Headline: say("This event was not sent anywhere.")}
	if len(events) > 1 {
		f.Headline = say("{} since {} went to no endpoint.", cappedEvents(int64(len(events)), history.UnsentSample), minute(events[len(events)-1].CreatedAt))
	}
	var failed, filtered, elsewhere, unrecorded, unwanted []history.Unsent
	for _, e := range events {
		switch {
		case e.FilterError != "":
			failed = append(failed, e)
		case e.Filtered:
			filtered = append(filtered, e)
		case e.OtherChannel:
			elsewhere = append(elsewhere, e)
		case e.Unrecorded:
			unrecorded = append(unrecorded, e)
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
		f.add(Cause, "At the time, an endpoint was subscribed to {} ({}), but took only other channels. {} in {}.",
			which(elsewhere), typesOf(elsewhere), agree(len(elsewhere), "The event is", "The latest is"), channels(elsewhere[0].Channels))
	}
	if i := slices.IndexFunc(elsewhere, func(e history.Unsent) bool { return e.NearMiss != nil }); i >= 0 {
		f.Lines = append(f.Lines, Line{Cause, letterCase(*elsewhere[i].NearMiss)})
	}
	if len(unrecorded) > 0 {
		f.add(Cause, "No endpoint of yours took {} ({}). We have no record of the endpoints' settings at that time, so we do not know whether subscriptions or channels were the reason.",
			which(unrecorded), typesOf(unrecorded))
	}
	if len(unwanted) > 0 {
		f.add(Cause, "At the time, no endpoint of yours was subscribed to {} ({}).", which(unwanted), typesOf(unwanted))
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
