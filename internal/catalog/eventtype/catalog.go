package eventtype

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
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
	// Example is a payload, or nil.
	Example []byte
	// RetryPolicy holds for endpoints that name none. It may be nil.
	RetryPolicy *string
	CreatedAt   time.Time
	// Schema is a JSON Schema for the payload, or nil.
	Schema     []byte
	Validation Validation
}

func entryOf(row store.EventType) Entry {
	return Entry{row.Name, row.Description, row.Example, row.RetryPolicy, row.CreatedAt, row.Schema, Validation(row.Validation)}
}

// Get returns an entry, by its name in any letter case.
func Get(ctx context.Context, db *store.DB, name string) (Entry, error) {
	row, err := db.GetEventType(ctx, strings.TrimSpace(name))
	return entryOf(row), store.Missing(err, "event type", name)
}

// List pages through the entries.
func List(ctx context.Context, db *store.DB, page keyset.Request) (keyset.Page[Entry], error) {
	return keyset.Fetch(page, func(w keyset.Window) ([]store.EventType, error) {
		return db.ListEventTypes(ctx, store.ListEventTypesParams{BeforeTime: w.Before.Time(), BeforeID: w.Before.ID, RowLimit: w.Rows()})
	}, func(row store.EventType) (Entry, keyset.Key) { return entryOf(row), keyset.At(row.CreatedAt, row.Name) })
}

// Index lists every entry by name, without its example or schema.
func Index(ctx context.Context, db *store.DB) ([]Entry, error) {
	rows, err := db.ListEventTypeNames(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing event types: %w", err)
	}
	entries := make([]Entry, len(rows))
	for i, row := range rows {
		entries[i] = Entry{Name: row.Name, Description: row.Description, RetryPolicy: row.RetryPolicy}
	}
	return entries, nil
}

// Delete removes an entry. Events of its type can still be published.
func Delete(ctx context.Context, db *store.DB, op auth.Operator, name string) error {
	if err := op.Check(); err != nil {
		return err
	}
	return audit.Operate(ctx, db, op, audit.Note{Action: audit.DeletedEventType, SubjectName: name}, func(q *store.Queries) error {
		_, err := q.DeleteEventType(ctx, strings.TrimSpace(name))
		return store.Missing(err, "event type", name)
	})
}
