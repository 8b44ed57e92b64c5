package schema

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/waybill-project/waybill/internal/base/rawjson"
)

// Masked is the JSON that stands for a sensitive value.
const Masked = `"****"`

// marks is what a schema's x-sensitive keywords amount to.
type marks struct {
	// on holds the pointers of the subschemas that have one.
	on map[string]bool
	// above holds the subschemas that have one, or lead to one.
	above map[*jsonschema.Schema]bool
	// stray is true if one stands where no value is checked, such as beside a $ref in draft 7.
	stray bool
}

// findMarks takes any value but false and null as a mark, in any letter case, for a slip must not show a value.
func (s *Schema) findMarks() {
	const keyword = "/x-sensitive"
	s.marks = marks{on: map[string]bool{}, above: map[*jsonschema.Schema]bool{}}
	for pointer, at := range s.outline {
		cut := max(0, len(pointer)-len(keyword))
		if value := string(s.text[at.start:at.end]); strings.EqualFold(pointer[cut:], keyword) && value != "false" && value != "null" && s.parts[pointer] == nil {
			s.marks.on[pointer[:cut]] = true
			s.marks.stray = s.marks.stray || s.parts[pointer[:cut]] == nil
		}
	}
	if len(s.marks.on) == 0 {
		return
	}
	parents := map[*jsonschema.Schema][]*jsonschema.Schema{}
	var marked []*jsonschema.Schema
	for parts := []*jsonschema.Schema{s.root}; len(parts) > 0; parts = parts[1:] {
		if s.isMarked(parts[0]) {
			marked = append(marked, parts[0])
		}
		for _, sub := range slices.Concat(sameValue(parts[0]), innerValues(parts[0]), present(namesOf(parts[0]))) {
			if parents[sub] = append(parents[sub], parts[0]); len(parents[sub]) == 1 && sub != s.root {
				parts = append(parts, sub)
			}
		}
	}
	for ; len(marked) > 0; marked = marked[1:] {
		if !s.marks.above[marked[0]] {
			s.marks.above[marked[0]], marked = true, append(marked, parents[marked[0]]...)
		}
	}
}

func (s *Schema) isMarked(part *jsonschema.Schema) bool { return s.marks.on[pointerOf(part)] }

func namesOf(part *jsonschema.Schema) *jsonschema.Schema {
	for _, keyword := range part.Extensions {
		if names, ok := keyword.(propertyNames); ok {
			return names.schema
		}
	}
	return nil
}

// HasMarks reports whether any value is sensitive.
func (s *Schema) HasMarks() bool { return s.marks.stray || s.marks.above[s.root] }

// CanMask is false if it is unclear which values a mark means.
func (s *Schema) CanMask() bool { return !s.marks.stray }

// Mask replaces each value that a marked subschema may apply to, whichever alternative the payload takes.
// The rest of the payload, which must be valid JSON, keeps its bytes.
func (s *Schema) Mask(payload []byte) []byte {
	m := masker{Schema: s, payload: payload}
	m.value(rawjson.Skip(payload, 0), []*jsonschema.Schema{s.root})
	return append(m.masked, payload[m.copied:]...)
}

type masker struct {
	*Schema
	payload, masked []byte
	// copied is how much of the payload masked stands for.
	copied int
}

// value returns the end of the value that begins at start.
func (m *masker) value(start int, given []*jsonschema.Schema) (end int) {
	var parts []*jsonschema.Schema
	for ; len(given) > 0; given = given[1:] {
		if m.marks.above[given[0]] && !slices.Contains(parts, given[0]) {
			parts, given = append(parts, given[0]), append(given, sameValue(given[0])...)
		}
	}
	first := m.payload[start]
	if slices.ContainsFunc(parts, func(part *jsonschema.Schema) bool {
		return m.isMarked(part) || first == '{' && m.marks.above[namesOf(part)]
	}) {
		m.masked, m.copied = append(append(m.masked, m.payload[m.copied:start]...), Masked...), rawjson.End(m.payload, start)
		return m.copied
	}
	if len(parts) == 0 || first != '{' && first != '[' {
		return rawjson.End(m.payload, start)
	}
	at := rawjson.Skip(m.payload, start+1)
	for i := 0; m.payload[at] != '}' && m.payload[at] != ']'; i++ {
		var inner []*jsonschema.Schema
		if first == '[' {
			inner = ofItem(parts, i)
		} else {
			var key string
			keyEnd := rawjson.End(m.payload, at)
			_ = json.Unmarshal(m.payload[at:keyEnd], &key) // the text is valid
			at, inner = rawjson.Skip(m.payload, keyEnd), ofMember(parts, key)
		}
		at = rawjson.Skip(m.payload, m.value(at, inner))
	}
	return at + 1
}

func ofItem(parts []*jsonschema.Schema, i int) (inner []*jsonschema.Schema) {
	for _, part := range parts {
		first, rest := itemsOf(part)
		if i < len(first) {
			rest = first[i]
		} else if rest == nil {
			rest = part.UnevaluatedItems
		}
		inner = append(inner, present(rest, part.Contains)...)
	}
	return inner
}

// ofMember does not run a pattern that backtracks, and assumes both answers.
func ofMember(parts []*jsonschema.Schema, key string) (inner []*jsonschema.Schema) {
	for _, part := range parts {
		named := part.Properties[key]
		described := named != nil
		for expression, sub := range part.PatternProperties {
			p, _ := expression.(*pattern)
			if known := p != nil && p.linear != nil; !known || p.MatchString(key) {
				inner, described = append(inner, sub), described || known
			}
		}
		if inner = append(inner, present(named)...); !described {
			inner = append(inner, present(asSchema(part.AdditionalProperties), part.UnevaluatedProperties)...)
		}
	}
	return inner
}

// Covers reports whether a payload of this schema is safe once both schemas have masked it. It is not if the other marks
// more fields that this one lacks than the other way round, for this one may have such a value, unmarked, under another name.
func (s *Schema) Covers(other *Schema) bool {
	if !other.HasMarks() {
		return true
	}
	ours, allOurs := s.fields(mostCompared)
	theirs, allTheirs := other.fields(mostCompared)
	return other.CanMask() && allOurs && allTheirs && markedAlone(theirs, ours) <= markedAlone(ours, theirs)
}

func markedAlone(fields, others []Field) (count int) {
	known := byPath(others)
	for _, f := range fields {
		if _, shared := known[f.path()]; f.Sensitive && !shared {
			count++
		}
	}
	return count
}

// Sensitive lists the paths of the marked fields.
func (s *Schema) Sensitive() (paths []string) {
	if !s.HasMarks() {
		return nil
	}
	fields, _ := s.fields(mostCompared)
	for _, f := range fields {
		if f.Sensitive {
			paths = append(paths, f.path())
		}
	}
	if paths == nil {
		return []string{"the payload"}
	}
	return paths
}

// Extensions lists, in lower case, the keywords that begin with an x.
func (s *Schema) Extensions() (keywords []string) {
	for pointer := range s.parts {
		for _, member := range s.outline[pointer].members {
			if key := strings.ToLower(lastKey(member)); strings.HasPrefix(key, "x") {
				keywords = append(keywords, key)
			}
		}
	}
	return keywords
}
