package history

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/channel"
)

const spanBatch = 500

// SpanFilter narrows a list that is read in either direction. Empty fields match all.
type SpanFilter struct {
	Types   []string
	Channel string
	// EndpointID and EventID are for deliveries and attempts. Those need one of the two.
	EndpointID, EventID string
	// WithPayloads says that the caller will load the payloads, so the page ends at PageBytes of them.
	WithPayloads bool
	// EndpointBytes, if set, ends a page of deliveries at that much of their endpoints' settings instead.
	EndpointBytes int
}

// indexedType is the type to look up in an index, if there is just one.
func (f SpanFilter) indexedType() string {
	if len(f.Types) != 1 {
		return ""
	}
	return f.Types[0]
}

func (f SpanFilter) matches(h Heading) bool {
	return (f.Channel == "" || channel.Matches([]string{f.Channel}, h.Channels)) &&
		(len(f.Types) == 0 || slices.ContainsFunc(f.Types, func(name string) bool { return strings.EqualFold(name, h.Type) }))
}

func (f SpanFilter) size(h Heading) int {
	if !f.WithPayloads {
		return 0
	}
	return int(h.Size)
}

// SpanEvents reads a page of an account's events.
func SpanEvents(ctx context.Context, db *store.DB, scope auth.Scope, f SpanFilter, span keyset.Span) (keyset.Run[Heading], error) {
	heading := func(row store.SpanEventsRow) Heading {
		return Heading{row.ID, row.Type, row.WebhookID, row.SvixEventID, row.Channels, row.CreatedAt, row.Size}
	}
	run, err := keyset.Scan[store.SpanEventsRow]{
		Read: func(s keyset.Span) ([]store.SpanEventsRow, error) {
			after, afterErr := strconv.ParseInt(cmp.Or(s.After.ID, "0"), 10, 64)
			before, beforeErr := strconv.ParseInt(cmp.Or(s.Before.ID, "0"), 10, 64)
			if afterErr != nil || beforeErr != nil {
				return nil, fault.Invalid("cursor", "is not from this list")
			}
			return store.ReadRows(ctx, db, "events", (*store.Queries).SpanEvents, store.SpanEventsParams{
				AccountID: scope.Account(), Type: f.indexedType(), Ascending: s.Ascending, RowLimit: s.Limit,
				AfterTime: s.After.Time(), AfterSequence: after, BeforeTime: s.Before.Time(), BeforeSequence: before,
			})
		},
		Key: func(row store.SpanEventsRow) keyset.Key {
			return keyset.At(row.CreatedAt, strconv.FormatInt(row.Sequence, 10))
		},
		Keep: func(row store.SpanEventsRow) bool { return f.matches(heading(row)) },
		Size: func(row store.SpanEventsRow) int { return f.size(heading(row)) }, MaxBytes: PageBytes, Batch: spanBatch,
	}.Run(span)
	return keyset.Convert(run, heading), err
}

// DeliveryOf is a delivery, without its attempts and its policy, and its event.
type DeliveryOf struct {
	Delivery
	Event Heading

	endpointSize int
}

// SpanDeliveries reads a page of those deliveries that keep accepts.
func SpanDeliveries(ctx context.Context, db *store.DB, scope auth.Scope, f SpanFilter, keep func(Delivery) bool, span keyset.Span) (keyset.Run[DeliveryOf], error) {
	return keyset.Scan[DeliveryOf]{
		Read: func(s keyset.Span) ([]DeliveryOf, error) {
			rows, err := store.ReadRows(ctx, db, "deliveries", (*store.Queries).SpanDeliveries, store.SpanDeliveriesParams{
				AccountID: scope.Account(), EndpointID: f.EndpointID, EventID: f.EventID, Type: f.indexedType(), WithEndpoints: f.EndpointBytes > 0,
				Ascending: s.Ascending, RowLimit: s.Limit,
				AfterTime: s.After.Time(), AfterID: s.After.ID, BeforeTime: s.Before.Time(), BeforeID: s.Before.ID,
			})
			found := make([]DeliveryOf, len(rows))
			for i, row := range rows {
				d := deliveryFromRow(row.DeliveryState, store.RetryPolicyVersion{})
				found[i] = DeliveryOf{d, Heading{d.EventID, d.EventType, row.WebhookID, row.SvixEventID, row.Channels, d.CreatedAt, row.Size}, int(row.EndpointSize)}
			}
			return found, err
		},
		Key:  func(d DeliveryOf) keyset.Key { return keyset.At(d.CreatedAt, d.ID) },
		Keep: func(d DeliveryOf) bool { return f.matches(d.Event) && keep(d.Delivery) },
		Size: func(d DeliveryOf) int { return f.size(d.Event) + d.endpointSize }, MaxBytes: cmp.Or(f.EndpointBytes, PageBytes), Batch: spanBatch,
	}.Run(span)
}

// AttemptOf is an attempt with what it sent, and where.
type AttemptOf struct {
	Attempt
	EndpointID string
	Event      Heading
}

// AttemptFilter is a SpanFilter for attempts.
type AttemptFilter struct {
	SpanFilter
	Keep func(Attempt) bool
	// OnlyFailed says that Keep refuses every success, so those need not be read.
	OnlyFailed bool
}

// SpanAttempts reads a page of attempts, by when they were sent.
func SpanAttempts(ctx context.Context, db *store.DB, scope auth.Scope, f AttemptFilter, span keyset.Span) (keyset.Run[AttemptOf], error) {
	return keyset.Scan[AttemptOf]{
		Read: func(s keyset.Span) ([]AttemptOf, error) {
			rows, err := store.ReadRows(ctx, db, "attempts", (*store.Queries).SpanAttempts, store.SpanAttemptsParams{
				AccountID: scope.Account(), EndpointID: f.EndpointID, EventID: f.EventID, OnlyFailed: f.OnlyFailed, Ascending: s.Ascending, RowLimit: s.Limit,
				AfterTime: s.After.Time(), AfterID: s.After.ID, BeforeTime: s.Before.Time(), BeforeID: s.Before.ID,
			})
			found := make([]AttemptOf, len(rows))
			for i, row := range rows {
				a := row.Attempt
				found[i] = AttemptOf{openAttempt(db.Queries, a, row.URL, !scope.May(auth.SeeSensitive)), a.EndpointID, Heading{a.EventID, row.Type, row.WebhookID, row.SvixEventID, row.Channels, row.CreatedAt, row.Size}}
			}
			return found, err
		},
		Key:  func(a AttemptOf) keyset.Key { return keyset.At(a.SentAt, a.ID) },
		Keep: func(a AttemptOf) bool { return f.matches(a.Event) && f.Keep(a.Attempt) },
		Size: func(a AttemptOf) int { return f.size(a.Event) }, MaxBytes: PageBytes, Batch: spanBatch,
	}.Run(span)
}

// GetAttempt returns one of an event's attempts.
func GetAttempt(ctx context.Context, db *store.DB, scope auth.Scope, event Heading, id string) (AttemptOf, error) {
	row, err := db.GetAttempt(ctx, store.GetAttemptParams{AccountID: scope.Account(), EventID: event.ID, ID: id})
	return AttemptOf{openAttempt(db.Queries, row.Attempt, row.URL, !scope.May(auth.SeeSensitive)), row.Attempt.EndpointID, event}, store.Missing(err, "attempt", id)
}
