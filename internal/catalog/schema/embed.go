package schema

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Embedded returns the schema for a place in a larger document, given as a JSON
// pointer. Every reference is written from that document's root, and ids and
// anchors are dropped, because few OpenAPI tools resolve anything else. OpenAPI 3.1 has no
// nullable, so that becomes an anyOf.
func (s *Schema) Embedded(at string) json.RawMessage { return s.appendEmbedded(nil, at, "") }

func (s *Schema) appendEmbedded(out []byte, at, pointer string) []byte {
	if !s.nullable(pointer) {
		return s.appendValue(out, at, pointer)
	}
	out = append(out, '{')
	if draft, named := s.outline[pointer+"/$schema"]; named {
		out = fmt.Appendf(out, `"$schema":%s,`, s.text[draft.start:draft.end])
	}
	out = s.appendValue(append(out, `"anyOf":[`...), at, pointer)
	return append(out, `,{"type":"null"}]}`...)
}

// embeddedPointer is where a subschema is once the nullable ones around it are in their anyOf.
func (s *Schema) embeddedPointer(pointer string) string {
	slash := strings.LastIndexByte(pointer, '/')
	if slash < 0 {
		return pointer
	}
	parent := s.embeddedPointer(pointer[:slash])
	if s.nullable(pointer[:slash]) {
		parent += "/anyOf/0"
	}
	return parent + pointer[slash:]
}

func (s *Schema) appendValue(out []byte, at, pointer string) []byte {
	value := s.outline[pointer]
	if len(value.members) == 0 {
		return append(out, s.text[value.start:value.end]...)
	}
	part, opening := s.parts[pointer], s.text[value.start]
	members := slices.DeleteFunc(slices.Clone(value.members), func(member string) bool {
		key := lastKey(member)
		if s.nullable(pointer) && (key == "nullable" || key == "$schema") {
			return true
		}
		return part != nil && (key == "$id" || key == "$anchor" || key == "$dynamicAnchor" || key == "id" && part.DraftVersion == 4)
	})
	out = append(out, opening)
	for i, member := range members {
		if i > 0 {
			out = append(out, ',')
		}
		if opening == '{' {
			out = append(appendString(out, lastKey(member)), ':')
		}
		if part != nil && part.Ref != nil && lastKey(member) == "$ref" {
			out = appendString(out, "#"+fragment(at+s.embeddedPointer(pointerOf(part.Ref))))
		} else {
			out = s.appendEmbedded(out, at, member)
		}
	}
	return append(out, s.text[value.end-1])
}

func appendString(out []byte, text string) []byte {
	quoted, _ := json.Marshal(text) // a string always marshals
	return append(out, quoted...)
}
