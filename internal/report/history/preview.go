package history

import (
	"cmp"
	"context"
	"slices"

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

// Subscription is an endpoint's event types and channels, as they were typed.
type Subscription struct{ EventTypes, Channels []string }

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
		err := fair.Decode(ctx, fair.AccountOf(ctx), filter.Memory(e.Payload), func() error {
			previews = append(previews, FilterPreview{e, filter.Evaluate(expression, filter.NewEvent(e.Type, e.Payload))})
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return previews, nil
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
		body, err := t.Apply(ctx, e.ForTransform(scope))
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
	if err := cmp.Or(typesErr, channelsErr); err != nil {
		return nil, err
	}
	recent, err := ListEvents(ctx, db, scope, EventFilter{}, keyset.Request{Limit: previewWindow})
	matching := slices.DeleteFunc(recent.Items, func(e Event) bool {
		return e.Unreadable || !eventtype.Matches(types, e.Type) || !channel.Matches(channels, e.Channels)
	})
	return matching[:min(len(matching), most)], err
}
