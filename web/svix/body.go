package svix

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/rawjson"
)

// maxValues is more than any request can use. It bounds what decoding builds.
const maxValues = 70_000

// read decodes the body, which may be empty, and refuses a field that T lacks.
func read[T any](c *call) (T, error) { return decode[T](c.body) }

// withBody reads the request's body for a handler.
func withBody[T any](handle func(*call, T) (reply, error)) func(*call) (reply, error) {
	return func(c *call) (reply, error) {
		in, err := read[T](c)
		if err != nil {
			return reply{}, err
		}
		return handle(c, in)
	}
}

func decode[T any](body []byte) (into T, err error) {
	if !utf8.Valid(body) {
		return into, fault.Invalid("", "is not UTF-8")
	}
	if rawjson.MaxValues(body) > maxValues {
		return into, fault.Invalid("", "has too many values; the limit is %d", maxValues)
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&into); err != nil && !errors.Is(err, io.EOF) {
		return into, undecodable(err)
	}
	if len(bytes.TrimSpace(body[decoder.InputOffset():])) > 0 {
		return into, fault.Invalid("", "is not valid JSON: more text follows the value")
	}
	return into, nil
}

func undecodable(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		// The path to the field holds the Go names of embedded types.
		return fault.Invalid(wrong.Field[strings.LastIndexByte(wrong.Field, '.')+1:], "cannot be a JSON %.40s", wrong.Value)
	}
	if quoted, unknown := strings.CutPrefix(err.Error(), "json: unknown field "); unknown {
		name, _ := strconv.Unquote(quoted) // encoding/json quoted it
		return fault.Invalid(name, "is not a field that Waybill takes here")
	}
	return fault.Invalid("", "is not valid JSON: %.200s", err)
}

// optional is a field that tells absent from null. Null gives the zero value.
type optional[T any] struct {
	value T
	given bool
}

func (o *optional[T]) UnmarshalJSON(text []byte) error {
	o.given = true
	return json.Unmarshal(text, &o.value)
}

// change returns the field's new value, or nil to leave it. A request that replaces clears what it leaves out.
func (o optional[T]) change(replace bool) *T {
	if !o.given && !replace {
		return nil
	}
	return &o.value
}

// or falls back on the same field under its older name.
func (o optional[T]) or(older optional[T]) optional[T] {
	if o.given {
		return o
	}
	return older
}

// unserved refuses a field that Waybill cannot honour, if it is used.
func unserved(used bool, field, why string) error {
	if !used {
		return nil
	}
	return fault.Invalid(field, "is not supported: %s", why)
}
