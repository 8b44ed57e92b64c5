package eventtype

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/shape"
)

// Validation says what becomes of a publish whose payload does not fit its type's schema.
type Validation string

// The kinds of validation. Warn is the default.
const (
	Off    Validation = "off"
	Warn   Validation = "warn"
	Reject Validation = "reject"
)

// Entry is one event type.
type Entry struct {
	Name, Description string
	// Example and Schema are of the original shape. Either may be nil.
	Example, Schema []byte
	// RetryPolicy holds for endpoints that name none. It may be nil.
	RetryPolicy *string
	CreatedAt   time.Time
	Validation  Validation
	Deprecated  bool
	// ReplacedBy is the name of a type, or nil.
	ReplacedBy *string
	// Features, if there are any, hide it from the accounts that have none of them.
	Features []string
	// TTLSeconds holds for events that name none. It may be nil.
	TTLSeconds *int32
	// Changes come oldest first. Lists leave them out.
	Changes []Change
}

// TTL is zero for a type that never goes stale.
func (e Entry) TTL() time.Duration {
	if e.TTLSeconds == nil {
		return 0
	}
	return time.Duration(*e.TTLSeconds) * time.Second
}

// Shape is what a type's payloads look like in some versions. Either part may be nil.
type Shape struct{ Schema, Example []byte }

// Change is a type's shape from a version on, with the way back to the one before.
type Change struct {
	Version shape.Version
	Shape
	Downgrade string
}

// In returns the type's shape in a version.
func (e Entry) In(v shape.Version) Shape {
	for _, c := range slices.Backward(e.Changes) {
		if c.Version <= v {
			return c.Shape
		}
	}
	return Shape{e.Schema, e.Example}
}

// Before returns the shape that a version has replaced.
func (e Entry) Before(v shape.Version) Shape {
	e.Changes = slices.DeleteFunc(slices.Clone(e.Changes), func(c Change) bool { return c.Version >= v })
	return e.In(v)
}

// ChangeIn returns what a version has changed, or nil.
func (e Entry) ChangeIn(v shape.Version) *Change {
	if i := slices.IndexFunc(e.Changes, func(c Change) bool { return c.Version == v }); i >= 0 {
		return &e.Changes[i]
	}
	return nil
}

// Downgrades returns those that take a payload from one version down to another. They have no ids.
func (e Entry) Downgrades(from, to shape.Version) (steps shape.Downgrades) {
	for _, c := range slices.Backward(e.Changes) {
		steps = append(steps, shape.Downgrade{Version: c.Version, EventType: strings.ToLower(e.Name), Expression: c.Downgrade})
	}
	return steps.Between(e.Name, from, to)
}

func entryOf(row store.EventType) Entry {
	return Entry{
		Name: row.Name, Description: row.Description, Example: row.Example, Schema: row.Schema, RetryPolicy: row.RetryPolicy, CreatedAt: row.CreatedAt,
		Validation: Validation(row.Validation), Deprecated: row.Deprecated, ReplacedBy: row.ReplacedBy, Features: row.Features, TTLSeconds: row.TTLSeconds,
	}
}

// Named reads the entries that have one of the names, in any letter case, with their changes.
func Named(ctx context.Context, q *store.Queries, names ...string) ([]Entry, error) {
	rows, rowsErr := q.ListNamedEventTypes(ctx, names)
	changes, changesErr := q.ListChangesOfTypes(ctx, names)
	if err := cmp.Or(rowsErr, changesErr); err != nil {
		return nil, fmt.Errorf("reading event types: %w", err)
	}
	byType := map[string][]Change{}
	for _, c := range changes {
		byType[c.EventType] = append(byType[c.EventType], Change{c.Version, Shape{c.Schema, c.Example}, c.Expression})
	}
	entries := each.Map(rows, entryOf)
	for i, e := range entries {
		entries[i].Changes = byType[strings.ToLower(e.Name)]
	}
	return entries, nil
}

// Get returns an entry, by its name in any letter case.
func Get(ctx context.Context, db *store.DB, name string) (Entry, error) {
	entries, err := Named(ctx, db.Queries, strings.TrimSpace(name))
	if err != nil || len(entries) == 0 {
		return Entry{}, cmp.Or(err, fault.NotFound("event type", name))
	}
	return entries[0], nil
}

// List pages through the entries.
func List(ctx context.Context, db *store.DB, page keyset.Request) (keyset.Page[Entry], error) {
	return keyset.Fetch(page, func(w keyset.Window) ([]store.EventType, error) {
		return db.ListEventTypes(ctx, store.ListEventTypesParams{BeforeTime: w.Before.Time(), BeforeID: w.Before.ID, RowLimit: w.Rows()})
	}, func(row store.EventType) (Entry, keyset.Key) { return entryOf(row), keyset.At(row.CreatedAt, row.Name) })
}
