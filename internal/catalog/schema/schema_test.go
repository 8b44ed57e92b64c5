package schema_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/catalog/schema"
)

const invoice = `{
	"$id": "https://example.com/invoice", "type": "object", "required": ["id", "lines"], "additionalProperties": false,
	"properties": {
		"id": {"type": "integer", "maximum": 9007199254740992, "description": "Its number"},
		"status": {"enum": ["open", "paid"]},
		"lines": {"type": "array", "items": {"$ref": "#/$defs/a%20line"}},
		"payer": {"anyOf": [{"$ref": "#person"}, {"type": "null"}]},
		"labels": {"type": "object", "propertyNames": {"maxLength": 3}, "additionalProperties": {"type": "string"}},
		"tags": {"uniqueItems": true},
		"free": {}
	},
	"$defs": {
		"a line": {"type": "object", "required": ["amount"], "properties": {"amount": {"type": "number", "multipleOf": 0.01}}},
		"person": {"$anchor": "person", "type": "object", "required": ["email"], "properties": {
			"email": {"type": "string", "format": "email", "pattern": "@"}, "boss": {"$ref": "https://example.com/invoice#/$defs/person"}}},
		"unused": {"$ref": "#/$defs/person"}
	}
}`

func compile(t testing.TB, text string) *schema.Schema {
	t.Helper()
	s, err := schema.Compile([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func check(s *schema.Schema, payload string) string {
	if mismatch := s.Check([]byte(payload)); mismatch != nil {
		return mismatch.String()
	}
	return ""
}

func TestMismatchNamesTheFieldAndQuotesNoValue(t *testing.T) {
	s := compile(t, invoice)
	for fields, want := range map[string]string{
		`"id": 9007199254740992`:                     "",
		`"id": 9007199254740993`:                     "payload.id must be at most 9007199254740992",
		`"id": "secret"`:                             "payload.id must be of type integer, not string",
		`"id": 1e1000000`:                            "payload.id has a number too long to check; the limit is 1000 digits when written out",
		`"tags": [1, -1e-99999999999999999999]`:      "payload.tags has a number too long to check; the limit is 1000 digits when written out",
		`"free": 1e1000000`:                          "",
		`"status": "secret"`:                         `payload.status must be one of "open", "paid"`,
		`"lines": [{"amount": 19.99}, {}]`:           "payload.lines[1].amount is required",
		`"lines": [{"amount": 0.001}]`:               "payload.lines[0].amount must be a multiple of 0.01",
		`"payer": {"email": "secret"}`:               `payload.payer.email must match the pattern "@"`,
		`"payer": 1`:                                 "payload.payer fits none of the alternatives in anyOf",
		`"labels": {"long": ""}, "status": "open"`:   "payload.labels.long has a name that is not allowed",
		`"labels": {"0": 1}`:                         "payload.labels.0 must be of type string, not number",
		`"tags": [[1], [-1], {"a": 1}, {"a": 1.00}]`: "payload.tags must not repeat an item, and items 2 and 3 are equal",
		`"a\u0000b": 1`:                              `payload["a\x00b"] is not allowed`,
	} {
		if got := check(s, `{"id": 1, "lines": [], `+fields+`}`); got != want {
			t.Errorf("%s: got %q, want %q", fields, got, want)
		}
	}
}

func TestNullableAllowsNullAndNothingElse(t *testing.T) {
	const text = `{"properties": {"a": {"type": "string", "nullable": true}, "b": {"$ref": "#/properties/e/items", "nullable": true},
		"c": {"type": "string", "enum": ["x"], "nullable": true}, "d": {"type": "string", "nullable": false},
		"e": {"nullable": true, "items": {"type": "object", "properties": {"nullable": true}}}}}`
	for payload, want := range map[string]string{
		`{"a": null, "b": null, "c": null, "e": null}`: "",
		`{"a": "x", "b": {}, "c": "x"}`:                "",
		`{"a": 1}`:                                     "payload.a must be of type null or string, not number",
		`{"c": "y"}`:                                   `payload.c must be one of "x"`,
		`{"d": null}`:                                  "payload.d must be of type string, not null",
		`{"e": [null]}`:                                "payload.e[0] must be of type object, not null",
	} {
		if got := check(compile(t, text), payload); got != want {
			t.Errorf("%s: got %q, want %q", payload, got, want)
		}
	}
	exported := string(compile(t, text).Embedded(""))
	if !strings.Contains(exported, `"b":{"anyOf":[{"$ref":"#/properties/e/anyOf/0/items"},{"type":"null"}]}`) {
		t.Errorf("embedded as %s", exported)
	}
}

func TestItemsMeanWhatTheyDoInEachDraft(t *testing.T) {
	const draft7 = `"$schema": "http://json-schema.org/draft-07/schema#", `
	for text, want := range map[string]string{
		`{"prefixItems": [{"type": "number"}], "items": {"type": "string"}}`:                   "payload[2] must be of type string, not null",
		`{` + draft7 + `"items": [{"type": "number"}], "additionalItems": {"type": "string"}}`: "payload[2] must be of type string, not null",
		`{` + draft7 + `"items": [{"type": "string"}], "additionalItems": {}}`:                 "payload[0] must be of type string, not number",
		`{` + draft7 + `"items": {"type": "number"}}`:                                          "payload[1] must be of type number, not string",
		`{"allOf": [{"items": true}], "unevaluatedItems": false}`:                              "",
		`{"not": {"items": {"type": "number"}}}`:                                               "",
	} {
		if got := check(compile(t, text), `[1, "a", null]`); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestPatternsMeanWhatTheyDoInJavaScript(t *testing.T) {
	for pattern, fits := range map[string]map[string]bool{
		`^(?!\.)(?!.*\.\.)[a-z.]+@[a-z]+$`: {"a.b@c": true, ".a@c": false, "a..b@c": false, "a": false},
		`^(?=.{1,3}$)(a|b)+$`:              {"aba": true, "abab": false, "c": false},
		`^(?![)|(]|\)x|(y|z))`:             {"a": true, "": true, "|": false, ")": false, "z": false},
		`^[\u00e0-\u00ff]\u{1F600}$`:       {"é😀": true, "e😀": false},
		`^(?!^[-+.]*$)[+-]?0*(?:\d{0,6}|(?=[\d.]{1,9}0*$)\d{0,6}\.\d{0,2}0*$)`: {"1.10": true, "-": false},
		`^\p{Extended_Pictographic}+$`:                                         {"😀": true, "a": false},
		`^\S+\s[\s-]\\s[^]$`:                                                   {"a\u00a0\u2003\\s\n": true, "\u00a0 -\\s.": false},
		`^(?!b)a\ \_\é$`:                                                       {"a _é": true, "a": false},
		`^\\u0041$`:                                                            {`\u0041`: true, `\A`: false},
	} {
		s := compile(t, fmt.Sprintf(`{"pattern": %q}`, pattern))
		for text, want := range fits {
			if got := check(s, fmt.Sprintf("%q", text)); (got == "") != want || !want && got != fmt.Sprintf("payload must match the pattern %q", pattern) {
				t.Errorf("%s on %q: got %q, want it to fit: %v", pattern, text, got, want)
			}
		}
	}
}

func TestNamedPartMayBeWrittenOutWhereverItIsUsed(t *testing.T) {
	const tree = `{"$id": "Tree", "properties": {"leaf": {"$id": "Leaf", "type": "string"}, "kids": {"items": {"$ref": "Tree"}}}}`
	s := compile(t, `{"properties": {"a": `+tree+`, "b/c": {"anyOf": [`+tree+`]}, "d": `+tree+`}}`)
	for payload, want := range map[string]string{
		`{"b/c": {"kids": [{"leaf": ""}]}}`: "",
		`{"d": {"kids": [{"leaf": 1}]}}`:    "payload.d.kids[0].leaf must be of type string, not number",
	} {
		if got := check(s, payload); got != want {
			t.Errorf("%s: got %q, want %q", payload, got, want)
		}
	}
	if text := string(s.Embedded("/s")); strings.Contains(text, "$id") || strings.Count(text, `"$ref":"#/s/properties/a"`) != 3 {
		t.Errorf("embedded as %s", text)
	}
}

func TestSchemaFetchesNothing(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the schema made a request") }))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "other.json")
	if err := os.WriteFile(file, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, address := range []string{server.URL, "file://" + file, file, "other.json"} {
		for _, form := range []string{`{"$ref": %q}`, `{"$defs": {"unused": {"$ref": %q}}}`, `{"$schema": %q}`} {
			text := fmt.Sprintf(form, address)
			if _, err := schema.Compile([]byte(text)); !fault.Is(err, fault.KindInvalid) || !strings.Contains(err.Error(), "can fetch nothing") {
				t.Errorf("%s: %v", text, err)
			}
		}
	}
}

func list(n int, item func(i int) string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, ",")
}

func repeated(n int, item string) string { return list(n, func(int) string { return item }) }

func TestUnusableSchemaIsRefusedWithItsCause(t *testing.T) {
	doubling := list(40, func(i int) string {
		return fmt.Sprintf(`"d%d": {"allOf": [{"$ref": "#/$defs/d%d"}, {"$ref": "#/$defs/d%[2]d"}]}`, i, i+1)
	})
	for text, want := range map[string]string{
		`"text"`:                                 "schema must be of type",
		`{"properties": {"a": {"type": "int"}}}`: "schema.properties.a.type must be one of",
		`{"$ref": "#/$defs/missing"}`:            `"#/$defs/missing" not found`,
		`{"allOf": [{"$ref": "#"}]}`:             "refers to itself",
		`{"$dynamicRef": "#"}`:                   "not supported",
		`{"items": [{}]}`:                        "write a tuple with prefixItems",
		`{"anyOf": [{"$id": "a"}, {"$id": "a", "type": "null"}]}`: "have the same $id",
		`{"pattern": "(?=a"}`:                                       "is not a usable pattern",
		`{"maximum": 1e1000000}`:                                    "over 1000 digits",
		`{"type": "string", "type": "null"}`:                        "twice",
		`{"$defs": {` + doubling + `, "d40": {}}}`:                  "too many subschemas",
		`{"allOf": [` + repeated(5000, "{}") + `]}`:                 "over 4000 objects",
		`{"pattern": "` + strings.Repeat("a{1000}", 60) + `"}`:      "too large together",
		`{"properties": {"` + strings.Repeat("a", 2000) + `":{}}}`:  "over 1024 bytes",
		`{"title": "` + strings.Repeat("a", schema.MaxBytes) + `"}`: "the limit is 131072",
	} {
		if _, err := schema.Compile([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %q", text, err, want)
		}
	}
}

func TestCostOfACheckIsBounded(t *testing.T) {
	const tooLong = "would take too long"
	signs := list(4096, func(i int) string {
		return "[" + list(12, func(bit int) string { return fmt.Sprint(1 - 2*(i>>bit&1)) }) + "]"
	})
	for name, c := range map[string]struct{ schema, payload, want string }{
		"doubling at each level":    {`{"allOf": [{"items": {"$ref": "#"}}, {"items": {"$ref": "#"}}]}`, strings.Repeat("[", 100) + strings.Repeat("]", 100), tooLong},
		"a large pattern":           {`{"pattern": "[ab]{1000}c"}`, `"` + strings.Repeat("a", 1<<20) + `"`, tooLong},
		"a pattern that backtracks": {`{"pattern": "^(?=a)(a|aa)+$"}`, `"` + strings.Repeat("a", 100) + `!"`, tooLong},
		"a long enum":               {`{"items": {"enum": [` + repeated(1000, "2") + `]}}`, "[" + repeated(1000, "1") + "]", tooLong},
		"many values":               {`{}`, "[" + repeated(500_000, "1") + "]", "too many values"},
		"commas in a string":        {`{"type": "string"}`, `"` + strings.Repeat(",", 1<<20) + `"`, ""},
		"items with one hash":       {`{"uniqueItems": true}`, "[" + signs + "]", ""},
		"an ordinary megabyte":      {invoice, `{"id": 1, "lines": [` + repeated(25_000, `{"amount": 19.99, "name": "A blue widget"}`) + `]}`, ""},
	} {
		if got := check(compile(t, c.schema), c.payload); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestFieldsFollowReferencesInTheAuthorsOrder(t *testing.T) {
	fields, complete := compile(t, invoice).Fields()
	var got []string
	for _, f := range fields {
		got = append(got, strings.TrimSpace(fmt.Sprintln(f.Parent+f.Name, f.Type, f.Required, f.Format+f.Description+strings.Join(f.Values, " "))))
	}
	want := []string{
		"id integer true Its number", `status string false "open" "paid"`, "lines array of object true", "lines[].amount number true",
		"payer object or null false", "payer.email string true email", "payer.boss object false",
		"labels object false", "labels.* string false", "tags any false", "free any false",
	}
	if !complete || !slices.Equal(got, want) {
		t.Errorf("complete is %v, with the fields\n%s", complete, strings.Join(got, "\n"))
	}

	widening := list(30, func(i int) string {
		return fmt.Sprintf(`"d%d": {"properties": {%s}}`, i, list(5, func(j int) string { return fmt.Sprintf(`"f%d": {"$ref": "#/$defs/d%d"}`, j, i+1) }))
	})
	if fields, complete := compile(t, `{"$ref": "#/$defs/d0", "$defs": {`+widening+`, "d30": {}}}`).Fields(); complete || len(fields) > 400 {
		t.Errorf("an endless list has %d fields, and complete is %v", len(fields), complete)
	}
}

func TestEmbeddedSchemaResolvesFromTheDocumentsRoot(t *testing.T) {
	embedded := compile(t, invoice).Embedded("/schemas/invoice")
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(fmt.Appendf(nil, `{"schemas": {"invoice": %s}}`, embedded)))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(nil)
	if err := compiler.AddResource("test:///document", document); err != nil {
		t.Fatal(err)
	}
	for _, at := range []string{"", "/$defs/unused"} {
		if _, err := compiler.Compile("test:///document#/schemas/invoice" + at); err != nil {
			t.Errorf("%v in %s", err, embedded)
		}
	}
	if text := string(embedded); strings.Contains(text, "$id") || strings.Count(text, `"$ref":"#/schemas/invoice/$defs/`) != 4 || !strings.Contains(text, "9007199254740992") {
		t.Errorf("embedded as %s", text)
	}
}

func FuzzAnySchemaAndPayload(f *testing.F) {
	f.Add(invoice, `{"id": 1, "lines": [{"amount": 1}], "tags": [1, 1]}`)
	f.Add(`{"$schema": "http://json-schema.org/draft-07/schema#", "items": [{"format": "regex"}], "dependencies": {"a": ["b"]}}`, `["("]`)
	f.Add(`true`, `null`)
	f.Fuzz(func(t *testing.T, text, payload string) {
		s, err := schema.Compile([]byte(text))
		if err != nil || !json.Valid([]byte(payload)) {
			return
		}
		s.Check([]byte(payload))
		s.Fields()
		if embedded := s.Embedded("/a"); !json.Valid(embedded) {
			t.Errorf("embedded as %s", embedded)
		}
	})
}
