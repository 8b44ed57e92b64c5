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
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/channel"
	"github.com/waybill-project/waybill/internal/webhook/filter"
)

// MissReason is why an endpoint has no delivery of an event.
type MissReason int

// The reasons. Past subscriptions and channels are not stored, so NotSubscribed, OtherChannel
// and SubscribedSince are inferred from the endpoint's present ones.
const (
	TestForAnother MissReason = iota + 1
	FilteredOut
	CreatedLater
	NotSubscribed
	OtherChannel
	SubscribedSince
)

// Missed is an endpoint that an event did not go to.
type Missed struct {
	Endpoint endpoint.Endpoint
	Why      MissReason
	// Verdict is set for FilteredOut.
	Verdict filter.Verdict
	// EventChannels are the event's own.
	EventChannels []string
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
	if len(trace.Deliveries) == 0 {
		trace.Unsent = &Unsent{ID: trace.ID, Type: trace.Type, CreatedAt: trace.CreatedAt, Filtered: len(verdicts) > 0, Channels: trace.Channels}
		for _, endpointID := range slices.Sorted(maps.Keys(verdicts)) {
			trace.Unsent.FilterError = cmp.Or(trace.Unsent.FilterError, verdicts[endpointID].Error)
		}
		trace.Unsent.compareChannels(endpoints)
	}
	reached := map[string]bool{}
	for _, d := range trace.Deliveries {
		reached[d.Destination.ID] = true
	}
	for _, e := range endpoints {
		why := SubscribedSince
		switch {
		case reached[e.ID]:
			continue
		case trace.Test:
			why = TestForAnother
		case verdicts[e.ID].Filter != "":
			why = FilteredOut
		case e.CreatedAt.After(trace.CreatedAt):
			why = CreatedLater
		case !eventtype.Matches(e.EventTypes, trace.Type):
			why = NotSubscribed
		case !channel.Matches(e.Channels, trace.Channels):
			why = OtherChannel
		}
		trace.Missed = append(trace.Missed, Missed{e, why, verdicts[e.ID], trace.Channels})
	}
	return trace, nil
}

// Receptions lists the attempts that reached the receiver's server, or may have.
func (d Delivery) Receptions() []Attempt {
	return slices.DeleteFunc(slices.Clone(d.Attempts), func(a Attempt) bool { return !a.MayHaveArrived() })
}
