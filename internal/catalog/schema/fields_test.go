package schema_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/waybill-project/waybill/internal/catalog/schema"
	"github.com/waybill-project/waybill/internal/testenv/seed"
)

func TestFieldsSayWhatTheValidatorTakes(t *testing.T) {
	const order = `{"type": "object", "required": ["status", "data"], "properties": {"status": {"enum": ["pending", "paid", "refunded"]},
		"data": {"type": "object", "properties": {"id": {"type": ["string", "null"]}}}}}`
	const rest = `; data object required; data.id string or null`
	for text, want := range map[string]string{
		`{"allOf": [` + order + `, {"properties": {"status": {"const": "paid"}, "data": {"required": ["id"]}}}]}`:                                              `status string required "paid"` + rest + ` required`,
		`{"allOf": [` + order + `, {"properties": {"status": {"not": {"const": "paid"}}}}]}`:                                                                   `status string required "pending" "refunded"` + rest,
		`{"allOf": [` + order + `], "if": {"required": ["data"]}, "then": {"properties": {"status": {"const": "paid"}}}}`:                                      `status string required "pending" "paid" "refunded"` + rest,
		`{"allOf": [` + order + `, {"properties": {"status": true}, "additionalProperties": false}]}`:                                                          `status string required "pending" "paid" "refunded"`,
		`{"oneOf": [{"required": ["k"], "properties": {"k": {"const": 1}, "a": {"type": "string"}}}, {"required": ["k"], "properties": {"k": {"const": 2}}}]}`: `k integer required 1 2; a string conditional`,
		`{"properties": {"a": {"allOf": [{"type": "number"}, {"type": ["integer", "string"]}]}}, "required": ["b"]}`:                                           `a integer; b any required`,
		`{"properties": {"a": {"enum": ["x"], "nullable": true}}}`:                                                                                             `a string or null "x" null`,
	} {
		fields, _ := compile(t, text).Fields()
		var rows []string
		for _, f := range fields {
			row := []string{f.Parent + f.Name, f.Type}
			if f.Required {
				row = append(row, "required")
			}
			if f.Conditional {
				row = append(row, "conditional")
			}
			rows = append(rows, strings.Join(append(row, f.Values...), " "))
		}
		if got := strings.Join(rows, "; "); got != want {
			t.Errorf("%s:\n got %s\nwant %s", text, got, want)
		}
	}
}

// contradiction names a field that says something untrue of a payload which fits the schema.
func contradiction(fields []schema.Field, payload json.RawMessage) string {
	found := map[string][]json.RawMessage{"": {payload}}
	for _, f := range fields {
		path := f.Parent + f.Name
		for _, parent := range valuesAt(found, strings.TrimSuffix(f.Parent, ".")) {
			var members map[string]json.RawMessage
			if json.Unmarshal(parent, &members) != nil || members == nil {
				continue
			}
			if f.Required && members[f.Name] == nil {
				return path + " is missing"
			}
			for name, value := range members {
				named := func(other schema.Field) bool { return other.Parent == f.Parent && other.Name == name }
				if name != f.Name && (f.Name != "*" || slices.ContainsFunc(fields, named)) {
					continue
				}
				found[path] = append(found[path], value)
				listed := len(f.Values) == 0 || slices.Contains(f.Values, string(value)) || slices.Contains(f.Values, "…")
				if !f.Conditional && (!listed || !hasType(value, f.Type)) {
					return fmt.Sprintf("%s is %s, and is described as %+v", path, value, f)
				}
			}
		}
	}
	return ""
}

func valuesAt(found map[string][]json.RawMessage, path string) (values []json.RawMessage) {
	outer, inArray := strings.CutSuffix(path, "[]")
	if !inArray {
		return found[path]
	}
	for _, array := range valuesAt(found, outer) {
		var items []json.RawMessage
		if json.Unmarshal(array, &items) == nil {
			values = append(values, items...)
		}
	}
	return values
}

// hasType reads a type as the page words it.
func hasType(value json.RawMessage, words string) bool {
	names := map[byte][]string{'"': {"string"}, '{': {"object"}, '[': {"array"}, 't': {"boolean"}, 'f': {"boolean"}, 'n': {"null"}}[value[0]]
	if names == nil {
		names = []string{"number"}
		if !strings.Contains(string(value), ".") {
			names = append(names, "integer")
		}
	}
	before, itemType, typedItems := strings.Cut(words, "array of ")
	if typedItems {
		after := ""
		if end := strings.LastIndex(itemType, ")"); itemType[0] == '(' {
			itemType, after = itemType[1:end], itemType[end+1:]
		} else if short, ok := strings.CutSuffix(itemType, " or null"); ok {
			itemType, after = short, " or null"
		}
		words = before + "array" + after
	}
	var items []json.RawMessage
	if typedItems && json.Unmarshal(value, &items) == nil && slices.ContainsFunc(items, func(item json.RawMessage) bool { return !hasType(item, itemType) }) {
		return false
	}
	return words == "any" || slices.ContainsFunc(strings.Split(words, " or "), func(word string) bool { return slices.Contains(names, word) })
}

