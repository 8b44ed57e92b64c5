package eventtype

import (
	"context"

	"github.com/waybill-project/waybill/internal/base/fair"
	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/catalog/schema"
	"github.com/waybill-project/waybill/internal/store"
)

// Payload is what a schema says of a payload, for people to read.
type Payload struct {
	Type   string
	Fields []schema.Field
	// Complete is false if there were too many fields to list.
	Complete bool
}

// Payload describes the entry's payload. It is nil without a schema.
func (e Entry) Payload(ctx context.Context) (p *Payload, err error) {
	if e.Schema == nil {
		return nil, nil
	}
	err = withSchema(ctx, e.Schema, 0, func(s *schema.Schema) {
		p = &Payload{Type: s.Type()}
		p.Fields, p.Complete = s.Fields()
	})
	return p, err
}

// Rejection returns the mismatch for which a publish of this payload would be refused now, or nil.
func Rejection(ctx context.Context, db *store.DB, name string, payload []byte) (mismatch *schema.Mismatch, err error) {
	entry, err := Get(ctx, db, name)
	if fault.Is(err, fault.KindNotFound) {
		return nil, nil
	}
	if err != nil || entry.Schema == nil || entry.Validation != Reject {
		return nil, err
	}
	err = withSchema(ctx, entry.Schema, schema.Memory(payload), func(s *schema.Schema) { mismatch = s.Check(payload) })
	return mismatch, err
}

// withSchema compiles and uses a schema in one turn at the cores, as the account that ctx is charged to.
// useBytes is the memory that use takes.
func withSchema(ctx context.Context, text []byte, useBytes int, use func(*schema.Schema)) error {
	return fair.Decode(ctx, fair.AccountOf(ctx), schema.Memory(text)+useBytes, func() error {
		compiled, err := schema.Load(text)
		if err != nil {
			return err
		}
		use(compiled)
		return nil
	})
}
