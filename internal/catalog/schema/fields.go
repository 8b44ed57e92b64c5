package schema

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// References can make the list of fields endless.
const (
	maxFields     = 400
	maxFieldDepth = 8
	// maxTriedValues is the longest list of values that is put to the validator one by one.
	maxTriedValues = 50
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
	// Sensitive is true if the value, or each of its items, is masked.
	Sensitive bool
	// Conditional is true if Type and Values come from some of the schema's alternatives, and the others allow anything.
	Conditional bool
}

// Fields lists a payload's fields in the schema's order, and reports whether that is all of them.
func (s *Schema) Fields() (fields []Field, complete bool) { return s.fields(maxFields) }

func (s *Schema) fields(most int) (fields []Field, complete bool) {
	l := s.lister()
	l.most = most
	l.addInner("", l.of(s.root), nil)
	return l.fields, l.complete && !l.spent()
}

// Type is the type of the payload as a whole, in words.
func (s *Schema) Type() string {
	l := s.lister()
	root := l.of(s.root)
	return l.typeName(root, root.values, 0)
}

type fieldLister struct {
	*Schema
	shaper
	fields   []Field
	most     int
	complete bool
}

func (s *Schema) lister() *fieldLister {
	return &fieldLister{Schema: s, shaper: shaper{known: map[*jsonschema.Schema]*shape{}}, complete: true}
}

// addInner adds the fields inside a value. above holds the subschemas whose fields are being listed further up.
func (l *fieldLister) addInner(path string, sh *shape, above [][]*jsonschema.Schema) {
	parts := sh.parts()
	withFields := slices.DeleteFunc(slices.Clone(parts), func(part *jsonschema.Schema) bool { return len(part.Properties) == 0 && !isMap(part) })
	if len(parts) == 0 || !l.spend(len(parts)) || repeats(withFields, above) {
		return
	}
	above = append(above, withFields)
	parent := path
	if path != "" {
		parent += "."
	}
	for _, name := range l.namesIn(parts) {
		required := l.always(sh, kindObject, func(part *jsonschema.Schema) bool { return slices.Contains(part.Required, name) })
		if !l.add(Field{Parent: parent, Name: name, Required: required}, l.field(sh, name), above) {
			return
		}
	}
	if slices.ContainsFunc(parts, isMap) {
		l.add(Field{Parent: parent, Name: "*"}, l.otherFields(sh), above)
	}
	if len(above) <= maxFieldDepth {
		l.addInner(path+"[]", l.item(sh), above)
	}
}

// add leaves out a field that the schema forbids. It returns false if there is no room.
func (l *fieldLister) add(field Field, sh *shape, above [][]*jsonschema.Schema) bool {
	if !sh.canBe(everyKind) {
		return true
	}
	l.describe(&field, sh)
	if len(l.fields) == l.most || len(above) > maxFieldDepth || l.spent() {
		l.complete = false
		return false
	}
	l.fields = append(l.fields, field)
	l.addInner(field.Parent+field.Name, sh, above)
	return true
}

func isMap(part *jsonschema.Schema) bool {
	return len(part.PatternProperties) > 0 || asSchema(part.AdditionalProperties) != nil
}

// repeats reports whether a value has the fields of one that it lies in, as a tree's nodes do.
func repeats(parts []*jsonschema.Schema, above [][]*jsonschema.Schema) bool {
	return len(parts) > 0 && slices.ContainsFunc(above, func(outer []*jsonschema.Schema) bool {
		return !slices.ContainsFunc(parts, func(part *jsonschema.Schema) bool { return !slices.Contains(outer, part) })
	})
}

// namesIn lists the fields that are described, and then those that are only required.
func (l *fieldLister) namesIn(parts []*jsonschema.Schema) []string {
	var described, required []string
	for _, part := range parts {
		for _, pointer := range l.outline[pointerOf(part)+"/properties"].members {
			if name := lastKey(pointer); part.Properties[name] != nil {
				described = append(described, name)
			}
		}
		required = append(required, part.Required...)
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(append(described, required...), func(name string) bool {
		repeated := seen[name]
		seen[name] = true
		return repeated
	})
}

func (l *fieldLister) describe(field *Field, sh *shape) {
	set := sh.values
	if set.open == everyKind && sh.described.kinds() != 0 && sh.described.open != everyKind {
		set, field.Conditional = sh.described, true
	} else if len(set.listed) <= maxTriedValues { // "not", a pattern or a bound may rule some out
		set.listed = slices.DeleteFunc(slices.Clone(set.listed), func(v listedValue) bool { return !l.fits(sh, v.value) })
	}
	field.Type, field.Values = l.typeName(sh, set, 0), listOf(set)
	var title string
	for _, part := range sh.parts() {
		// The text is read because the library drops these beside a $ref in older drafts, and "format" in newer ones.
		field.Description = cmp.Or(field.Description, l.annotation(part, "description"))
		field.Format = cmp.Or(field.Format, l.annotation(part, "format"))
		title = cmp.Or(title, part.Title)
	}
	field.Description = cmp.Or(field.Description, title)
	field.Deprecated = l.always(sh, everyKind&^kindNull, func(part *jsonschema.Schema) bool { return part.Deprecated })
	field.Sensitive = l.HasMarks() && (slices.ContainsFunc(sh.parts(), l.isMarked) || slices.ContainsFunc(l.item(sh).parts(), l.isMarked))
	hasFormat := func(part *jsonschema.Schema) bool { return l.annotation(part, "format") == field.Format }
	if field.Format != "" && !field.Conditional && !l.always(sh, cmp.Or(set.kinds()&kindString, everyKind&^kindNull), hasFormat) {
		field.Format = ""
	}
}

// listOf returns nothing for a set that has values besides null which it does not list.
func listOf(set valueSet) []string {
	if set.open&^kindNull != 0 || len(set.listed) == 0 {
		return nil
	}
	var values []any
	for _, v := range set.listed {
		values = append(values, v.value)
	}
	if set.open == kindNull {
		values = append(values, nil)
	}
	return literals(values)
}

func (l *fieldLister) typeName(sh *shape, set valueSet, depth int) string {
	if set.kinds() == everyKind {
		return "any"
	}
	names := set.kinds().names()
	if i := slices.Index(names, "array"); i >= 0 && depth < 2 {
		items := l.item(sh)
		switch item := l.typeName(items, items.values, depth+1); {
		case strings.Contains(item, " or "):
			names[i] += " of (" + item + ")"
		case item != "any":
			names[i] += " of " + item
		}
	}
	return cmp.Or(strings.Join(names, " or "), "nothing")
}

func (s *Schema) annotation(part *jsonschema.Schema, keyword string) (text string) {
	at := s.outline[pointerOf(part)+"/"+keyword]
	_ = json.Unmarshal(s.text[at.start:at.end], &text) // an absent one stays empty
	return text
}
