package history

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/mask"
	"github.com/waybill-project/waybill/internal/report/past"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/channel"
	"github.com/waybill-project/waybill/internal/webhook/filter"
)

// MissReason is why an endpoint has no delivery of an event.
type MissReason int

// The reasons.
const (
	TestForAnother MissReason = iota + 1
	FilteredOut
	CreatedLater
	DeletedEarlier
	NotSubscribed
	OtherChannel
	// Unrecorded is for an event from a time of which we do not have the endpoint's settings.
	Unrecorded
)

// Missed is an endpoint that an event did not go to.
type Missed struct {
	Endpoint endpoint.Endpoint
	Why      MissReason
	// Verdict is set for FilteredOut.
	Verdict filter.Verdict
	// Then has the endpoint's settings when the event was published, for NotSubscribed and OtherChannel.
	Then *past.Revision
	// EventChannels are the event's own.
	EventChannels []string
	// MatchesToday is true if the event is within the endpoint's present subscriptions and channels.
	MatchesToday bool
}

// EventTrace is one event with its deliveries, and the endpoints that did not get it.
type EventTrace struct {
	Event
	Deliveries []Delivery
	Missed     []Missed
	// Unsent is set if it has no delivery.
	Unsent *Unsent
}

// TraceEvent returns an event's deliveries, and for each of the given endpoints
// that has none, the reason.
func TraceEvent(ctx context.Context, db *store.DB, scope auth.Scope, eventID string, endpoints []endpoint.Endpoint) (trace EventTrace, err error) {
	if trace.Event, err = GetEvent(ctx, db, scope, eventID); err != nil {
		return trace, err
	}
	trace.Deliveries, err = keyset.All(func(r keyset.Request) (keyset.Page[Delivery], error) {
		return ListDeliveries(ctx, db, scope, DeliveryFilter{EventID: eventID}, r)
	})
	if err != nil {
		return trace, err
	}
	var verdicts map[string]filter.Verdict
	if trace.filterVerdicts != nil {
		if err := json.Unmarshal(trace.filterVerdicts, &verdicts); err != nil {
			return trace, fmt.Errorf("decoding the filter verdicts of event %s: %w", eventID, err)
		}
	}
	for endpointID, verdict := range verdicts {
		if verdict.Error = db.Vault().OpenQuote(eventID, verdict.Error); verdict.Error != "" && trace.Masked() {
			verdict.Error = mask.Withheld
		}
		verdicts[endpointID] = verdict
	}
	unreached := slices.DeleteFunc(slices.Clone(endpoints), func(e endpoint.Endpoint) bool {
		return e.Alerts || slices.ContainsFunc(trace.Deliveries, func(d Delivery) bool { return d.Destination.ID == e.ID })
	})
	if (trace.Alert || len(unreached) == 0) && len(trace.Deliveries) > 0 {
		return trace, nil
	}
	var subscribers map[string]subscriber
	err = db.Read(ctx, func(q *store.Queries) (err error) {
		subscribers, err = readSubscribers(ctx, q, scope.Account(), trace.CreatedAt)
		return err
	})
	if len(trace.Deliveries) == 0 {
		trace.Unsent = trace.unsent(verdicts, subscribers)
	}
	for _, e := range unreached {
		trace.Missed = append(trace.Missed, trace.missed(e, verdicts[e.ID], subscribers[e.ID]))
	}
	return trace, err
}

func (e Event) unsent(verdicts map[string]filter.Verdict, subscribers map[string]subscriber) *Unsent {
	u := &Unsent{ID: e.ID, Type: e.Type, CreatedAt: e.CreatedAt, Filtered: len(verdicts) > 0, Channels: e.Channels}
	for _, endpointID := range slices.Sorted(maps.Keys(verdicts)) {
		u.FilterError = cmp.Or(u.FilterError, verdicts[endpointID].Error)
	}
	u.addReasons(subscribers)
	return u
}

func (e Event) missed(to endpoint.Endpoint, verdict filter.Verdict, s subscriber) Missed {
	m := Missed{Endpoint: to, Verdict: verdict, EventChannels: e.Channels}
	m.MatchesToday = eventtype.Matches(to.EventTypes, e.Type) && channel.Matches(to.Channels, e.Channels)
	switch {
	case e.Test:
		m.Why = TestForAnother
	case verdict.Filter != "":
		m.Why = FilteredOut
	default:
		m.Why, m.Then = s.whyNot(e.Type, e.Channels, e.CreatedAt)
	}
	return m
}

// Receptions lists the attempts that reached the receiver's server, or may have.
func (d Delivery) Receptions() []Attempt {
	return slices.DeleteFunc(slices.Clone(d.Attempts), func(a Attempt) bool { return !a.MayHaveArrived() })
}
