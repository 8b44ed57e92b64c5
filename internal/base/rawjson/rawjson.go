// Package rawjson finds the parts of JSON text without copying or decoding them.
package rawjson

import (
	"bytes"
	"io"
	"iter"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// lenient takes what JSON's grammar does: a key twice, and half of a surrogate pair as an escape.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// newDecoder reads the text where it lies, which jsontext does for a bytes.Buffer.
func newDecoder(text []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(text), lenient...)
}

// Valid reports whether text is one JSON value, in UTF-8.
func Valid(text []byte) bool { return utf8.Valid(text) && jsontext.Value(text).IsValid(lenient...) }

// DeeperThan reports whether text nests more objects and arrays than limit, as far as it is JSON.
func DeeperThan(text []byte, limit int) bool {
	if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) <= limit {
		return false
	}
	d := newDecoder(text)
	for d.StackDepth() <= limit {
		if _, err := d.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

// MaxValues is an upper bound on the values and keys in a text, which need not be valid.
func MaxValues(text []byte) int {
	most := 1 // each but the first follows one of these marks
	for _, mark := range []byte(",:[{") {
		most += bytes.Count(text, []byte{mark})
	}
	return min(most, len(text)/2+1)
}

// Split passes each key of an object, with its quotes, and that key's value to take. It checks
// the text on the way, and reports whether it is one valid object of which all was taken.
func Split(text []byte, take func(key, value []byte) bool) bool {
	return utf8.Valid(text) && split(text, '{', take)
}

// Members yields what Split passes. It yields nothing for a value that is not an object.
func Members(text []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) { split(text, '{', yield) }
}

// Elements yields each value of an array. It yields nothing for a value that is not an array.
func Elements(text []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		split(text, '[', func(_, value []byte) bool { return yield(value) })
	}
}

func split(text []byte, kind jsontext.Kind, take func(key, value []byte) bool) bool {
	d := newDecoder(text)
	if opening, err := d.ReadToken(); err != nil || opening.Kind() != kind {
		return false
	}
	// next is nil after an error.
	next := func() []byte {
		value, err := d.ReadValue()
		if err != nil {
			return nil
		}
		end := int(d.InputOffset())
		return text[end-len(value) : end]
	}
	for d.PeekKind() != '}' && d.PeekKind() != ']' {
		var key []byte
		if kind == '{' {
			key = next()
		}
		if value := next(); value == nil || kind == '{' && key == nil || !take(key, value) {
			return false
		}
	}
	_, closing := d.ReadToken()
	_, after := d.ReadToken()
	return closing == nil && after == io.EOF //nolint:errorlint // the decoder returns it bare
}

// Normal drops the white space of valid JSON, and spells each string in one way. Keys keep their order, and numbers their digits.
func Normal(text []byte) []byte {
	normal, _ := jsontext.AppendFormat(nil, text, lenient...) // it gives any other text back as it is
	return normal
}
