package schema

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// References can make the list of fields endless.
const (
	maxFields     = 400
	maxFieldDepth = 8
)

// Field is one row of a payload's description.
type Field struct {
	// Parent and Name make up a path such as lines[].amount. Name is "*" for the values of a map.
	Parent, Name string
	// Type is in words, such as "array of string" or "integer or null".
	Type, Format, Description string
	// Values lists, as JSON, what the field can be. It is empty if the schema does not.
	Values []string
	// Required is true if the field's object always has it.
	Required, Deprecated bool
}

// Fields lists a payload's fields in the schema's order, and reports whether that is all of them.
func (s *Schema) Fields() (fields []Field, complete bool) {
	l := fieldLister{Schema: s, complete: true}
	l.addInner("", shapeOf(s.root), nil)
	return l.fields, l.complete
}

// Type is the type of the payload as a whole, in words.
func (s *Schema) Type() string { return shapeOf(s.root).typeName(0) }

// shape is the subschemas that describe one value.
type shape struct {
	parts []*jsonschema.Schema
	// always holds true for those that apply whichever alternative is taken.
	always map[*jsonschema.Schema]bool
}

func shapeOf(parts ...*jsonschema.Schema) shape {
	sh := shape{always: map[*jsonschema.Schema]bool{}}
	for _, part := range parts {
		sh.add(part, len(parts) == 1)
	}
	return sh
}

func (sh *shape) add(part *jsonschema.Schema, always bool) {
	if _, seen := sh.always[part]; seen || part == nil {
		return
	}
	sh.parts, sh.always[part] = append(sh.parts, part), always
	for _, sub := range append(present(part.Ref), part.AllOf...) {
		sh.add(sub, always)
	}
	alternatives := slices.Concat(part.AnyOf, part.OneOf)
	// "An object or null" has one alternative with fields, and that object always has its required ones.
	only := len(slices.DeleteFunc(slices.Clone(alternatives), isNull)) == 1
	for _, sub := range alternatives {
		sh.add(sub, always && only)
	}
	sh.add(part.Then, false)
	sh.add(part.Else, false)
}

func isNull(part *jsonschema.Schema) bool {
	return part.Types != nil && *part.Types == typeNamed("null")
}

func (sh shape) items() shape {
	var items []*jsonschema.Schema
	for _, part := range sh.parts {
		first, rest := itemsOf(part)
		items = append(append(items, first...), present(rest)...)
	}
	return shapeOf(items...)
}

func (sh shape) typeName(depth int) string {
	var names []string
	nullable := false
	for _, part := range sh.parts {
		for _, name := range typesOf(part) {
			nullable = nullable || name == "null"
			if name != "null" && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	if i := slices.Index(names, "array"); i >= 0 && depth < 2 {
		switch item := sh.items().typeName(depth + 1); {
		case strings.Contains(item, " or "):
			names[i] += " of (" + item + ")"
		case item != "any":
			names[i] += " of " + item
		}
	}
	if nullable {
		names = append(names, "null")
	}
	return cmp.Or(strings.Join(names, " or "), "any")
}

func typesOf(part *jsonschema.Schema) (names []string) {
	if part.Types != nil {
		return part.Types.ToStrings()
	}
	if len(part.Properties) > 0 {
		return []string{"object"}
	}
	for _, value := range valuesOf(part) {
		names = append(names, typeOfValue(value))
	}
	return names
}

func typeOfValue(value any) string {
	switch value.(type) {
	case nil:
		return "null"
	case bool:
		return "boolean"
	case string:
		return "string"
	case []any:
		return "array"
	case map[string]any:
		return "object"
	}
	return "number"
}

func valuesOf(part *jsonschema.Schema) []any {
	if part.Const != nil {
		return []any{*part.Const}
	}
	if part.Enum != nil {
		return part.Enum.Values
	}
	return nil
}

type fieldLister struct {
	*Schema
	fields   []Field
	complete bool
}

// addInner adds the fields inside a value. above holds the subschemas whose fields are being listed further up.
func (l *fieldLister) addInner(path string, sh shape, above []shape) {
	if len(sh.parts) == 0 || slices.ContainsFunc(above, sh.repeats) {
		return
	}
	above = append(above, sh)
	names, schemas := l.membersOf(sh)
	for _, name := range names {
		if len(l.fields) == maxFields || len(above) > maxFieldDepth {
			l.complete = false
			return
		}
		inner := shapeOf(schemas[name]...)
		field := l.describe(inner)
		field.Name, field.Required = name, sh.requires(name)
		if path != "" {
			field.Parent = path + "."
		}
		l.fields = append(l.fields, field)
		l.addInner(field.Parent+name, inner, above)
	}
	if len(above) <= maxFieldDepth {
		l.addInner(path+"[]", sh.items(), above)
	}
}

// repeats reports whether a value has the fields of one that it lies in, as a tree's nodes do.
func (sh shape) repeats(outer shape) bool {
	hasFields := false
	for _, part := range sh.parts {
		if len(part.Properties) == 0 && asSchema(part.AdditionalProperties) == nil {
			continue
		}
		if _, hasFields = outer.always[part]; !hasFields {
			return false
		}
	}
	return hasFields
}

func (sh shape) requires(name string) bool {
	return slices.ContainsFunc(sh.parts, func(part *jsonschema.Schema) bool { return sh.always[part] && slices.Contains(part.Required, name) })
}

func (l *fieldLister) membersOf(sh shape) (names []string, schemas map[string][]*jsonschema.Schema) {
	schemas = map[string][]*jsonschema.Schema{}
	add := func(name string, sub *jsonschema.Schema) {
		if sub == nil || sub.Bool != nil && !*sub.Bool {
			return
		}
		if schemas[name] == nil {
			names = append(names, name)
		}
		schemas[name] = append(schemas[name], sub)
	}
	for _, part := range sh.parts {
		for _, pointer := range l.outline[pointerOf(part)+"/properties"].members {
			add(lastKey(pointer), part.Properties[lastKey(pointer)])
		}
		byLocation := func(a, b *jsonschema.Schema) int { return cmp.Compare(a.Location, b.Location) }
		for _, sub := range slices.SortedFunc(maps.Values(part.PatternProperties), byLocation) {
			add("*", sub)
		}
		add("*", asSchema(part.AdditionalProperties))
	}
	return names, schemas
}

func (l *fieldLister) describe(sh shape) Field {
	field := Field{Type: sh.typeName(0)}
	var values []any
	open := false // some alternative takes values that are not listed
	for _, part := range sh.parts {
		// The text is read because the library drops these beside a $ref in older drafts, and "format" in newer ones.
		field.Description = cmp.Or(field.Description, l.annotation(part, "description"))
		field.Format = cmp.Or(field.Format, l.annotation(part, "format"))
		field.Deprecated = field.Deprecated || part.Deprecated && sh.always[part]
		values = append(values, valuesOf(part)...)
		open = open || !sh.always[part] && part.Types != nil && !isNull(part) && valuesOf(part) == nil
	}
	field.Description = cmp.Or(field.Description, sh.parts[0].Title)
	if !open {
		field.Values = slices.Compact(literals(values))
	}
	return field
}

func (s *Schema) annotation(part *jsonschema.Schema, keyword string) (text string) {
	at := s.outline[pointerOf(part)+"/"+keyword]
	_ = json.Unmarshal(s.text[at.start:at.end], &text) // an absent one stays empty
	return text
}
