package eventtype

import (
	"context"

	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/store"
)

// spanBatch is small because each entry may hold a schema and an example.
const spanBatch = 10

// Span reads a page of entries by name, in either direction. A page ends early at about maxBytes.
func Span(ctx context.Context, db *store.DB, span keyset.Span, maxBytes int) (keyset.Run[Entry], error) {
	run, err := keyset.Scan[store.EventType]{
		Read: func(s keyset.Span) ([]store.EventType, error) {
			return store.ReadRows(ctx, db, "event types", (*store.Queries).SpanEventTypes, store.SpanEventTypesParams{
				AfterName: s.After.ID, BeforeName: s.Before.ID, Ascending: s.Ascending, RowLimit: s.Limit,
			})
		},
		Key:  func(row store.EventType) keyset.Key { return keyset.Key{ID: row.Name} },
		Size: func(row store.EventType) int { return len(row.Description) + len(row.Example) + len(row.Schema) }, MaxBytes: maxBytes, Batch: spanBatch,
	}.Run(span)
	return keyset.Convert(run, entryOf), err
}
