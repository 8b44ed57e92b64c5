package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/base/rawjson"
)

var jsonFormat = huma.Format{Marshal: encode, Unmarshal: decodeFew}

// maxValues is more than any request but a publish can use: the most is in an
// event type's example of 64 KiB.
const maxValues = 70_000

// decodeFew is decode for huma, which builds a Go value, and perhaps an error,
// for each JSON value. A megabyte of them would take a hundred.
func decodeFew(body []byte, into any) error {
	if rawjson.MaxValues(body) > maxValues {
		return fmt.Errorf("has too many values; the limit is %d", maxValues)
	}
	return decode(body, into)
}

func encode(w io.Writer, v any) error {
	if stream, ok := v.(eventStream); ok {
		return stream.write(w)
	}
	return huma.DefaultJSONFormat.Marshal(w, v)
}

// decode reads one JSON value, with errors that say where the fault is.
func decode(body []byte, into any) error {
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	// JSON has no raw NUL, and UTF-16 has one beside every ASCII character.
	if !utf8.Valid(body) || bytes.IndexByte(body, 0) >= 0 {
		return errors.New("is not UTF-8; save the request as UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return notJSON(body[:max(syntax.Offset-1, 0)], syntax.Error())
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		// The path to the field holds the Go names of embedded types.
		field := cmp.Or(wrong.Field[strings.LastIndexByte(wrong.Field, '.')+1:], "the request")
		if number, ok := strings.CutPrefix(wrong.Value, "number "); ok && wrong.Type.Kind() == reflect.Int {
			return fmt.Errorf("%s cannot be %.40s; write a whole number, without a point or an exponent", field, number)
		}
		return fmt.Errorf("%s cannot be a JSON %s", field, wrong.Value)
	}
	switch rest := bytes.TrimSpace(body[decoder.InputOffset():]); {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return notJSON(body, "it ends too soon")
	case err != nil:
		return fmt.Errorf("%.200s", strings.TrimPrefix(err.Error(), "json: "))
	case len(rest) > 0:
		return notJSON(body[:decoder.InputOffset()], "more text follows the value")
	}
	return nil
}

func notJSON(before []byte, cause string) error {
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return fmt.Errorf("is not valid JSON at line %d, column %d: %s", bytes.Count(before, []byte("\n"))+1, utf8.RuneCount(line)+1, cause)
}

// timestamp always has a fraction, which time.Time drops when it is zero.
type timestamp time.Time

func (t timestamp) MarshalText() ([]byte, error) {
	return time.Time(t).UTC().AppendFormat(nil, "2006-01-02T15:04:05.000000Z"), nil
}

func (timestamp) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeString, Format: "date-time"}
}

// clearable is a field that null empties, and that is left alone when absent.
type clearable[T any] struct {
	value *T
	null  bool
}

func (c *clearable[T]) UnmarshalJSON(text []byte) error {
	c.value, c.null = new(T), string(text) == "null"
	return json.Unmarshal(text, c.value)
}

func (clearable[T]) Schema(r huma.Registry) *huma.Schema {
	schema := *r.Schema(reflect.TypeFor[T](), false, "")
	schema.Nullable = true
	return &schema
}

// once is a field that is refused if given twice. encoding/json would silently keep the last.
type once[T any] struct {
	value T
	given bool
}

func (o *once[T]) UnmarshalJSON(text []byte) error {
	if o.given {
		return errors.New("has a field twice; a request publishes one event")
	}
	o.given = true
	if raw, ok := any(&o.value).(*json.RawMessage); ok {
		*raw = text // it has been checked already, and nothing writes to the buffer again
		return nil
	}
	if len(text) > envelopeBytes && text[0] == '[' { // a long list would take many times its size
		return fmt.Errorf("has a list of %d bytes; outside the payload, the limit is %d", len(text), envelopeBytes)
	}
	return json.Unmarshal(text, &o.value)
}

// Paging is the query of a list.
type Paging struct {
	Limit  int    `query:"limit" minimum:"1" maximum:"250" default:"50"`
	Cursor string `query:"cursor" doc:"The next_cursor of the page before"`
}

func (p Paging) request() keyset.Request { return keyset.Request(p) }

// List is one page, newest first.
type List[T any] struct {
	Data       []T     `json:"data" nullable:"false"`
	NextCursor *string `json:"next_cursor" doc:"Null on the last page"`
}

func list[From, To any](page keyset.Page[From], convert func(From) To) *reply[List[To]] {
	return &reply[List[To]]{List[To]{each.Map(page.Items, convert), orNull(page.Next)}}
}

func orNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
