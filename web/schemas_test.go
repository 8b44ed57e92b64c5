package web_test

import (
	"encoding/json"
	"strings"
	"testing"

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
