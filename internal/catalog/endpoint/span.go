package endpoint

import (
	"context"
	"strings"

	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// spanBatch is how many endpoints to read at once. One with every list full takes about 200 KiB.
const spanBatch = 16

// Span is List in either direction. A page ends early at about maxBytes.
func (r Registry) Span(ctx context.Context, scope auth.Scope, span keyset.Span, maxBytes int) (keyset.Run[Endpoint], error) {
	run, err := keyset.Scan[store.Endpoint]{
		Read: func(s keyset.Span) ([]store.Endpoint, error) {
			return store.ReadRows(ctx, r.DB, "endpoints", (*store.Queries).SpanEndpoints, store.SpanEndpointsParams{
				AccountID: scope.Account(), AfterTime: s.After.Time(), AfterID: s.After.ID, BeforeTime: s.Before.Time(), BeforeID: s.Before.ID,
				Ascending: s.Ascending, RowLimit: s.Limit,
			})
		},
		Key: func(row store.Endpoint) keyset.Key { return keyset.At(row.CreatedAt, row.ID) },
		Size: func(row store.Endpoint) int {
			return len(row.URL) + len(row.Description) + len(row.Filter) + len(row.Transform) + len(row.Metadata) +
				len(row.ExtrasSealed) + len(row.TLSSealed) + len(strings.Join(row.EventTypes, "")) + len(strings.Join(row.Channels, ""))
		},
		MaxBytes: maxBytes, Batch: spanBatch,
	}.Run(span)
	return keyset.Convert(run, func(row store.Endpoint) Endpoint { return r.shownTo(scope, row) }), err
}
