package schema

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/waybill-project/waybill/internal/base/rawjson"
)

// maxValues bounds a payload's values and keys together, which take up to bytesPerValue each when decoded.
const (
	maxValues     = 150_000
	bytesPerValue = 200
)

// Memory is about the most that checking a payload, or loading a schema, takes.
func Memory(text []byte) int {
	const copies = 3
	return bytesPerValue*min(rawjson.MaxValues(text), maxValues) + copies*len(text)
}

// Check returns nil if a payload, which must be valid JSON, fits the schema.
// One that would cost too much to check does not fit.
func (s *Schema) Check(payload []byte) *Mismatch {
	const root = "payload"
	if hasTooManyValues(payload) {
		return &Mismatch{root, fmt.Sprintf("has too many values and keys to check; the limit is %d", maxValues)}
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(payload))
	if err != nil {
		return &Mismatch{root, "must be one JSON value"}
	}
	var m meter
	switch affordable := m.apply(s.root, value); {
	case m.longNumber:
		return &Mismatch{fieldAt(root, value, m.path), fmt.Sprintf("has a number too long to check; the limit is %d digits when written out", maxDigits)}
	case m.slowPattern:
		return &Mismatch{fieldAt(root, value, m.path), "would take too long to match against its pattern, which backtracks"}
	case !affordable:
		return &Mismatch{root, fmt.Sprintf("would take too long to check; the limit is %d steps", maxSteps)}
	}
	if cause, failed := errors.AsType[*jsonschema.ValidationError](s.root.Validate(value)); failed {
		return mismatchOf(root, value, cause)
	}
	return nil
}

func hasTooManyValues(payload []byte) bool {
	if rawjson.MaxValues(payload) <= maxValues {
		return false
	}
	values := 0
	for at := rawjson.Skip(payload, 0); at < len(payload); at = rawjson.Skip(payload, at) {
		switch payload[at] {
		case '}', ']':
			at++
		case '{', '[':
			at, values = at+1, values+1
		default:
			at, values = rawjson.End(payload, at), values+1
		}
	}
	return values > maxValues
}
