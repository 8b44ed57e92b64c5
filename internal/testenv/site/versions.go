package site

import (
	"fmt"
	"net/http"

	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/webhook/shape"
)

// The versions that AddVersions makes.
const (
	Spring = "2026-03-01"
	Autumn = "2026-09-01"
)

// InvoiceIn is one invoice.paid in each version, by its date. The original's is empty.
var InvoiceIn = map[string]string{
	"":     `{"n":7,"total":19.90,"email":"a@example.com","paid":true}`,
	Spring: `{"n":7,"amount":19.90,"email":"a@example.com","paid":true}`,
	Autumn: `{"n":7,"amount":19.90,"customer":{"email":"a@example.com"},"paid":true}`,
}

// InvoiceSchemaIn is a schema that takes the invoice of one version, and that of no other.
func InvoiceSchemaIn(version string) string {
	amount, contact := "amount", `"email": {"type": "string"}`
	if version == "" {
		amount = "total"
	}
	if version == Autumn {
		contact = `"customer": {"type": "object", "required": ["email"], "properties": {` + contact + `}}`
	}
	return fmt.Sprintf(`{"type": "object", "required": [%q], "additionalProperties": false, "properties": {
		"n": {"type": "integer"}, %[1]q: {"type": "number"}, %s, "paid": {"type": "boolean"}}}`, amount, contact)
}

// AddVersions takes invoice.paid through three shapes. Spring renames a field, and Autumn nests one.
func (s *Site) AddVersions() {
	s.t.Helper()
	shapeIn := func(version string) string {
		return fmt.Sprintf(`"schema": %s, "example": %s`, InvoiceSchemaIn(version), InvoiceIn[version])
	}
	s.API.Do("PUT", "/api/v1/event-types/invoice.paid", `{`+shapeIn("")+`}`).Want(http.StatusCreated)
	for _, v := range [][2]string{{Spring, `payload.rename("amount", "total")`}, {Autumn, `payload.rename("customer.email", "email")`}} {
		body := fmt.Sprintf(`{"notes": "The notes of %s.", "changes": {"invoice.paid": {%s, "downgrade": %q}}}`, v[0], shapeIn(v[0]), v[1])
		s.API.Do("PUT", "/api/v1/versions/"+v[0], body).Want(http.StatusCreated)
	}
}

// SetDowngrade replaces one of those of AddVersions.
func (s *Site) SetDowngrade(version, downgrade string) Response {
	return s.API.Do("PUT", "/api/v1/versions/"+version, fmt.Sprintf(`{"changes": {"invoice.paid": {"downgrade": %q}}}`, downgrade))
}

// PublishInvoice publishes a payload for acme in a version.
func (s *Site) PublishInvoice(version, payload string) publish.Receipt {
	return s.PublishEvent("acme", publish.Event{Type: "invoice.paid", Version: shape.Version(version), Payload: []byte(payload)})
}
