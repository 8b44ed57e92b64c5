package eventtype

import (
	"context"

	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/store"
)

// Subscriber is an endpoint that takes a type, by its name, by a wildcard, or by taking every type.
type Subscriber = store.ListSubscribersOfTypeRow

// Subscribers pages through them, across accounts. The caller has checked who is asking.
func Subscribers(ctx context.Context, db *store.DB, typedName string, page keyset.Request) (keyset.Page[Subscriber], error) {
	name, err := Name("name", typedName)
	if err != nil {
		return keyset.Page[Subscriber]{}, err
	}
	return keyset.Fetch(page, func(w keyset.Window) ([]Subscriber, error) {
		return db.ListSubscribersOfType(ctx, store.ListSubscribersOfTypeParams{Name: name, BeforeTime: w.Before.Time(), BeforeID: w.Before.ID, RowLimit: w.Rows()})
	}, func(s Subscriber) (Subscriber, keyset.Key) { return s, keyset.At(s.CreatedAt, s.EndpointID) })
}
