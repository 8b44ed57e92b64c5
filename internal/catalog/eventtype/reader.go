package eventtype

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// Reader is whom the catalogue is shown to. The zero value is the public, which sees the types that need no feature.
type Reader struct {
	accountID  string
	everything bool
}

// Operator sees every type.
var Operator = Reader{everything: true}

// Customer sees the types of their account's features, and those that have been published for it.
func Customer(scope auth.Scope) Reader { return Reader{accountID: scope.Account()} }

// Index lists the reader's entries by name, without their shapes.
func (r Reader) Index(ctx context.Context, db *store.DB) ([]Entry, error) {
	rows, err := db.ListEventTypeNames(ctx, store.ListEventTypeNamesParams{Everything: r.everything, AccountID: r.accountID})
	if err != nil {
		return nil, fmt.Errorf("listing event types: %w", err)
	}
	return each.Map(rows, func(row store.ListEventTypeNamesRow) Entry {
		return Entry{Name: row.Name, Description: row.Description, RetryPolicy: row.RetryPolicy, Deprecated: row.Deprecated, TTLSeconds: row.TTLSeconds}
	}), nil
}

// Get is the function of that name, but does not find a hidden type.
func (r Reader) Get(ctx context.Context, db *store.DB, name string) (Entry, error) {
	entries, err := r.Named(ctx, db, strings.TrimSpace(name))
	if err != nil || len(entries) == 0 {
		return Entry{}, cmp.Or(err, fault.NotFound("event type", name))
	}
	return entries[0], nil
}

// Named is the function of that name without the hidden types, also where one replaces another.
func (r Reader) Named(ctx context.Context, db *store.DB, names ...string) ([]Entry, error) {
	entries, err := Named(ctx, db.Queries, names...)
	if err != nil || r.everything {
		return entries, err
	}
	var asked []string
	for _, e := range entries {
		asked = append(asked, e.Name, *cmp.Or(e.ReplacedBy, &e.Name))
	}
	hidden, err := db.ListHiddenTypes(ctx, store.ListHiddenTypesParams{AccountID: r.accountID, Names: asked})
	if err != nil {
		return nil, fmt.Errorf("looking for hidden event types: %w", err)
	}
	for i, e := range entries {
		if e.ReplacedBy != nil && slices.Contains(hidden, *e.ReplacedBy) {
			entries[i].ReplacedBy = nil
		}
	}
	return slices.DeleteFunc(entries, func(e Entry) bool { return slices.Contains(hidden, e.Name) }), nil
}
