package eventtype

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/catalog/schema"
	"github.com/waybill-project/waybill/internal/store"
)

// The fixed parts of the document. The entries go between them.
const (
	documentStart = `{
  "openapi": "3.1.0",
  "info": {
    "title": "Webhooks",
    "version": "1",
    "description": "The events that can be sent to your endpoints. Requests are signed as Standard Webhooks describes. An endpoint with a transform or a format gets another body."
  },
  "webhooks": {`
	documentMiddle = `
  },
  "components": {
    "parameters": {
      "webhook-id": {"name": "webhook-id", "in": "header", "required": true, "schema": {"type": "string"}, "description": "The same in every attempt at an event, so deduplicate on it"},
      "webhook-timestamp": {"name": "webhook-timestamp", "in": "header", "required": true, "schema": {"type": "integer"}, "description": "When this attempt was sent, in Unix seconds"},
      "webhook-signature": {"name": "webhook-signature", "in": "header", "required": true, "schema": {"type": "string"}, "description": "One or more signatures, apart by spaces"},
      "webhook-event-type": {"name": "webhook-event-type", "in": "header", "required": true, "schema": {"type": "string"}, "description": "The event's type"}
    },
    "schemas": {`
	documentEnd = `
    }
  }
}
`
	schemasAt = "/components/schemas/"
)

type (
	pathItem struct {
		Post operation `json:"post"`
	}
	operation struct {
		OperationID string              `json:"operationId"`
		Summary     string              `json:"summary"`
		Description string              `json:"description,omitempty"`
		Parameters  []reference         `json:"parameters"`
		RequestBody requestBody         `json:"requestBody"`
		Responses   map[string]response `json:"responses"`
	}
	requestBody struct {
		Required bool                 `json:"required"`
		Content  map[string]mediaType `json:"content"`
	}
	mediaType struct {
		Schema  reference       `json:"schema"`
		Example json.RawMessage `json:"example,omitempty"`
	}
	response struct {
		Description string `json:"description"`
	}
	reference struct {
		Ref string `json:"$ref,omitempty"`
	}
)

// WriteOpenAPI writes the catalogue as the webhooks of an OpenAPI 3.1 document.
// It reads a few entries at a time, so a large catalogue is never in memory.
func WriteOpenAPI(ctx context.Context, db *store.DB, to io.Writer) error {
	index, err := Index(ctx, db)
	if err != nil {
		return err
	}
	names := each.Map(index, func(entry Entry) string { return entry.Name })
	d := document{db: db, out: bufio.NewWriter(to), ids: map[string]string{}, taken: map[string]bool{}}
	_, _ = d.out.WriteString(documentStart) // Flush reports a failed write
	if err := d.eachEntry(ctx, names, d.writeWebhook); err != nil {
		return err
	}
	_, _ = d.out.WriteString(documentMiddle)
	d.separator = ""
	if err := d.eachEntry(ctx, d.withSchemas, func(e Entry) error { return d.writeSchema(ctx, e) }); err != nil {
		return err
	}
	_, _ = d.out.WriteString(documentEnd)
	return d.out.Flush()
}

type document struct {
	db        *store.DB
	out       *bufio.Writer
	separator string
	// ids holds each entry's name as OpenAPI allows it for a component.
	ids         map[string]string
	taken       map[string]bool
	withSchemas []string
}

// eachEntry gives an entry that has just been deleted as its name alone, so that a reference to it still resolves.
func (d *document) eachEntry(ctx context.Context, names []string, write func(Entry) error) error {
	const atOnce = 16
	for some := range slices.Chunk(names, atOnce) {
		rows, err := d.db.ListNamedEventTypes(ctx, some)
		if err != nil {
			return fmt.Errorf("reading event types: %w", err)
		}
		for _, name := range some {
			entry := Entry{Name: name}
			if i := slices.IndexFunc(rows, func(row store.EventType) bool { return row.Name == name }); i >= 0 {
				entry = entryOf(rows[i])
			}
			if err := write(entry); err != nil {
				return err
			}
		}
	}
	return nil
}

var notInID = regexp.MustCompile(`[^a-zA-Z0-9._-]`)

func (d *document) newID(name string) string {
	base := notInID.ReplaceAllString(name, "_")
	id := base
	for n := 2; d.taken[id]; n++ {
		id = base + "_" + strconv.Itoa(n)
	}
	d.ids[name], d.taken[id] = id, true
	return id
}

func (d *document) writeWebhook(e Entry) error {
	id, body := d.newID(e.Name), mediaType{Example: e.Example}
	if e.Schema != nil {
		body.Schema.Ref, d.withSchemas = "#"+schemasAt+id, append(d.withSchemas, e.Name)
	}
	post := operation{
		OperationID: id, Summary: e.Name, Description: e.Description,
		RequestBody: requestBody{true, map[string]mediaType{"application/json": body}},
		Responses:   map[string]response{"2XX": {"The event was received. Any other answer is a failed attempt."}},
	}
	for _, header := range []string{"webhook-id", "webhook-timestamp", "webhook-signature", "webhook-event-type"} {
		post.Parameters = append(post.Parameters, reference{"#/components/parameters/" + header})
	}
	item, err := json.Marshal(pathItem{post})
	if err != nil {
		return fmt.Errorf("describing event type %q: %w", e.Name, err)
	}
	return d.writeMember("    ", e.Name, item)
}

func (d *document) writeSchema(ctx context.Context, e Entry) error {
	id, embedded := d.ids[e.Name], []byte("{}")
	if e.Schema != nil {
		if err := withSchema(ctx, e.Schema, 0, func(s *schema.Schema) { embedded = s.Embedded(schemasAt + id) }); err != nil {
			return err
		}
	}
	return d.writeMember("      ", id, embedded)
}

// writeMember puts a value on one line. Indented, a deeply nested example would grow two hundredfold.
func (d *document) writeMember(indent, key string, value []byte) error {
	quoted, _ := json.Marshal(key) // a string always marshals
	_, err := fmt.Fprintf(d.out, "%s\n%s%s: %s", d.separator, indent, quoted, value)
	d.separator = ","
	return err
}
