package demo

import (
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/delivery/publish"
)

const invoiceSchema = `{
  "type": "object",
  "required": ["invoice", "total", "currency"],
  "properties": {
    "invoice": {"type": "integer", "description": "The invoice's number, as the payer sees it."},
    "total": {"$ref": "#/$defs/amount", "description": "What is owed, with tax."},
    "currency": {"enum": ["EUR", "GBP", "USD"]},
    "due_on": {"type": ["string", "null"], "format": "date", "description": "Null if it is due on receipt."},
    "lines": {"type": "array", "items": {"$ref": "#/$defs/line"}},
    "sample": {"const": true, "description": "The demo made this event up."}
  },
  "$defs": {
    "amount": {"type": "string", "pattern": "^[0-9]+\\.[0-9]{2}$", "description": "A decimal with two places."},
    "line": {
      "type": "object",
      "required": ["name", "amount"],
      "properties": {"name": {"type": "string", "description": "What was sold."}, "amount": {"$ref": "#/$defs/amount"}}
    }
  }
}`

const shipmentSchema = `{
  "type": "object",
  "required": ["shipment"],
  "properties": {
    "shipment": {"type": "integer", "description": "The shipment's number."},
    "total": {"type": "string", "description": "The declared value.", "x-sensitive": true},
    "currency": {"type": "string"}
  }
}`

// sampleSchema is that of a family of the sample types. Most have none.
func sampleSchema(family string) ([]byte, *eventtype.Validation) {
	switch family {
	case "invoice":
		return []byte(invoiceSchema), new(eventtype.Warn)
	case "shipment":
		return []byte(shipmentSchema), new(eventtype.Reject)
	}
	return nil, nil
}

// publishMistakes gives the console a payload that does not fit, and a misspelt type.
func (d *Demo) publishMistakes() {
	d.publish(publish.Event{Type: "invoice.paid", Payload: []byte(samplePrefix + `,"invoice":10007,"total":49.9,"currency":"EUR"}`)})
	d.publish(publish.Event{Type: "invoice.piad", Payload: []byte(samplePrefix + `,"invoice":10008,"total":"12.00","currency":"EUR"}`)})
}
