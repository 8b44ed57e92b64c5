package svixapi

import (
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
	return Schemas{"1": schema}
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
