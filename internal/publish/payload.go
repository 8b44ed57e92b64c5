package publish

import (
	"encoding/json"
	"unicode/utf8"

	"github.com/waybill-project/waybill/internal/fault"
)

// maxDepth is how deeply a payload may nest. Receivers' parsers have limits too.
const maxDepth = 200

func checkPayload(payload []byte, maxBytes int) error {
	switch {
	case len(payload) == 0:
		return fault.Invalid("payload", "is required; any JSON value will do, even null")
	case len(payload) > maxBytes:
		return fault.TooLarge("payload", "is %d bytes; the limit is %d", len(payload), maxBytes)
	case !utf8.Valid(payload) || !json.Valid(payload):
		return fault.Invalid("payload", "must be one JSON value, in UTF-8")
	}
	return CheckDepth(payload, 0)
}

// CheckDepth refuses JSON text whose payload, which lies inside the given
// number of wrapping objects, is nested too deeply.
func CheckDepth(text []byte, wrappers int) error {
	depth, quoted := -wrappers, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\':
			i++
		case quoted:
		case c == '[' || c == '{':
			if depth++; depth > maxDepth {
				return fault.Invalid("payload", "is nested more than %d deep, which is the limit", maxDepth)
			}
		case c == ']' || c == '}':
			depth--
		}
	}
	return nil
}