// Few names and values, so that drawn schemas and payloads meet.
var (
	names   = rapid.SampledFrom([]string{`"a"`, `"b"`, `"c"`})
	scalars = rapid.SampledFrom([]string{`"x"`, `"yy"`, `1`, `2.5`, `true`, `null`})
	types   = rapid.SampledFrom([]string{`"object"`, `"array"`, `"string"`, `"integer"`, `"number"`, `"boolean"`, `"null"`})
)

func some(t *rapid.T, of *rapid.Generator[string]) []string {
	return rapid.SliceOfNDistinct(of, 1, 3, rapid.ID).Draw(t, "some")
}

func array(items []string) string { return "[" + strings.Join(items, ",") + "]" }

func object(keys []string, value func(key string) string) string {
	return "{" + list(len(keys), func(i int) string { return keys[i] + ":" + value(keys[i]) }) + "}"
}

func drawPayload(t *rapid.T, depth int) string {
	switch choice := rapid.IntRange(0, 3).Draw(t, "kind"); {
	case depth == 0 || choice == 3:
		return scalars.Draw(t, "scalar")
	case choice == 2:
		return "[" + list(rapid.IntRange(0, 2).Draw(t, "items"), func(int) string { return drawPayload(t, depth-1) }) + "]"
	}
	return object(some(t, names), func(string) string { return drawPayload(t, depth-1) })
}

// drawSchema may refer to the definition d, unless it is that.
func drawSchema(t *rapid.T, depth int, mayRefer bool) string {
	keywords := []string{`"type"`, `"enum"`, `"const"`, `"required"`, `"nullable"`, `"maxLength"`, `"maxItems"`}
	if depth > 0 {
		keywords = append([]string{`"properties"`, `"allOf"`, `"properties"`, `"anyOf"`, `"oneOf"`, `"items"`, `"if"`, `"then"`, `"else"`, `"not"`,
			`"additionalProperties"`, `"patternProperties"`, `"prefixItems"`}, keywords...)
	}
	if mayRefer {
		keywords = append(keywords, `"$ref"`)
	}
	sub := func(string) string {
		if rapid.IntRange(0, 15).Draw(t, "forbidden") == 15 {
			return "false"
		}
		return drawSchema(t, depth-1, mayRefer)
	}
	return object(some(t, rapid.SampledFrom(keywords)), func(keyword string) string {
		switch strings.Trim(keyword, `"`) {
		case "type":
			return array(some(t, types))
		case "enum":
			return array(some(t, scalars))
		case "const":
			return scalars.Draw(t, "const")
		case "required":
			return array(some(t, names))
		case "nullable":
			return "true"
		case "maxLength", "maxItems":
			return "1"
		case "$ref":
			return `"#/definitions/d"`
		case "properties", "patternProperties":
			return object(some(t, names), sub)
		case "allOf", "anyOf", "oneOf", "prefixItems":
			return array([]string{sub(""), sub("")})
		}
		return sub("")
	})
}

func TestFieldsNeverContradictTheValidator(t *testing.T) {
	compared := 0
	seed.Check(t, func(t *rapid.T) {
		var payloads []string
		for range 40 {
			payloads = append(payloads, drawPayload(t, 3))
		}
		for range 10 {
			draft := rapid.SampledFrom([]string{"https://json-schema.org/draft/2020-12/schema", "http://json-schema.org/draft-07/schema#"}).Draw(t, "draft")
			text := fmt.Sprintf(`{"$schema": %q, "definitions": {"d": %s}, "allOf": [%s]}`, draft, drawSchema(t, 2, false), drawSchema(t, 3, true))
			s, err := schema.Compile([]byte(text))
			if err != nil {
				t.Fatalf("%s: %v", text, err)
			}
			fields, _ := s.Fields()
			exported, err := schema.Compile(s.Embedded(""))
			if err != nil {
				t.Fatalf("%s, exported: %v", text, err)
			}
			for _, payload := range payloads {
				fits := check(s, payload) == ""
				if fits != (check(exported, payload) == "") {
					t.Fatalf("%s and its export %s differ on %s", text, s.Embedded(""), payload)
				}
				if !fits {
					continue
				}
				compared += len(fields)
				if problem := contradiction(fields, json.RawMessage(payload)); problem != "" || !hasType(json.RawMessage(payload), s.Type()) {
					t.Fatalf("%s, of the type %s, takes %s: %s", text, s.Type(), payload, problem)
				}
			}
		}
	})
	if compared < 1000 {
		t.Errorf("only %d fields were compared with a payload that fits", compared)
	}
}
