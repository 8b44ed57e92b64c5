package eventtype

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/eventtype/schema"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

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

func putOver(ctx context.Context, db *store.DB, op auth.Operator, name string, spec Spec, expected *Entry) (saved Entry, err error) {
	params, err := spec.clean(name)
	if err == nil && params.Schema != nil {
		err = withSchema(ctx, params.Schema, func(*schema.Schema) {})
	}
	if err != nil {
		return saved, err
	}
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
		row, err := q.PutEventType(ctx, params)
		if err != nil {
			return fmt.Errorf("saving event type %q: %w", name, err)
		}
		saved = entryOf(row.EventType)
		return audit.RecordAs(ctx, q, op.Who(), "", audit.Note{Action: audit.SavedEventType, SubjectName: name, Detail: schemaDetail(row.EventType, params.KeepSchema)})
	})
	return saved, err
}
