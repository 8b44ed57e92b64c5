package eventtype

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/catalog/schema"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/shape"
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
	Deprecated               *bool
	ReplacedBy               *string
	Features                 *[]string
	TTLSeconds               *int64
	// Changes holds what each version, as typed, does to the type. Nil removes a change.
	Changes map[string]*ChangeSpec
}

// ChangeSpec is a Spec for a Change.
type ChangeSpec struct {
	Example, Schema []byte
	Downgrade       *string
}

// ParseTTL reads a time to live.
func ParseTTL(typed string) (seconds int32, err error) {
	const year = 365 * 24 * 60 * 60
	n, err := strconv.ParseFloat(typed, 64)
	if err != nil || n != math.Trunc(n) || n < 1 || n > year {
		return 0, fault.Invalid("ttl_seconds", "must be a whole number between 1 and %d, which is a year", year)
	}
	return int32(n), nil
}

// applyTo checks the spec, but for its Changes, and makes it in an entry.
func (s Spec) applyTo(ctx context.Context, e *Entry) (err error) {
	if s.Description != nil {
		if e.Description, err = input.Text("description", *s.Description, MaxDescriptionBytes); err != nil {
			return err
		}
	}
	original, err := Shape{e.Schema, e.Example}.with(ctx, Shape{s.Schema, s.Example})
	if err != nil {
		return err
	}
	e.Schema, e.Example, e.Deprecated = original.Schema, original.Example, *cmp.Or(s.Deprecated, &e.Deprecated)
	if s.Validation != nil {
		if e.Validation, err = input.Choice("validation", string(cmp.Or(*s.Validation, Warn)), Off, Warn, Reject); err != nil {
			return err
		}
	}
	if s.Features != nil {
		if e.Features, err = input.Labels("features", *s.Features); err != nil {
			return err
		}
	}
	if s.TTLSeconds != nil {
		if e.TTLSeconds = nil; *s.TTLSeconds != 0 {
			seconds, err := ParseTTL(fmt.Sprint(*s.TTLSeconds))
			if err != nil {
				return err
			}
			e.TTLSeconds = &seconds
		}
	}
	if s.ReplacedBy != nil {
		if e.ReplacedBy, err = replacement(e.Name, *s.ReplacedBy); err != nil {
			return err
		}
	}
	if s.RetryPolicy != nil {
		e.RetryPolicy, err = retrypolicy.Reference(*s.RetryPolicy)
	}
	return err
}

func replacement(of, typed string) (*string, error) {
	if strings.TrimSpace(typed) == "" {
		return nil, nil
	}
	name, err := Name("replaced_by", typed)
	if strings.EqualFold(name, of) {
		return nil, fault.Invalid("replaced_by", "names the type itself")
	}
	return &name, err
}

// applyTo makes, changes or, if s is nil, removes an entry's change in a version.
func (s *ChangeSpec) applyTo(ctx context.Context, e *Entry, v shape.Version) (err error) {
	c := *cmp.Or(e.ChangeIn(v), &Change{Version: v})
	e.Changes = slices.DeleteFunc(slices.Clone(e.Changes), func(other Change) bool { return other.Version == v })
	if s == nil {
		return nil
	}
	if c.Shape, err = c.with(ctx, Shape{s.Schema, s.Example}); err != nil {
		return err
	}
	if c.Downgrade, err = shape.CheckDowngrade(*cmp.Or(s.Downgrade, &c.Downgrade)); err != nil {
		return err
	}
	e.Changes = append(e.Changes, c)
	slices.SortFunc(e.Changes, func(a, b Change) int { return cmp.Compare(a.Version, b.Version) })
	return nil
}

// with checks the parts of a shape that were typed, and puts them in the place of its own.
func (s Shape) with(ctx context.Context, typed Shape) (Shape, error) {
	if len(typed.Example) > 0 {
		if err := input.JSON("example", typed.Example, maxExampleBytes); err != nil {
			return s, err
		}
		s.Example = unlessNull(typed.Example)
	}
	if len(typed.Schema) == 0 || bytes.Equal(typed.Schema, s.Schema) {
		return s, nil
	}
	if s.Schema = unlessNull(typed.Schema); s.Schema == nil {
		return s, nil
	}
	var extensions []string
	err := WithSchema(ctx, s.Schema, 0, func(compiled *schema.Schema) { extensions = compiled.Extensions() })
	return s, cmp.Or(err, RefuseMisspelt("schema", extensions, "x-sensitive"))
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

// Edit is Put for the Spec that change makes of the present entry, which is nil if there is none.
func Edit(ctx context.Context, db *store.DB, op auth.Operator, typedName string, change func(*Entry) (Spec, error)) (Entry, bool, error) {
	name, err := Name("name", typedName)
	if err := cmp.Or(op.CheckCatalog(), err); err != nil {
		return Entry{}, false, err
	}
	plan, err := Request{Types: []TypeRequest{{Name: name, Spec: change}}}.Apply(ctx, db, op)
	if err != nil {
		return Entry{}, false, err
	}
	saved, err := Get(ctx, db, name)
	return saved, plan.Types[0].Before == nil, err
}
