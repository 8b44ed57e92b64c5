package console_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/fleet"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

const (
	invoiceType   = "/api/v1/event-types/invoice.paid"
	invoiceSchema = `{"type":"object","required":["id"],"additionalProperties":false,"properties":{` +
		`"id":{"type":"integer","maximum":9007199254740993,"description":"The <b>number</b>"},"lines":{"type":"array","items":{"$ref":"#/$defs/line"}}},` +
		`"$defs":{"line":{"properties":{"amount":{"type":"number"}}}}}`
)

func TestEventTypeKeepsItsSchemaUntilNullRemovesIt(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	want := func(request, schema, validation string) {
		t.Helper()
		got := site.JSON[struct {
			Schema     json.RawMessage
			Validation string
		}](s.API.Do("PUT", invoiceType, request))
		if string(got.Schema) != schema || got.Validation != validation {
			t.Errorf("after %s, the schema is %s and validation is %q", request, got.Schema, got.Validation)
		}
	}
	want(`{}`, "null", "warn")
	want(`{"schema": `+invoiceSchema+`, "validation": "reject"}`, invoiceSchema, "reject")
	want(`{"description": "From an older client"}`, invoiceSchema, "reject")
	want(`{"schema": null}`, "null", "reject")
	if s.Count("audit_log WHERE detail LIKE 'Schema %, with validation set to reject'") != 2 || s.Count("audit_log WHERE detail = 'Without a schema'") != 1 {
		t.Error("the audit log does not show the schema's changes")
	}
	for request, words := range map[string]string{
		`{"schema": {"$ref": "other.json"}}`: "can fetch nothing",
		`{"validation": "strict"}`:           "off, warn, reject",
	} {
		if got := s.API.Do("PUT", invoiceType, request).Want(422); !strings.Contains(got.String(), words) {
			t.Errorf("%s: %s", request, got)
		}
	}
}

type publishedTypes struct {
	Unfit []struct {
		Name                           string
		Events, Mismatches, Rejections int
		Sample                         *struct{ Problem string }
	}
	Uncatalogued []struct {
		Name       string
		DidYouMean string `json:"did_you_mean"`
		Events     int
	}
	Total int `json:"uncatalogued_total"`
}

func readPublishedTypes(t *testing.T, s *site.Site) publishedTypes {
	t.Helper()
	s.Must(fleet.FoldCounts(t.Context(), s.DB))
	return site.JSON[publishedTypes](s.API.Get("/api/v1/published-types").Want(200))
}

func TestStaffSeeWhatDidNotFitUntilItIsErased(t *testing.T) {
	s, acme := site.Acme(t)
	s.API.Do("PUT", invoiceType, `{"schema": `+invoiceSchema+`}`).Want(201)
	s.Publish(acme, "invoice.paid", `{"id": 1}`)
	older := s.Publish(acme, "invoice.paid", `{"id": "ann@example.com"}`)
	latest := s.Publish(acme, "Invoice.Paid", `{"id": 1, "<bob@example.com>": 1}`)
	s.Publish(acme, "invoice.piad", `{}`)
	s.API.Do("PUT", invoiceType, `{"validation": "reject"}`).Want(200)
	refused := s.API.Do("POST", "/api/v1/accounts/acme/events", `{"type": "invoice.paid", "payload": {"id": 1, "lines": [{"amount": "1"}]}}`).Want(422)
	testenv.WantIn(t, "the refusal", refused.String(), "payload.lines[0].amount: must be of type number, not string")

	const problem = `payload["<bob@example.com>"] is not allowed`
	got := readPublishedTypes(t, s)
	if u := got.Unfit[0]; len(got.Unfit) != 1 || u.Events != 3 || u.Mismatches != 2 || u.Rejections != 1 || u.Sample.Problem != problem {
		t.Errorf("unfit: %+v", got.Unfit)
	}
	if want := "[{invoice.piad invoice.paid 1}]"; fmt.Sprint(got.Uncatalogued) != want {
		t.Errorf("uncatalogued: %v, want %s", got.Uncatalogued, want)
	}
	support := s.Staff("Sam", "sam@example.com", auth.Support)
	page := support.Get("/staff/event-types").Want(200)
	if page.Text("[data-problem]") != problem || !strings.Contains(page.Text("#unfit"), "2 of 3 events") || !strings.Contains(page.Text("#uncatalogued"), "Did you mean invoice.paid?") {
		t.Errorf("the console says %s", page.Text("main"))
	}
	account := support.Get("/staff/accounts/acme").Want(200)
	if !strings.Contains(account.Text("[data-unfit=schema_rejected]"), "rejected 1 publish") || !strings.Contains(account.Text("[data-unfit=schema_mismatch]"), "2 events did not fit") {
		t.Errorf("the account's page says %s", account.Text("main"))
	}
	event := support.Get("/staff/accounts/acme?focus=" + latest.ID).Want(200)
	if !strings.Contains(event.Text("[data-unfit]"), problem) || strings.Contains(event.Text("#reply"), "schema") {
		t.Errorf("the event's case says %s", event.Text("main"))
	}

	s.API.Do("DELETE", "/api/v1/accounts/acme/events/"+latest.ID+"/payload", "").Want(204)
	if u := readPublishedTypes(t, s).Unfit[0]; u.Mismatches != 2 || u.Sample.Problem != "payload.id must be of type integer, not string" {
		t.Errorf("after an erasure: %+v", u)
	}
	s.DeleteEvents("id = $1", older.ID)
	if u := readPublishedTypes(t, s).Unfit[0]; u.Sample != nil || s.Count("schema_mismatches") > 0 {
		t.Errorf("after pruning: %+v", u)
	}
}

