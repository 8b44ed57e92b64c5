package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// maxCopies is bounded because the compiler starts again for each.
const maxCopies = 200

// forgetRepeatedID takes the $id from the later of two equal subschemas, if those are why the compiler
// failed. Generators such as TypeBox write a named part out in full wherever it is used.
func (s *Schema) forgetRepeatedID(document any, err error) (forgotten bool) {
	repeated, ok := errors.AsType[*jsonschema.DuplicateIDError](err)
	if !ok {
		return false
	}
	first, later := repeated.Ptr1, repeated.Ptr2
	if s.outline[first].start > s.outline[later].start {
		first, later = later, first
	}
	// Without its $id, a reference such as "#/$defs/a" or "#" would lead somewhere else.
	if text := s.compactAt(later); !bytes.Equal(s.compactAt(first), text) || bytes.Contains(text, []byte(`"$ref":"#`)) {
		return false
	}
	for _, key := range strings.Split(later, "/")[1:] {
		switch parent := document.(type) {
		case map[string]any:
			document = parent[unescapeKey.Replace(key)]
		case []any:
			index, _ := strconv.Atoi(key) // the compiler wrote it
			document = parent[index]
		}
	}
	part, _ := document.(map[string]any)
	_, forgotten = part["$id"]
	delete(part, "$id")
	return forgotten
}

func (s *Schema) compactAt(pointer string) []byte {
	at := s.outline[pointer]
	var compact bytes.Buffer
	_ = json.Compact(&compact, s.text[at.start:at.end]) // the text is valid
	return compact.Bytes()
}
