package eventtype

import (
	"context"

	"github.com/waybill-project/waybill/internal/base/fair"
	"github.com/waybill-project/waybill/internal/catalog/schema"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/shape"
)

// Payload is what a schema says of a payload, for people to read.
type Payload struct {
	Type   string
	Fields []schema.Field
	// Complete is false if there were too many fields to list.
	Complete bool
}

// Payload describes the shape. It is nil without a schema.
func (s Shape) Payload(ctx context.Context) (p *Payload, err error) {
	if s.Schema == nil {
		return nil, nil
	}
	err = WithSchema(ctx, s.Schema, 0, func(compiled *schema.Schema) {
		p = &Payload{Type: compiled.Type()}
		p.Fields, p.Complete = compiled.Fields()
	})
	return p, err
}

// Check returns how a payload does not fit the shape's schema, or nil.
func (s Shape) Check(ctx context.Context, payload []byte) (mismatch *schema.Mismatch, err error) {
	if s.Schema == nil {
		return nil, nil
	}
	err = WithSchema(ctx, s.Schema, schema.Memory(payload), func(compiled *schema.Schema) { mismatch = compiled.Check(payload) })
	return mismatch, err
}

// Compare lists how another shape's fields differ. It finds nothing unless both have a schema.
func (s Shape) Compare(ctx context.Context, other Shape) (differences []schema.Difference, err error) {
	if s.Schema == nil || other.Schema == nil {
		return nil, nil
	}
	var after *schema.Schema
	if err := WithSchema(ctx, other.Schema, 0, func(compiled *schema.Schema) { after = compiled }); err != nil {
		return nil, err
	}
	err = WithSchema(ctx, s.Schema, 0, func(before *schema.Schema) { differences = schema.Compare(before, after) })
	return differences, err
}

// Rejection returns the mismatch for which a publish of this payload would be refused now, or nil.
func Rejection(ctx context.Context, db *store.DB, name string, v shape.Version, payload []byte) (*schema.Mismatch, error) {
	entries, err := Named(ctx, db.Queries, name)
	if err != nil || len(entries) == 0 || entries[0].Validation != Reject {
		return nil, err
	}
	return entries[0].In(v).Check(ctx, payload)
}

// WithSchema compiles and uses a schema in one turn at the cores, as the account that ctx is charged to.
// useBytes is the memory that use takes.
func WithSchema(ctx context.Context, text []byte, useBytes int, use func(*schema.Schema)) error {
	return fair.Decode(ctx, fair.AccountOf(ctx), schema.Memory(text)+useBytes, func() error {
		compiled, err := schema.Load(text)
		if err != nil {
			return err
		}
		use(compiled)
		return nil
	})
}
