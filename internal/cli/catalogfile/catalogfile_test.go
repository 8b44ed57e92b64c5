package catalogfile_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/cli/catalogfile"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type scene struct {
	*site.Site
	t *testing.T
}

func newScene(t *testing.T) scene { return scene{site.New(t), t} }

func (s scene) run(command func(catalogfile.Client, context.Context, string) error, name, text string) (out string, err error) {
	var printed strings.Builder
	path := filepath.Join(s.t.TempDir(), name)
	s.Must(os.WriteFile(path, []byte(text), 0o600))
	err = command(catalogfile.Client{URL: s.URL + "/api/v1/catalog", Key: rig.APIKey, Out: &printed}, s.t.Context(), path)
	return printed.String(), err
}

func (s scene) must(command func(catalogfile.Client, context.Context, string) error, name, text string) string {
	s.t.Helper()
	out, err := s.run(command, name, text)
	s.Must(err)
	return out
}

var diff, apply = catalogfile.Client.Diff, catalogfile.Client.Apply

func (s scene) export() string {
	return s.must(func(c catalogfile.Client, ctx context.Context, _ string) error { return c.Export(ctx) }, "none", "")
}

func TestExportAppliesToAnEmptyInstallationAsTheSameDocument(t *testing.T) {
	t.Parallel()
	from := newScene(t)
	from.Account("acme")
	from.AddVersions()
	from.API.Do("PUT", "/api/v1/versions/"+site.Spring, `{"sunset_at": "2099-01-01T10:00:00.5+02:00"}`).Want(200)
	from.API.Do("PUT", "/api/v1/event-types/tree%2Fgrew", `{"description": "A <tree> & é", "deprecated": true, "replaced_by": "b", "features": ["beta"],
		"validation": "reject", "retry_policy": "standard", "example": {"z": 1.10, "a": "\u003c\/"}, "schema": {"$id": "https://example.com/t", "properties": {
		"z": {"type": "number", "nullable": true}, "kids": {"items": {"$ref": "#"}}, "a": {"$ref": "#/$defs/a"}}, "$defs": {"a": { }}}}`).Want(201)
	from.API.Do("PUT", "/api/v1/event-types/bare", `{}`).Want(201)
	from.API.Do("PUT", "/api/v1/versions/2027-01-01", `{"draft": true, "changes": {"bare": {"schema": {}, "downgrade": "size(payload) < 2 ? payload : {}"}}}`).Want(201)
	document := from.export()
	customers := from.API.Get("/api/v1/accounts/acme/event-types/openapi.json?version=" + site.Spring).Want(200).Body
	for _, text := range []string{document, customers} {
		from.StoresNothing("applying an export", func() { testenv.WantIn(t, "apply", from.must(apply, "a.json", text), "already agrees") })
	}

	// JSON is YAML too, so the second name takes it through that reader.
	for _, name := range []string{"catalog.JSON", "catalog.yaml"} {
		to := newScene(t)
		testenv.WantIn(t, "apply", to.must(apply, name, "\ufeff"+strings.ReplaceAll(document, "\n", "\r\n")), "Did add invoice.paid", "Did add version "+site.Autumn)
		if got := to.export(); got != document {
			t.Errorf("from %s, the export is\n%s\nand was\n%s", name, got, document)
		}
		to.StoresNothing("a second apply", func() { to.must(apply, name, document) })
	}
}

const byHand = `openapi: 3.1.0
webhooks:
  order.placed:
    post:
      summary: An order was placed.
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Order"}
            example: &order {total: 1.50, buyer: {name: x}, on: 2027-01-04}
components:
  schemas:
    Order:
      type: object
      required: [total, buyer]
      properties:
        total: {type: number}
        buyer: {$ref: "#/components/schemas/Buyer"}
    Buyer:
      type: object
      properties:
        name: {type: string}
`

