package input

import (
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decoded reads text as UTF-8, from UTF-8 or from the UTF-16 that its byte-order mark names. The mark is dropped.
func Decoded(from io.Reader) io.Reader {
	return transform.NewReader(from, unicode.BOMOverride(transform.Nop))
}
