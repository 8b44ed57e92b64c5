package eventtype

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/delivery/retrypolicy"
	"github.com/waybill-project/waybill/internal/eventtype/schema"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

const (
	maxDescriptionBytes = 4096
	maxExampleBytes     = 64 << 10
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

// Spec is an entry as the operator writes it.
type Spec struct {
	Description string
	Example     []byte
	RetryPolicy string
	// Schema is left alone if empty, and removed by the JSON text null.
	Schema []byte
	// Validation is left alone if empty.
	Validation Validation
}

func (s Spec) clean(name string) (row store.PutEventTypeParams, err error) {
	if row.Name, err = Name("name", name); err != nil {
		return row, err
	}
	if row.Description, err = input.Text("description", s.Description, maxDescriptionBytes); err != nil {
		return row, err
	}
	if len(s.Example) > 0 && string(s.Example) != "null" {
		if err := input.JSON("example", s.Example, maxExampleBytes); err != nil {
			return row, err
		}
		row.Example = s.Example
	}
	if row.KeepSchema = len(s.Schema) == 0; !row.KeepSchema && string(s.Schema) != "null" {
		row.Schema = s.Schema
	}
	if s.Validation != "" {
		validation, err := input.Choice("validation", string(s.Validation), Off, Warn, Reject)
		if err != nil {
			return row, err
		}
		row.Validation = new(string(validation))
	}
	row.RetryPolicy, err = retrypolicy.Reference(s.RetryPolicy)
	return row, err
}

// Put creates or replaces an entry, and reports whether it is new.
func Put(ctx context.Context, db *store.DB, op auth.Operator, name string, spec Spec) (Entry, bool, error) {
	if err := op.Check(); err != nil {
		return Entry{}, false, err
	}
	params, err := spec.clean(name)
	if err != nil {
		return Entry{}, false, err
	}
	if params.Schema != nil {
		if err := withSchema(ctx, params.Schema, func(*schema.Schema) {}); err != nil {
			return Entry{}, false, err
		}
	}
	var row store.PutEventTypeRow
	err = db.Write(ctx, func(q *store.Queries) (err error) {
		if row, err = q.PutEventType(ctx, params); err != nil {
			return err
		}
		note := audit.Note{Action: audit.SavedEventType, SubjectName: params.Name, Detail: schemaDetail(row.EventType, params.KeepSchema)}
		return audit.RecordAs(ctx, q, op.Who(), "", note)
	})
	if store.Violates(err, "event_types_retry_policy_fkey") {
		return Entry{}, false, retrypolicy.Unknown(*params.RetryPolicy)
	}
	if err != nil {
		return Entry{}, false, fmt.Errorf("saving event type %q: %w", params.Name, err)
	}
	return entryOf(row.EventType), row.Created, nil
}

// schemaDetail names a schema by its digest, so that the audit log shows when it changed.
func schemaDetail(saved store.EventType, kept bool) string {
	switch {
	case saved.Schema != nil:
		return fmt.Sprintf("Schema %.4x, with validation set to %s", saved.SchemaDigest, saved.Validation)
	case kept:
		return ""
	}
	return "Without a schema"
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
