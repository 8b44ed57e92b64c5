// Package schema compiles an event type's JSON Schema, checks payloads against
// it within a fixed budget, and describes it for people and for OpenAPI. It does no I/O.
package schema

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
)

// MaxBytes is the size of the largest schema.
const MaxBytes = 128 << 10

// home is the address that a schema is compiled under. Nothing is loaded from it.
const home = "waybill:///schema"

// Schema is a compiled schema. It is safe for concurrent use.
type Schema struct {
	text    []byte
	outline outline
	root    *jsonschema.Schema
	// parts holds every subschema, by its JSON pointer.
	parts    map[string]*jsonschema.Schema
	patterns patterns
	marks    marks
}

func refuse(format string, args ...any) error { return fault.Invalid("schema", format, args...) }

// Compile reads a schema, or says why it cannot be used.
func Compile(text []byte) (*Schema, error) {
	if err := input.JSON("schema", text, MaxBytes); err != nil {
		return nil, err
	}
	s := &Schema{text: bytes.TrimSpace(text), parts: map[string]*jsonschema.Schema{}, patterns: patterns{}}
	var err error
	if s.outline, err = outlineOf(s.text); err != nil {
		return nil, err
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(s.text))
	if err != nil {
		return nil, refuse("%v", err)
	}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.UseLoader(nil) // the default one reads files
	compiler.UseRegexpEngine(s.patterns.compile)
	if err := compiler.AddResource(home, document); err != nil {
		return nil, fmt.Errorf("adding a schema to its compiler: %w", err)
	}
	s.root, err = compiler.Compile(home)
	for copies := 0; copies < maxCopies && s.forgetRepeatedID(document, err); copies++ {
		s.root, err = compiler.Compile(home)
	}
	if err != nil {
		return nil, explain(err, document)
	}
	if err := s.collect(compiler, s.root); err != nil {
		return nil, explain(err, document)
	}
	if err := checkNesting(s.parts); err != nil {
		return nil, err
	}
	for pointer, part := range s.parts {
		replaceKeywords(part)
		if s.nullable(pointer) {
			s.parts[pointer] = allowNull(part)
		}
	}
	s.findMarks()
	return s, nil
}

// collect adds a subschema and all that it leads to. It compiles definitions
// that nothing uses too, so that no reference in the schema goes unchecked.
func (s *Schema) collect(compiler *jsonschema.Compiler, part *jsonschema.Schema) error {
	if !strings.HasPrefix(part.Location, home+"#") {
		return outside(part.Location)
	}
	at := pointerOf(part)
	if s.parts[at] != nil {
		return nil
	}
	s.parts[at] = part
	if part.DynamicRef != nil || part.RecursiveRef != nil {
		return refuse("#%s has $dynamicRef or $recursiveRef, which are not supported; use $ref", at)
	}
	next := slices.Concat(sameValue(part), innerValues(part))
	for _, definition := range slices.Concat(s.outline[at+"/$defs"].members, s.outline[at+"/definitions"].members) {
		compiled, err := compiler.Compile(home + "#" + fragment(definition))
		if err != nil {
			return err
		}
		next = append(next, compiled)
	}
	for _, sub := range next {
		if err := s.collect(compiler, sub); err != nil {
			return err
		}
	}
	return nil
}

func pointerOf(part *jsonschema.Schema) string {
	pointer, _ := url.PathUnescape(strings.TrimPrefix(part.Location, home+"#")) // the library escaped it
	return pointer
}

// fragment writes a JSON pointer for use in a URL.
func fragment(pointer string) string { return (&url.URL{Fragment: pointer}).EscapedFragment() }

// sameValue lists the subschemas that apply to the value that part itself is checking.
func sameValue(part *jsonschema.Schema) []*jsonschema.Schema {
	subs := slices.Concat(present(part.Ref, part.Not, part.If, part.Then, part.Else), part.AllOf, part.AnyOf, part.OneOf)
	for _, sub := range part.DependentSchemas {
		subs = append(subs, sub)
	}
	for _, dependency := range part.Dependencies {
		subs = append(subs, present(asSchema(dependency))...)
	}
	return subs
}

// innerValues lists the subschemas that apply to a value's members, their names, or its items.
func innerValues(part *jsonschema.Schema) []*jsonschema.Schema {
	first, rest := itemsOf(part)
	return slices.Concat(
		slices.Collect(maps.Values(part.Properties)), slices.Collect(maps.Values(part.PatternProperties)), first,
		present(rest, asSchema(part.AdditionalProperties), part.PropertyNames, part.UnevaluatedProperties, part.Contains, part.UnevaluatedItems),
	)
}

// itemsOf returns the schemas of an array's first items, and that of the rest, in any draft's spelling.
func itemsOf(part *jsonschema.Schema) (first []*jsonschema.Schema, rest *jsonschema.Schema) {
	for _, keyword := range part.Extensions {
		if replaced, ok := keyword.(restItems); ok {
			return replaced.first, replaced.schema
		}
	}
	switch items := part.Items.(type) {
	case *jsonschema.Schema:
		return nil, items
	case []*jsonschema.Schema:
		return items, asSchema(part.AdditionalItems)
	}
	return part.PrefixItems, part.Items2020
}

// asSchema returns nil for a keyword that is absent, or holds something else.
func asSchema(keyword any) *jsonschema.Schema {
	sub, _ := keyword.(*jsonschema.Schema)
	return sub
}

func present(subs ...*jsonschema.Schema) []*jsonschema.Schema {
	return slices.DeleteFunc(subs, func(sub *jsonschema.Schema) bool { return sub == nil })
}

func outside(address string) error {
	return refuse(`refers to %.200q, and a schema can fetch nothing; copy what it needs into "$defs", and refer to "#/$defs/NAME"`,
		strings.TrimPrefix(address, "waybill:///"))
}

// explain words the library's refusal of a schema.
func explain(err error, document any) error {
	if fault.Is(err, fault.KindInvalid) {
		return err
	}
	if load, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return outside(load.URL)
	}
	if repeated, ok := errors.AsType[*jsonschema.DuplicateIDError](err); ok {
		return refuse(`#%.200s and #%.200s have the same $id; give each its own, or put one into "$defs" and refer to it`, repeated.Ptr1, repeated.Ptr2)
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		if cause, ok := errors.AsType[*jsonschema.ValidationError](invalid.Err); ok {
			mismatch := mismatchOf("schema", document, cause).String()
			if strings.HasSuffix(mismatch, ".items must be of type boolean or object, not array") {
				mismatch += `; write a tuple with prefixItems, or add "$schema": "http://json-schema.org/draft-07/schema#"`
			}
			return refuse("is not a valid JSON Schema: %s", mismatch)
		}
	}
	return refuse("%.300s", strings.ReplaceAll(err.Error(), home, ""))
}
