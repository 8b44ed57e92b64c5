package account

import (
	"context"

	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// Span is List in either direction. A page ends early at about maxBytes.
func Span(ctx context.Context, db *store.DB, op auth.Operator, span keyset.Span, maxBytes int) (keyset.Run[Account], error) {
	if err := op.CheckAccount(op.Limit().Prefix); err != nil {
		return keyset.Run[Account]{}, err
	}
	run, err := keyset.Scan[store.Account]{
		Read: func(s keyset.Span) ([]store.Account, error) {
			return store.ReadRows(ctx, db, "accounts", (*store.Queries).SpanAccounts, store.SpanAccountsParams{
				Prefix: op.Limit().Prefix, AfterTime: s.After.Time(), AfterID: s.After.ID, BeforeTime: s.Before.Time(), BeforeID: s.Before.ID,
				Ascending: s.Ascending, RowLimit: s.Limit,
			})
		},
		Key:  func(row store.Account) keyset.Key { return keyset.At(row.CreatedAt, row.ID) },
		Size: func(row store.Account) int { return len(row.Metadata) }, MaxBytes: maxBytes, Batch: keyset.DefaultLimit + 1,
	}.Run(span)
	return keyset.Convert(run, fromRow), err
}
