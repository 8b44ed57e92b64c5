package schema_test

import (
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/schema"
)

const mark = `{"x-sensitive": true}`

func compiled(t *testing.T, text string) *schema.Schema {
	t.Helper()
	s, err := schema.Compile([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestMaskReplacesWhatAMarkMayApplyToAndKeepsTheRest(t *testing.T) {
	for name, c := range map[string]struct{ schema, payload, want string }{
		"a field":            {`{"properties": {"a": ` + mark + `}}`, ` { "a" : {"x": 1} , "b": 1.10 }`, ` { "a" : "****" , "b": 1.10 }`},
		"an escaped key":     {`{"properties": {"a": ` + mark + `}}`, `{"\u0061":1,"a":2}`, `{"\u0061":"****","a":"****"}`},
		"a slip in the mark": {`{"properties": {"a": {"X-Sensitive": "yes"}, "b": {"x-sensitive": false}}}`, `{"a":1,"b":2}`, `{"a":"****","b":2}`},
		"the whole":          {mark, `[1]`, `"****"`},
		"items":              {`{"prefixItems": [{}], "items": ` + mark + `}`, `[1,2,3]`, `[1,"****","****"]`},
		"a tree":             {`{"properties": {"a": ` + mark + `, "kids": {"items": {"$ref": "#"}}}}`, `{"kids":[{"kids":[{"a":1}]},{}]}`, `{"kids":[{"kids":[{"a":"****"}]},{}]}`},
		"beside a $ref":      {`{"$schema": "http://json-schema.org/draft-07/schema#", "properties": {"a": {"$ref": "#/definitions/b", "x-sensitive": true}}, "definitions": {"b": {}}}`, `{"a":1}`, `{"a":"****"}`},
		"a nullable object":  {`{"properties": {"o": {"nullable": true, "type": "object", "properties": {"a": ` + mark + `}}}}`, `{"o":{"a":1,"b":2}}`, `{"o":{"a":"****","b":2}}`},
		"another variant":    {`{"anyOf": [{}, {"required": ["z"], "properties": {"a": ` + mark + `}}]}`, `{"a":1}`, `{"a":"****"}`},
		"a map":              {`{"properties": {"a": {}}, "patternProperties": {"^p": {}}, "additionalProperties": ` + mark + `}`, `{"a":1,"p":2,"c":3}`, `{"a":1,"p":2,"c":"****"}`},
		"a pattern":          {`{"patternProperties": {"_no$": ` + mark + `}}`, `{"card_no":1,"b":2}`, `{"card_no":"****","b":2}`},
		"keys":               {`{"properties": {"o": {"propertyNames": ` + mark + `}}}`, `{"o":{"DE89":1}}`, `{"o":"****"}`},
	} {
		s := compiled(t, c.schema)
		if got := string(s.Mask([]byte(c.payload))); got != c.want || !s.HasMarks() || !s.CanMask() {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestAMarkThatNoValueMeetsCannotMask(t *testing.T) {
	if s := compiled(t, `{"properties": {"a": {"contentSchema": {"properties": {"b": `+mark+`}}}}}`); !s.HasMarks() || s.CanMask() {
		t.Error("a mark inside a string is passed over")
	}
	if compiled(t, `{"properties": {"x-sensitive": {"type": "boolean"}}}`).HasMarks() {
		t.Error("a field of that name counts as a mark")
	}
}

func TestASchemaDoesNotCoverAMarkedFieldThatItMayHaveUnderAnotherName(t *testing.T) {
	newer := compiled(t, `{"properties": {"bank": {"properties": {"iban": `+mark+`}}, "pin": `+mark+`}}`)
	if compiled(t, `{"properties": {"iban": {}, "pin": {}}}`).Covers(newer) {
		t.Error("an unmarked iban would show")
	}
	if !compiled(t, `{"properties": {"iban": `+mark+`, "pin": {}}}`).Covers(newer) {
		t.Error("a field that both mark is not enough")
	}
}
