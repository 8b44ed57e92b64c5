package mask

import (
	"slices"

	"github.com/waybill-project/waybill/internal/catalog/schema"
	"github.com/waybill-project/waybill/internal/webhook/shape"
)

// Type masks the payloads of one event type. It is for one goroutine.
type Type struct {
	// shapes come newest first, and end with the original.
	shapes []*version
}

type version struct {
	since shape.Version
	// schema may be nil.
	schema *schema.Schema
	// safe is nil until a payload of this shape is read.
	safe *bool
}

func (v *version) hasMarks() bool { return v.schema != nil && v.schema.HasMarks() }

// Mask returns a payload of some version without its sensitive values. It returns nil if they cannot be told from the others.
func (t *Type) Mask(v shape.Version, payload []byte) []byte {
	i := slices.IndexFunc(t.shapes, func(s *version) bool { return s.since <= v })
	if i < 0 || !t.isSafe(t.shapes[i]) || t.shapes[i].schema.Check(payload) != nil {
		return nil
	}
	return t.MaskAgain(payload)
}

// MaskAgain is for what a downgrade has made of a masked payload. Each version's marks hold in every other.
func (t *Type) MaskAgain(payload []byte) []byte {
	for _, s := range t.shapes {
		if s.hasMarks() {
			payload = s.schema.Mask(payload)
		}
	}
	return payload
}

func (t *Type) isSafe(own *version) bool {
	if own.safe == nil {
		own.safe = new(own.schema != nil && own.schema.CanMask() && !slices.ContainsFunc(t.shapes, func(other *version) bool {
			return other != own && other.schema != nil && !own.schema.Covers(other.schema)
		}))
	}
	return *own.safe
}