func TestDiffNamesEachBreakingChangeUntilItHasAVersion(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.must(apply, "a.yml", byHand)
	testenv.WantIn(t, "the type", s.API.Get("/api/v1/event-types/order.placed").Body, `"example":{"total":1.50,"buyer":{"name":"x"},"on":"2027-01-04"}`, "An order was placed.")
	for _, c := range [][3]string{
		{"        name: {type: string}", "        nick: {type: string}", "order.placed: buyer.name is removed, which breaks those on the original version"},
		{"{type: number}", "{type: [number, 'null']}", "total changes from number to number or null"},
		{"[total, buyer]", "[buyer]", "total is no longer required"},
		{"total: 1.50", "total: x", "the example of the original version does not fit its schema: payload.total"},
		{"[total, buyer]", "[total, buyer, on]", ""},
	} {
		s.StoresNothing("diff", func() {
			out, err := s.run(diff, "a.yml", strings.Replace(byHand, c[0], c[1], 1))
			testenv.WantIn(t, "diff", out, "Would change order.placed", c[2])
			if (err == nil) != (c[2] == "") {
				t.Errorf("with %s, the error is %v", c[1], err)
			}
		})
	}
	versioned := strings.Replace(byHand, "components:", `      x-changes:
        2027-03-01:
          downgrade: payload.rename("amount", "total").remove("x")
          schema: {required: [amount]}
          example: {amount: 2, <<: *order}
x-versions: [{version: 2027-03-01, notes: Total is now amount.}]
components:`, 1)
	testenv.WantIn(t, "diff", s.must(diff, "a.yml", versioned), "Would add version 2027-03-01", "stepped down by")
}

func TestBadFileNamesItsLineOrFieldAndChangesNothing(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	edited := func(from, to string) string { return strings.Replace(byHand, from, to, 1) }
	second := func(post string) string {
		return edited("components:", "  zebra.born:\n    post: "+post+"\ncomponents:")
	}
	for _, c := range [][3]string{
		{"a.json", "{\n  \"openapi\": \"3.1.0\",,\n}", "line 2, column 22"},
		{"a.yaml", edited("    post:", "\tpost:"), "line 4"},
		{"a.yaml", edited("      type: object", "      type: object\n      type: array"), `line 15: "type" is given twice`},
		{"a.yaml", edited("1.50", "007"), "line 10: 007 is not a number"},
		{"a.yaml", "a: &a [*a]", "line 1"},
		{"a.yaml", "", "is empty"},
		{"a.yaml", edited("3.1.0", "3.0.3"), "not an OpenAPI 3.1 document"},
		{"a.yaml", edited("    Buyer:", "    Seller:"), "webhooks.order.placed.schema: refers to #/components/schemas/Buyer"},
		{"a.yaml", edited("{type: number}", "{type: numbr}"), "webhooks.order.placed.schema: is not a valid JSON Schema"},
		{"a.yaml", second("{deprecated: soon}"), "webhooks.zebra.born.post.deprecated: cannot be a JSON string"},
		{"a.yaml", second("{x-retry-policy: none}"), "webhooks.zebra.born.retry_policy"},
		{"a.yaml", second("{x-changes: {2027-01-01: {downgrade: payload}}}"), "x-changes.2027-01-01: is not in x-versions"},
		{"a.yaml", byHand + "x-versions: [{version: 2027-01-01, sunset: 2028-01-01}]", `x-versions[0]: unknown field "sunset"`},
		{"a.yaml", edited("components:", "  Order.Placed: {post: {}}\ncomponents:"), "is given twice"},
	} {
		s.StoresNothing(c[2], func() {
			_, err := s.run(apply, c[0], c[1])
			testenv.WantIn(t, "the error", fmt.Sprint(err), c[0], c[2])
		})
	}
}

func TestDiffNamesASunsetThatAnOlderFileWouldTakeBack(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.API.Do("PUT", "/api/v1/versions/2027-03-01", "{}").Want(201)
	older := s.export()
	for _, c := range []struct {
		in    time.Duration
		fails bool
	}{{time.Hour, false}, {-time.Minute, true}} {
		s.API.Do("PUT", "/api/v1/versions/2027-03-01", `{"sunset_at": "`+time.Now().Add(c.in).Format(time.RFC3339)+`"}`).Want(200)
		out, err := s.run(diff, "a.json", older)
		testenv.WantIn(t, "diff", out, "its sunset is taken back")
		if (err != nil) != c.fails || strings.Contains(out, "can go back to the original version") != c.fails {
			t.Errorf("with a sunset in %s it prints %s, and fails with %v", c.in, out, err)
		}
	}
}
