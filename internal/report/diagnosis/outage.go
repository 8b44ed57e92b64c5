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
	destinations := s.destinations()
	for _, use := range s.Policies {
		var whom []Text
		for _, d := range destinations {
			whom = append(whom, d.under(use, s.Policies)...)
		}
		if len(whom) == 0 {
			continue
		}
		retries := use.Through(outage)
		o := outlook(use.Version, retries, list(whom), outage, s.Retention)
		if stale := s.staleWithin(max(outage, retries.At), use, destinations); len(stale) > 0 {
			o.add(General, "The exception is {} events, which go stale sooner. No retry, recovery or resume sends those.", names(stale))
		}
		all = append(all, o)
	}
	return all
}

// destination is what an Outlook is for. Its policy is nil unless it has one of its own.
type destination struct {
	name          Part
	subscriptions []string
	policy        *string
	// imagined stands in for the endpoint that an account has yet to add.
	imagined bool
}

func (s Setup) destinations() (all []destination) {
	for _, e := range s.Endpoints {
		if !e.Alerts {
			name := link(Subject{Kind: id.Endpoint, ID: e.ID}, endpoint.Name(e.Description, e.URL))
			all = append(all, destination{name: name, subscriptions: e.EventTypes, policy: e.RetryPolicy})
		}
	}
	if s.Callbacks {
		all = append(all, destination{name: plain("callback URLs")})
	}
	if len(all) == 0 {
		return []destination{{name: plain("a new endpoint"), imagined: true}}
	}
	return all
}

// under names it, if anything that it takes gets the policy.
func (d destination) under(use retrypolicy.Use, all []retrypolicy.Use) []Text {
	switch {
	case d.policy == nil && !d.imagined:
		return byType(d.name, d.subscriptions, use, all)
	case isPolicy(d.policy, use):
		return []Text{{d.name}}
	}
	return nil
}

// isPolicy takes nil for the default.
func isPolicy(name *string, use retrypolicy.Use) bool {
	if name == nil {
		return use.Default
	}
	return *name == use.Name
}

// staleWithin lists the types that go stale within a wait, and that one of the destinations gets under the policy.
func (s Setup) staleWithin(wait time.Duration, use retrypolicy.Use, destinations []destination) (types []string) {
	for _, t := range s.Catalog {
		gets := func(d destination) bool {
			return eventtype.Matches(d.subscriptions, t.Name) && isPolicy(cmp.Or(d.policy, t.RetryPolicy), use)
		}
		if ttl := t.TTL(); ttl > 0 && ttl <= wait && slices.ContainsFunc(destinations, gets) {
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
func outlook(v retrypolicy.Version, o retry.Outlook, whom Text, outage time.Duration, keep Retention) Outlook {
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
