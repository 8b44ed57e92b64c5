package eventtype

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/catalog/schema"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// MaxDescriptionBytes is the length of the longest description.
const MaxDescriptionBytes = 4096

const maxExampleBytes = 64 << 10

// Null is the JSON text that removes an example or a schema.
var Null = []byte("null")

// Spec is a change to an entry. A nil field stays as it is, and one that is empty or Null is cleared.
type Spec struct {
	Description, RetryPolicy *string
	Example, Schema          []byte
	Validation               *Validation
}

// applyTo checks the change, but for its schema, and makes it in an entry.
func (s Spec) applyTo(e *Entry) (err error) {
	if s.Description != nil {
		if e.Description, err = input.Text("description", *s.Description, MaxDescriptionBytes); err != nil {
			return err
		}
	}
	if len(s.Example) > 0 {
		if err := input.JSON("example", s.Example, maxExampleBytes); err != nil {
			return err
		}
		e.Example = unlessNull(s.Example)
	}
	if len(s.Schema) > 0 {
		e.Schema = unlessNull(s.Schema)
	}
	if s.Validation != nil {
		if e.Validation, err = input.Choice("validation", string(cmp.Or(*s.Validation, Warn)), Off, Warn, Reject); err != nil {
			return err
		}
	}
	if s.RetryPolicy != nil {
		e.RetryPolicy, err = retrypolicy.Reference(*s.RetryPolicy)
	}
	return err
}

func unlessNull(text []byte) []byte {
	if bytes.Equal(text, Null) {
		return nil
	}
	return text
}

// Put creates or changes an entry, and reports whether it is new.
func Put(ctx context.Context, db *store.DB, op auth.Operator, name string, spec Spec) (Entry, bool, error) {
	return Edit(ctx, db, op, name, func(*Entry) (Spec, error) { return spec, nil })
}

var errChanged = errors.New("the event type changed meanwhile")

// Edit is Put for the Spec that change makes of the present entry, which is nil if there is none.
// It starts again if another Edit comes between, since a schema is too slow to compile under a lock.
func Edit(ctx context.Context, db *store.DB, op auth.Operator, typedName string, change func(*Entry) (Spec, error)) (Entry, bool, error) {
	name, err := Name("name", typedName)
	if err := cmp.Or(op.Check(), err); err != nil {
		return Entry{}, false, err
	}
	for {
		present, err := find(ctx, db.Queries, name)
		if err != nil {
			return Entry{}, false, err
		}
		spec, err := change(present)
		if err != nil {
			return Entry{}, false, err
		}
		if saved, err := putOver(ctx, db, op, name, spec, present); !errors.Is(err, errChanged) {
			return saved, present == nil, err
		}
	}
}

func find(ctx context.Context, q *store.Queries, name string) (*Entry, error) {
	row, err := q.GetEventType(ctx, name)
	if err = store.Missing(err, "event type", name); fault.Is(err, fault.KindNotFound) {
		return nil, nil
	}
	return new(entryOf(row)), err
}

func putOver(ctx context.Context, db *store.DB, op auth.Operator, name string, spec Spec, expected *Entry) (Entry, error) {
	e := *cmp.Or(expected, &Entry{Validation: Warn})
	err := spec.applyTo(&e)
	if err == nil && len(unlessNull(spec.Schema)) > 0 {
		err = withSchema(ctx, spec.Schema, 0, func(*schema.Schema) {})
	}
	if err != nil {
		return e, err
	}
	var saved store.EventType
	err = db.Write(ctx, func(q *store.Queries) error {
		if err := q.LockEventTypeName(ctx, name); err != nil {
			return fmt.Errorf("locking event type %q: %w", name, err)
		}
		present, err := find(ctx, q, name)
		if err != nil {
			return err
		}
		if !reflect.DeepEqual(present, expected) {
			return errChanged
		}
		saved, err = q.PutEventType(ctx, store.PutEventTypeParams{
			Name: name, Description: e.Description, Example: e.Example, RetryPolicy: e.RetryPolicy, Schema: e.Schema, Validation: string(e.Validation),
		})
		if err != nil {
			return fmt.Errorf("saving event type %q: %w", name, err)
		}
		return audit.RecordAs(ctx, q, op.Who(), "", audit.Note{Action: audit.SavedEventType, SubjectName: name, Detail: schemaDetail(saved, spec)})
	})
	if store.Violates(err, "event_types_retry_policy_fkey") {
		return e, retrypolicy.Unknown(*e.RetryPolicy)
	}
	return entryOf(saved), err
}

// schemaDetail names a schema by its digest, so that the audit log shows when it changed.
func schemaDetail(saved store.EventType, spec Spec) string {
	switch {
	case saved.Schema != nil:
		return fmt.Sprintf("Schema %.4x, with validation set to %s", saved.SchemaDigest, saved.Validation)
	case spec.Schema == nil:
		return ""
	}
	return "Without a schema"
}