func TestTypesOutsideTheCatalogueAreBounded(t *testing.T) {
	s, acme := site.Acme(t)
	s.API.Do("PUT", invoiceType, `{}`).Want(201)
	s.Exec("INSERT INTO count_log (account_id, first_at, last_at, events, event_type) SELECT 'acme', now(), now(), 1, 'order.' || n FROM generate_series(1, 2500) n")
	if got := readPublishedTypes(t, s); len(got.Uncatalogued) != fleet.MaxTypes || got.Total != 2000 {
		t.Errorf("%d are listed, of %d", len(got.Uncatalogued), got.Total)
	}
	s.Publish(acme, "invoice.paid", `{}`)
	if readPublishedTypes(t, s); s.Count("published_types WHERE name = 'invoice.paid'") != 1 {
		t.Error("a full day did not count a type of the catalogue")
	}
}

func TestCustomersGetTheFieldsAndAnOpenAPIDocument(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	viewer := s.Member(s.Account("acme"), "vi@example.com", auth.Viewer)
	s.API.Do("PUT", invoiceType, `{"schema": `+invoiceSchema+`, "example": {"id": 9007199254740993}}`).Want(201)
	s.API.Do("PUT", "/api/v1/event-types/a:b", `{"schema": {"type": "string"}}`).Want(201)
	s.API.Do("PUT", "/api/v1/event-types/a_b", `{"schema": true}`).Want(201)
	s.API.Do("PUT", "/api/v1/event-types/plain", `{}`).Want(201)

	page := viewer.Get("/a/acme/event-types?name=invoice.paid").Want(200)
	testenv.WantIn(t, "the field", page.Text("[data-field=id]"), "integer", "required", "The <b>number</b>")
	if page.Find(`[data-field="lines[].amount"]`).Length() != 1 || viewer.Get("/a/acme/event-types?name=plain").Find("[data-fields], #schema").Length() > 0 {
		t.Errorf("the fields are %q", page.Text("[data-fields]"))
	}

	text := viewer.Get(page.Find("a[data-download]").AttrOr("href", "")).Want(200).Body
	if fromAPI := s.API.Get("/api/v1/accounts/acme/event-types/openapi.json").Want(200).Body; fromAPI != text || strings.Count(text, "9007199254740993") != 2 {
		t.Errorf("the portal has %s and the API %s", text, fromAPI)
	}
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	s.Must(err)
	compiler := jsonschema.NewCompiler()
	s.Must(compiler.AddResource("test:///webhooks", document))
	payload := map[string]any{"id": 1, "lines": []any{map[string]any{"amount": "1"}}}
	for name, fits := range map[string]bool{"invoice.paid": false, "a:b": false, "a_b": true, "plain": true} {
		body, err := compiler.Compile("test:///webhooks#/webhooks/" + name + "/post/requestBody/content/application~1json/schema")
		s.Must(err)
		if err := body.Validate(payload); (err == nil) != fits {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestBroadcastThatASchemaRejectsIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	const broadcast = `{"type": "invoice.paid", "payload": {}}`
	s.API.Do("POST", "/api/v1/broadcasts", broadcast, "Idempotency-Key", "first").Want(202)
	s.API.Do("PUT", invoiceType, `{"schema": `+invoiceSchema+`, "validation": "reject"}`).Want(201)
	s.API.Do("POST", "/api/v1/broadcasts", broadcast, "Idempotency-Key", "first").Want(202)
	if refused := s.API.Do("POST", "/api/v1/broadcasts", broadcast).Want(422); !strings.Contains(refused.Body, "payload.id: is required") || s.Count("broadcasts") != 1 {
		t.Errorf("the refusal is %s, and there are %d broadcasts", refused, s.Count("broadcasts"))
	}
}
