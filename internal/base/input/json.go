package input

import (
	"github.com/waybill-project/waybill/internal/base/rawjson"

	"github.com/waybill-project/waybill/internal/base/fault"
)

// maxDepth is how deeply a payload may nest. Receivers' parsers have limits too.
const maxDepth = 200

// JSON checks a value that receivers get byte for byte.
func JSON(field string, payload []byte, maxBytes int) error {
	if len(payload) > 0 && len(payload) <= maxBytes && !rawjson.Valid(payload) {
		return fault.Invalid(field, "must be one JSON value, in UTF-8")
	}
	return ParsedJSON(field, payload, maxBytes)
}

// ParsedJSON is JSON for a value that is known to be valid, or is absent.
func ParsedJSON(field string, payload []byte, maxBytes int) error {
	switch {
	case len(payload) == 0:
		return fault.Invalid(field, "is required; any JSON value will do, even null")
	case len(payload) > maxBytes:
		return fault.TooLarge(field, "is %d bytes; the limit is %d", len(payload), maxBytes)
	}
	return Depth(field, payload, 0)
}

// Depth refuses JSON text whose payload, which lies inside the given
// number of wrapping objects, is nested too deeply.
func Depth(field string, text []byte, wrappers int) error {
	if rawjson.DeeperThan(text, maxDepth+wrappers) {
		return fault.Invalid(field, "is nested more than %d deep, which is the limit", maxDepth)
	}
	return nil
}
