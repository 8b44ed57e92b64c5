package svixapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
)

// Schemas holds an event type's JSON Schemas by version: "1", "2" and so on.
type Schemas map[string]json.RawMessage

// SchemasOf gives Waybill's one schema, which may be nil, as version 1.
func SchemasOf(schema []byte) Schemas {
	if schema == nil {
		return nil
	}
	if rest, added := bytes.CutPrefix(schema, []byte(draft7)); added {
		schema = append([]byte("{"), rest...)
	}
	return Schemas{"1": schema}
}

// draft7 begins a schema that came without $schema, because Svix's are draft 7 and Waybill's
// default is 2020-12. Its spacing tells it from an author's own, so a client reads back what it wrote.
const draft7 = `{ "$schema" : "http://json-schema.org/draft-07/schema#" ,`

// InDraft7 names that draft in a schema that names none.
func InDraft7(schema []byte) []byte {
	var keywords map[string]json.RawMessage
	if json.Unmarshal(schema, &keywords) != nil || len(keywords) == 0 || keywords["$schema"] != nil {
		return schema
	}
	return append([]byte(draft7), bytes.TrimSpace(schema)[1:]...)
}

// Latest returns the schema with the highest version, and the first of its examples. Either may be nil.
func (s Schemas) Latest() (schema, example []byte) {
	if len(s) == 0 {
		return nil, nil
	}
	schema = s[slices.MaxFunc(slices.Collect(maps.Keys(s)), func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })]
	var parsed struct{ Examples []json.RawMessage }
	if json.Unmarshal(schema, &parsed) != nil || len(parsed.Examples) == 0 {
		return schema, nil // the catalogue says what is wrong with a schema
	}
	return schema, parsed.Examples[0]
}
