package schema

import "github.com/santhosh-tekuri/jsonschema/v6"

// nullable reports whether a subschema has OpenAPI 3.0's "nullable": true.
func (s *Schema) nullable(pointer string) bool {
	at := s.outline[pointer+"/nullable"]
	return s.parts[pointer] != nil && string(s.text[at.start:at.end]) == "true"
}

// allowNull turns a subschema into "null, or else what it was", and returns the latter. Adding null
// to its types would not do, because generators also write nullable beside $ref, allOf and enum.
func allowNull(part *jsonschema.Schema) *jsonschema.Schema {
	inner := *part
	if inner.Types != nil { // so that a mismatch names both
		inner.Types = new(*inner.Types | typeNamed("null"))
	}
	null := &jsonschema.Schema{DraftVersion: part.DraftVersion, Location: part.Location, Types: new(typeNamed("null"))}
	*part = jsonschema.Schema{DraftVersion: part.DraftVersion, Location: part.Location, If: null, Else: &inner}
	return &inner
}
