package publish

import (
	"encoding/json"
	"unicode/utf8"

	"github.com/waybill-project/waybill/internal/fault"
)

// MaxDepth is how deeply a payload may nest. Receivers' parsers have limits too.
const MaxDepth = 200

func checkPayload(payload []byte, maxBytes int) error {
	switch {
	case len(payload) == 0:
		return fault.Invalid("payload", "is required; any JSON value will do, even null")
	case len(payload) > maxBytes:
		return fault.TooLarge("payload", "is %d bytes; the limit is %d", len(payload), maxBytes)
	case TooDeep(payload, MaxDepth):
		return fault.Invalid("payload", "is nested more than %d deep, which is the limit", MaxDepth)
	case !utf8.Valid(payload) || !json.Valid(payload):
		return fault.Invalid("payload", "must be one JSON value, in UTF-8")
	}
	return nil
}

// TooDeep reports whether JSON text opens more than limit arrays and objects at once.
func TooDeep(text []byte, limit int) bool {
	depth, quoted := 0, false
	for i := 0; i < len(text) && depth <= limit; i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\':
			i++
		case quoted:
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		}
	}
	return depth > limit
}
