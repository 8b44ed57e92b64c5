package expression

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// encoder writes a value as JSON. A part of the payload keeps its own text, and so
// its digits and its order. The keys of any other map are sorted.
type encoder struct {
	bytes.Buffer
	limit int
}

func (out *encoder) value(v ref.Val) error {
	if err := out.unchecked(v); err != nil {
		return err
	}
	if out.Len() > out.limit {
		return fmt.Errorf("the body is past its limit, which for this event is %d bytes", out.limit)
	}
	return nil
}

func (out *encoder) unchecked(v ref.Val) error {
	switch v := v.(type) {
	case payloadPart:
		out.Write(v.text())
		return nil
	case traits.Mapper:
		return out.object(v)
	case traits.Lister:
		return out.list(v)
	case types.Null:
		out.WriteString("null")
		return nil
	case types.Double:
		if math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) {
			return errors.New("the result holds a number that is not finite, which JSON cannot write")
		}
	case types.Duration:
		return out.unchecked(v.ConvertToType(types.StringType))
	case types.String, types.Int, types.Uint, types.Bool, types.Bytes, types.Timestamp:
	default:
		return fmt.Errorf("the result holds a value of type %s, which JSON cannot write", v.Type().TypeName())
	}
	scalar := json.NewEncoder(out)
	scalar.SetEscapeHTML(false)
	if err := scalar.Encode(v.Value()); err != nil {
		return err
	}
	out.Truncate(out.Len() - len("\n"))
	return nil
}

func (out *encoder) object(fields traits.Mapper) error {
	out.WriteByte('{')
	for i, key := range sortedKeys(fields) {
		if key.Type() != types.StringType {
			return fmt.Errorf("the result has a key of type %s, and JSON needs text; write string() around it", key.Type().TypeName())
		}
		if i > 0 {
			out.WriteByte(',')
		}
		keyErr := out.value(key)
		out.WriteByte(':')
		if err := cmp.Or(keyErr, out.value(fields.Get(key))); err != nil {
			return err
		}
	}
	return out.WriteByte('}')
}

func (out *encoder) list(items traits.Lister) error {
	out.WriteByte('[')
	for it, first := items.Iterator(), true; it.HasNext() == types.True; first = false {
		if !first {
			out.WriteByte(',')
		}
		if err := out.value(it.Next()); err != nil {
			return err
		}
	}
	return out.WriteByte(']')
}

func sortedKeys(fields traits.Mapper) (keys []ref.Val) {
	for it := fields.Iterator(); it.HasNext() == types.True; {
		keys = append(keys, it.Next())
	}
	slices.SortFunc(keys, func(a, b ref.Val) int {
		if ordered, ok := a.(traits.Comparer); ok && a.Type() == b.Type() {
			order, _ := ordered.Compare(b).(types.Int)
			return int(order)
		}
		return cmp.Compare(a.Type().TypeName(), b.Type().TypeName())
	})
	return keys
}
