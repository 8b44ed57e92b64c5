package history

import (
	"cmp"
	"context"

	"github.com/waybill-project/waybill/internal/base/fair"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/channel"
	"github.com/waybill-project/waybill/internal/webhook/filter"
	"github.com/waybill-project/waybill/internal/webhook/transform"
)

// A preview runs a filter on up to previewEvents events, or a transform on up to
// previewBodies, out of the latest previewWindow.
const previewEvents, previewBodies, previewWindow = 20, 3, keyset.MaxLimit

// Subscription is an endpoint's event types, channels and version, as they were typed.
type Subscription struct {
	EventTypes, Channels []string
	// Version, if nil, is the account's.
	Version *string
	// Alerts is true for an endpoint that takes no events.
	Alerts bool
}

// FilterPreview is the result of running a filter on one past event.
type FilterPreview struct {
	Event
	filter.Verdict
}

// PreviewFilter runs a filter on the latest events of a subscription. It changes nothing.
func PreviewFilter(ctx context.Context, db *store.DB, scope auth.Scope, typedFilter string, typed Subscription) (previews []FilterPreview, err error) {
	expression, filterErr := filter.Check(typedFilter)
	if err := cmp.Or(scope.Require(auth.EditEndpoints), filterErr); err != nil {
		return nil, err
	}
	recent, err := latestOf(ctx, db, scope, typed, previewEvents)
	if err != nil {
		return nil, err
	}
	for _, e := range recent {
		verdict, err := verdictOn(ctx, expression, e)
		if err != nil {
			return nil, err
		}
		previews = append(previews, FilterPreview{e, verdict})
	}
	return previews, nil
}

func verdictOn(ctx context.Context, expression string, e Event) (verdict filter.Verdict, err error) {
	err = fair.Decode(ctx, fair.AccountOf(ctx), filter.Memory(e.Payload), func() error {
		verdict = filter.Evaluate(expression, filter.NewEvent(e.Type, e.Payload))
		return nil
	})
	return verdict, err
}

// BodyPreview is the result of running a transform on one event.
type BodyPreview struct {
	Event
	Body transform.Body
}

// PreviewTransform is PreviewFilter for a transform or a format. With no such event, it runs on the fallback.
func PreviewTransform(ctx context.Context, db *store.DB, scope auth.Scope, typedExpression, typedFormat string, typed Subscription, fallback ...Event) (previews []BodyPreview, err error) {
	t, transformErr := transform.Check(typedExpression, typedFormat)
	if err := cmp.Or(scope.Require(auth.EditEndpoints), transformErr); err != nil {
		return nil, err
	}
	recent, err := latestOf(ctx, db, scope, typed, previewBodies)
	if err != nil {
		return nil, err
	}
	if len(recent) == 0 {
		recent = fallback
	}
	for _, e := range recent {
		body, err := Recipe{Transform: t}.Body(ctx, scope, e)
		if err != nil {
			return nil, err
		}
		previews = append(previews, BodyPreview{e, body})
	}
	return previews, nil
}

func latestOf(ctx context.Context, db *store.DB, scope auth.Scope, typed Subscription, most int) ([]Event, error) {
	types, typesErr := eventtype.Subscriptions("event_types", typed.EventTypes)
	channels, channelsErr := channel.Clean(typed.Channels, 10*channel.Max) // an endpoint may have more than Max
	if err := cmp.Or(typesErr, channelsErr); err != nil || typed.Alerts {
		return nil, err
	}
	recent, listErr := ListEvents(ctx, db, scope, EventFilter{}, keyset.Request{Limit: previewWindow})
	converter, err := typed.converter(ctx, db, scope)
	if err := cmp.Or(listErr, err); err != nil {
		return nil, err
	}
	var matching []Event
	for _, e := range recent.Items {
		if len(matching) == most || e.Test || e.NeedPayload() != nil || !eventtype.Matches(types, e.Type) || !channel.Matches(channels, e.Channels) {
			continue
		}
		converted, failure, err := converter.Convert(ctx, e)
		if err != nil {
			return nil, err
		}
		if failure == nil {
			matching = append(matching, converted)
		}
	}
	return matching, nil
}

// converter takes a draft too, for the operator may have put the endpoint on one.
func (s Subscription) converter(ctx context.Context, db *store.DB, scope auth.Scope) (Converter, error) {
	if s.Version == nil {
		return NewConverter(ctx, db, scope, nil)
	}
	calendar, err := db.Calendar(ctx)
	if err != nil {
		return Converter{}, err
	}
	v, err := calendar.Known(*s.Version, true)
	if err != nil {
		return Converter{}, err
	}
	return converterTo(ctx, db, scope, v)
}
