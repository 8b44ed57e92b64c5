package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/timetext"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/report/health"
	"github.com/waybill-project/waybill/internal/webhook/retry"
)

// Retention says how long attempts and events are kept.
type Retention struct {
	Attempts, Events time.Duration
}

func (r Retention) String() string {
	if r.Attempts == r.Events {
		return fmt.Sprintf("Events and their attempts are deleted after %s.", timetext.Exact(r.Events))
	}
	return fmt.Sprintf("Events are deleted after %s, and their attempts after %s.", timetext.Exact(r.Events), timetext.Exact(r.Attempts))
}

// Outlook says what becomes of the events that are published during an outage.
type Outlook struct {
	Chance retry.Chance
	Finding
}

// Setup is what decides whether an account's events outlast an outage.
type Setup struct {
	Policies  []retrypolicy.Use
	Endpoints []endpoint.Endpoint
	// Callbacks is true if the account has been sent to callback URLs.
	Callbacks bool
	Catalog   []eventtype.Entry
	Retention Retention
}

// Through gives an Outlook for each policy that one of the account's endpoints, or its callback
// URLs, would get, and names those. An account with neither is told of the default.
func (s Setup) Through(outage time.Duration) (all []Outlook) {
	for _, use := range s.Policies {
		var whom []Text
		var takers []endpoint.Endpoint
		for _, e := range s.Endpoints {
			if e.Alerts {
				continue
			}
			takers = append(takers, e)
			name := link(Subject{Kind: id.Endpoint, ID: e.ID}, endpoint.Name(e.Description, e.URL))
			if e.RetryPolicy == nil {
				whom = append(whom, byType(name, e.EventTypes, use, s.Policies)...)
			} else if *e.RetryPolicy == use.Name {
				whom = append(whom, Text{name})
			}
		}
		if s.Callbacks {
			whom, takers = append(whom, byType(plain("callback URLs"), nil, use, s.Policies)...), append(takers, endpoint.Endpoint{})
		} else if len(takers) == 0 && use.Default {
			whom, takers = []Text{say("a new endpoint")}, []endpoint.Endpoint{{}}
		}
		if len(whom) == 0 {
			continue
		}
		o := outlook(use.Version, list(whom), outage, s.Retention)
		if stale := s.staleWithin(max(outage, use.Through(outage).At), use, takers); len(stale) > 0 {
			o.add(General, "The exception is {} events, which go stale sooner. No retry, recovery or resume sends those.", names(stale))
		}
		all = append(all, o)
	}
	return all
}

// staleWithin lists the types that go stale within a wait, and that one of the endpoints gets under the policy.
func (s Setup) staleWithin(wait time.Duration, use retrypolicy.Use, endpoints []endpoint.Endpoint) (types []string) {
	for _, t := range s.Catalog {
		gets := func(e endpoint.Endpoint) bool {
			policy := cmp.Or(e.RetryPolicy, t.RetryPolicy)
			return eventtype.Matches(e.EventTypes, t.Name) && (policy == nil && use.Default || policy != nil && *policy == use.Name)
		}
		if t.TTLSeconds != nil && time.Duration(*t.TTLSeconds)*time.Second <= wait && slices.ContainsFunc(endpoints, gets) {
			types = append(types, t.Name)
		}
	}
	return types
}

// byType names a destination that has no policy of its own, if any type that it takes gets the given one.
func byType(name Part, subscriptions []string, use retrypolicy.Use, all []retrypolicy.Use) []Text {
	taken := func(u retrypolicy.Use) []string {
		return slices.DeleteFunc(slices.Clone(u.EventTypes), func(t string) bool { return !eventtype.Matches(subscriptions, t) })
	}
	if !use.Default {
		if only := taken(use); len(only) > 0 {
			return []Text{say("{} ({} events)", name, names(only))}
		}
		return nil
	}
	var except []string
	for _, other := range all {
		if !other.Default {
			except = append(except, taken(other)...)
		}
	}
	if len(except) == 0 {
		return []Text{{name}}
	}
	if eventtype.Covers(except, subscriptions) {
		return nil
	}
	return []Text{say("{} (except {} events)", name, names(except))}
}

// outlook is for an outage that has yet to happen.
func outlook(v retrypolicy.Version, whom Text, outage time.Duration, keep Retention) Outlook {
	o := v.Through(outage)
	disabled, deleted := outage >= health.DisableAfter, max(outage, o.At) > keep.Events
	out := Outlook{Chance: o.Chance}
	switch {
	case o.Chance != retry.Fails && disabled:
		out.Chance, out.Headline = retry.Fails, say("No. After seven days of failures the endpoint is disabled, which cancels its retries.")
	case o.Chance != retry.Fails && deleted:
		out.Chance, out.Headline = retry.Fails, say("No. Events are deleted after {}, before that attempt.", span(keep.Events))
	case o.Chance == retry.Arrives && o.Attempt == 1:
		out.Headline = say("Yes, on the first attempt.")
	case o.Chance == retry.Arrives:
		out.Headline = say(fmt.Sprintf("Yes, on attempt %d of %d, about {} after the event.", o.Attempt, v.MaxAttempts), span(o.At))
	case o.Chance == retry.Perhaps:
		out.Headline = say("Perhaps. The last attempt is about {} after the event, and could fall on either side.", span(v.Window()))
	case v.MaxAttempts == 1:
		out.Headline = say("No. There is one attempt, and no retry.")
	default:
		out.Headline = say("No. The last attempt is about {} after the event.", span(v.Window()))
	}
	out.Lines = append(out.Lines, Line{General, slices.Concat(say("For "), whom, say("."))})
	out.add(General, "On the {} schedule, for an event published as an outage of {} begins.", code(v.Name), plain(timetext.Exact(outage)))
	if out.Chance == retry.Arrives {
		return out
	}
	if disabled {
		out.add(General, "If deliveries keep failing, the endpoint is disabled on the seventh day. Later events are skipped until you enable it.")
	} else if o.Safe > 0 && o.Safe < keep.Events {
		out.add(General, "Events from its last {} arrive by themselves.", span(o.Safe))
	}
	out.addRepair(outage, keep)
	return out
}

// addRepair says what can still be sent when the outage ends.
func (o *Outlook) addRepair(outage time.Duration, keep Retention) {
	switch {
	case outage >= keep.Events:
		o.add(General, "Events are deleted after {}, even behind a pause, so those from its start are lost. Recover reaches back {}.", span(keep.Events), span(keep.Attempts))
	case outage >= keep.Attempts:
		o.add(General, "Recover reaches back {}, so it leaves out the events from its start. Those can be replayed, or read from the feed, until they are {} old. "+
			"If you pause the endpoint beforehand, all are held and sent when you resume.", span(keep.Attempts), span(keep.Events))
	default:
		o.add(General, "None is lost if you use Recover within {} of the outage's start, or pause the endpoint beforehand.", span(keep.Attempts))
	}
}
