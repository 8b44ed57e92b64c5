package release_test

import (
	"encoding/json"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/release"
	"github.com/waybill-project/waybill/migrations"
)

func TestReleasedMigrationsAreUnchanged(t *testing.T) {
	for _, r := range release.All {
		folder := r.Migrations(t)
		released, today := sqlFiles(t, folder), sqlFiles(t, migrations.FS)
		// goose refuses a new migration that sorts before one that it has applied.
		if len(today) < len(released) || !slices.Equal(today[:len(released)], released) {
			t.Fatalf("today's migrations %v must begin with those of release %s, %v", today, r, released)
		}
		for _, name := range released {
			if read(t, migrations.FS, name) != read(t, folder, name) {
				t.Errorf("migrations/%s differs from release %s; restore it, and put the change in a new file", name, r)
			}
		}
	}
}

func sqlFiles(t *testing.T, folder fs.FS) []string {
	t.Helper()
	names, err := fs.Glob(folder, "0*")
	if len(names) == 0 {
		t.Fatalf("found no migrations: %v", err)
	}
	return names
}

func read(t *testing.T, folder fs.FS, name string) string {
	t.Helper()
	text, err := fs.ReadFile(folder, name)
	testenv.Must(t, err)
	return string(text)
}

// edit replaces a piece that text has exactly once.
func edit(t *testing.T, text, from, to string) string {
	t.Helper()
	if n := strings.Count(text, from); n != 1 {
		t.Fatalf("%s occurs %d times", from, n)
	}
	return strings.Replace(text, from, to, 1)
}

func TestAnAnswerMayGainFieldsAndChangeNothingElse(t *testing.T) {
	const answer = `{"data": [{"id": 9007199254740993, "tags": [], "extra": {}, "ended": null}], "next": "abc"}`
	for _, c := range []struct{ from, to, want string }{
		{`"next"`, `"more": true, "next"`, ""},
		{`"id"`, `"name": "Ann",   "id"`, ""},
		{`"abc"`, `"abd"`, `.next was "abc" and is "abd"`},
		{`993`, `992`, `.data[0].id was 9007199254740993 and is 9007199254740992`},
		{`"ended"`, `"finished"`, `.data[0].ended is gone`},
		{`null`, `0`, `.data[0].ended was null and is 0`},
		{`[]`, `null`, `.data[0].tags was [] and is null`},
		{`{}`, `null`, `.data[0].extra was {} and is null`},
		{`[]`, `["a"]`, `.data[0].tags had 0 elements and has 1`},
	} {
		changes := release.ChangedValues(json.RawMessage(answer), json.RawMessage(edit(t, answer, c.from, c.to)))
		if got := strings.Join(changes, "\n"); got != c.want {
			t.Errorf("%s to %s: got %q, want %q", c.from, c.to, got, c.want)
		}
	}
}

const document = `{
"paths": {"/pets": {"post": {
	"operationId": "addPet",
	"parameters": [{"name": "limit", "in": "query", "schema": {"type": "integer"}}],
	"requestBody": {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/NewPet"}}}},
	"responses": {"201": {
		"headers": {"Location": {"schema": {"type": "string"}}},
		"content": {"application/pet+json": {"schema": {"$ref": "#/components/schemas/Pet"}}}
	}}
}}},
"components": {"schemas": {
	"NewPet": {"type": "object", "additionalProperties": false, "required": ["name"], "properties": {
		"name": {"type": "string"},
		"kind": {"type": "string", "enum": ["cat", "dog"]},
		"age": {"type": ["integer", "null"]},
		"labels": {"type": "object", "additionalProperties": {"type": "boolean"}},
		"notes": {}
	}},
	"Pet": {"type": "object", "required": ["id"], "properties": {
		"id": {"type": "string"},
		"born": {"type": ["string", "null"], "format": "date-time"},
		"state": {"type": "string", "enum": ["awake"]},
		"toys": {"type": "array", "items": {"type": "object", "properties": {"price": {"type": "number"}}}},
		"parent": {"$ref": "#/components/schemas/Pet"}
	}}
}}}`

func parse(t *testing.T, text string) (d release.Document) {
	t.Helper()
	testenv.Must(t, json.Unmarshal([]byte(text), &d))
	return d
}

func TestEachBreakingChangeToADocumentIsNamed(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{`"/pets"`, `"/animals"`, " is gone"},
		{`"post"`, `"put"`, " is gone"},
		{`"addPet"`, `"createPet"`, " changed its operationId from addPet to createPet"},
		{`"limit"`, `"count"`, ": query parameter limit is gone"},
		{`"query"`, `"header"`, ": query parameter limit is gone"},
		{`{"type": "integer"}`, `{"type": "string"}`, ": query parameter limit changed from integer to string"},
		{`"query"`, `"query", "required": true`, ": query parameter limit is newly required"},
		{`"parameters": [`, `"parameters": [{"name": "Owner", "in": "header", "required": true}, `, ": header parameter Owner is newly required"},
		{`"requestBody": {`, `"requestBody": {"required": true, `, ": request is newly required"},
		{`"application/json"`, `"text/plain"`, ": request body of application/json is gone"},
		{`"age"`, `"years"`, ": request body.age is gone"},
		{`["name"]`, `["name", "age"]`, ": request body.age is newly required"},
		{`["name"], "properties": {`, `["name", "owner"], "properties": {"owner": {}, `, ": request body.owner is newly required"},
		{`["integer", "null"]`, `"integer"`, ": request body.age no longer accepts null"},
		{`["cat", "dog"]`, `["cat", "fish"]`, `: request body.kind no longer accepts "dog"`},
		{`"name": {`, `"name": {"enum": ["Rex"], `, ": request body.name is newly limited to an enum"},
		{`"boolean"`, `"string"`, ": request body.labels.* changed from boolean to string"},
		{`"notes": {}`, `"notes": {"type": "object"}`, ": request body.notes changed from any value to object"},
		{`"201"`, `"200"`, ": response 201 is gone"},
		{`"Location"`, `"Link"`, ": response 201 header Location is gone"},
		{`"id": {`, `"key": {`, ": response 201 body.id is gone"},
		{`["id"]`, `[]`, ": response 201 body.id may now be absent"},
		{`"id": {"type": "string"}`, `"id": {"type": ["string", "null"]}`, ": response 201 body.id may now be null"},
		{`"date-time"`, `"date"`, ": response 201 body.born changed from string (date-time) to string (date)"},
		{`"price"`, `"cost"`, ": response 201 body.toys[].price is gone"},
		{`"parent": {"$ref": "#/components/schemas/Pet"}`, `"parent": {"type": "string"}`, ": response 201 body.parent changed from object to string"},
	} {
		got := release.BreakingChanges(parse(t, document), parse(t, edit(t, document, c.from, c.to)))
		if want := []string{"POST /pets" + c.want}; !slices.Equal(got, want) {
			t.Errorf("%s to %s: got %q, want %q", c.from, c.to, got, want)
		}
	}
}

func TestOptionalAdditionsToADocumentBreakNothing(t *testing.T) {
	for _, c := range []struct{ from, to string }{
		{`"paths": {`, `"paths": {"/toys": {"get": {"parameters": [{"name": "pet", "in": "query", "required": true}]}}, `},
		{`"parameters": [`, `"parameters": [{"name": "cursor", "in": "query"}, `},
		{`"responses": {`, `"responses": {"200": {}, `},
		{`"notes": {}`, `"notes": {}, "owner": {"type": "object", "required": ["email"]}`},
		{`["name"]`, `[]`},
		{`"name": {"type": "string"}`, `"name": {"type": ["string", "null"]}`},
		{`["cat", "dog"]`, `["cat", "dog", "fish"]`},
		{`, "enum": ["cat", "dog"]`, ``},
		{`["id"], "properties": {`, `["id", "weight"], "properties": {"weight": {"type": "number"}, `},
		{`["string", "null"]`, `"string"`},
		{`["awake"]`, `["awake", "asleep"]`},
	} {
		if got := release.BreakingChanges(parse(t, document), parse(t, edit(t, document, c.from, c.to))); len(got) > 0 {
			t.Errorf("%s to %s: got %q", c.from, c.to, got)
		}
	}
}
