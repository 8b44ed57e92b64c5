package openapi

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/rawjson"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/catalog/schema"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/message"
	"github.com/waybill-project/waybill/internal/webhook/shape"
)

// The fixed parts of the document. The entries go between them.
const (
	documentStart = `{
  "openapi": "3.1.0",
  "info": {
    "title": "Webhooks",
    "version": "1",
    "description": "The events that can be sent to your endpoints. Requests are signed as Standard Webhooks describes. An endpoint with a transform or a format gets another body."
  },`
	documentMiddle = `
  },
  "components": {
    "parameters": {
      "webhook-id": {"name": "webhook-id", "in": "header", "required": true, "schema": {"type": "string"}, "description": "The same in every attempt at an event, so deduplicate on it"},
      "webhook-timestamp": {"name": "webhook-timestamp", "in": "header", "required": true, "schema": {"type": "integer"}, "description": "When this attempt was sent, in Unix seconds"},
      "webhook-signature": {"name": "webhook-signature", "in": "header", "required": true, "schema": {"type": "string"}, "description": "One or more signatures, apart by spaces"},
      "webhook-event-type": {"name": "webhook-event-type", "in": "header", "required": true, "schema": {"type": "string"}, "description": "The event's type"}`
	versionParameter = `,
      "webhook-event-version": {"name": "webhook-event-version", "in": "header", "schema": {"type": "string"}, "description": "The version of the body's shape. It is absent for the original"}`
	documentEnd = `
    }
  }
}
`
)

// Export says whose catalogue to write, and in which version.
type Export struct {
	Reader  eventtype.Reader
	Version shape.Version
}

// Write reads a few entries at a time, so a large catalogue is never in memory.
func (x Export) Write(ctx context.Context, db *store.DB, to io.Writer) error {
	index, indexErr := x.Reader.Index(ctx, db)
	calendar, calendarErr := db.Calendar(ctx)
	if err := cmp.Or(indexErr, calendarErr); err != nil {
		return err
	}
	// Customers are told of a draft only once they can get its shapes, through a later version or because they were put on it.
	if last := max(x.Version, calendar.Newest()); x.Reader != eventtype.Operator {
		calendar.Releases = slices.DeleteFunc(calendar.Releases, func(r shape.Release) bool { return r.Version > last })
	}
	w := writer{Export: x, db: db, calendar: calendar, out: bufio.NewWriter(to), taken: map[string]bool{}, schemas: map[string][]component{}}
	w.text(documentStart)
	w.writeVersions()
	w.text("\n  \"webhooks\": {")
	names := each.Map(index, func(e eventtype.Entry) string { return e.Name })
	if err := w.eachEntry(ctx, names, w.writeWebhook); err != nil {
		return err
	}
	w.text(documentMiddle)
	if len(calendar.Releases) > 0 {
		w.text(versionParameter)
	}
	w.text("\n    },\n    \"schemas\": {")
	names = slices.DeleteFunc(names, func(name string) bool { return w.schemas[name] == nil })
	if err := w.eachEntry(ctx, names, func(e eventtype.Entry) error { return w.writeSchemas(ctx, e) }); err != nil {
		return err
	}
	w.text(documentEnd)
	return w.out.Flush()
}

type writer struct {
	Export
	db        *store.DB
	calendar  shape.Calendar
	out       *bufio.Writer
	separator string
	// taken holds the ids in use, and schemas the components that each entry refers to.
	taken   map[string]bool
	schemas map[string][]component
}

// component is the id under which an entry's schema in some version is written.
type component struct {
	id      string
	version shape.Version
}

func (w *writer) text(fixed string) {
	_, _ = w.out.WriteString(fixed) // Flush reports a failed write
	w.separator = ""
}

func (w *writer) writeVersions() {
	if len(w.calendar.Releases) == 0 {
		return
	}
	w.text(fmt.Sprintf("\n  \"x-version\": %q,\n  \"x-versions\": [", w.Version.Name()))
	for _, r := range w.calendar.Releases {
		written := release{Version: string(r.Version), Notes: r.Notes, Draft: r.Draft}
		if r.SunsetAt != nil {
			written.SunsetAt = r.SunsetAt.UTC().Format(time.RFC3339Nano)
		}
		line, _ := json.Marshal(written) // strings always marshal
		w.text(w.separator + "\n    " + string(line))
		w.separator = ","
	}
	w.text("\n  ],")
}

// eachEntry gives an entry that has just been deleted as its name alone, so that a reference to it still resolves.
func (w *writer) eachEntry(ctx context.Context, names []string, write func(eventtype.Entry) error) error {
	const atOnce = 16
	for some := range slices.Chunk(names, atOnce) {
		entries, err := w.Reader.Named(ctx, w.db, some...)
		if err != nil {
			return err
		}
		for _, name := range some {
			entry := eventtype.Entry{Name: name}
			if i := slices.IndexFunc(entries, func(e eventtype.Entry) bool { return e.Name == name }); i >= 0 {
				entry = entries[i]
			}
			if err := write(entry); err != nil {
				return err
			}
		}
	}
	return nil
}

var notInID = regexp.MustCompile(`[^a-zA-Z0-9._-]`)

// newID is a name as OpenAPI allows it for a component.
func (w *writer) newID(name string) string {
	base := notInID.ReplaceAllString(name, "_")
	id := base
	for n := 2; w.taken[id]; n++ {
		id = base + "_" + strconv.Itoa(n)
	}
	w.taken[id] = true
	return id
}

func reference(to string) json.RawMessage { return fmt.Appendf(nil, `{"$ref":"#%s"}`, to) }

func (w *writer) media(e eventtype.Entry, v shape.Version, id string) mediaType {
	m := mediaType{Example: rawjson.Normal(e.In(v).Example)}
	if e.In(v).Schema != nil {
		m.Schema, w.schemas[e.Name] = reference(schemasAt+id), append(w.schemas[e.Name], component{id, v})
	}
	return m
}

func (w *writer) writeWebhook(e eventtype.Entry) error {
	id := w.newID(e.Name)
	body := w.media(e, w.Version, id)
	if body.Schema == nil {
		body.Schema = []byte("{}")
	}
	post := operation{
		OperationID: id, Summary: e.Name, Description: e.Description, Deprecated: e.Deprecated, ReplacedBy: *cmp.Or(e.ReplacedBy, new("")),
		RequestBody: requestBody{Required: true, Content: map[string]mediaType{jsonMedia: body}},
		Responses:   map[string]response{"2XX": {"The event was received. Any other answer is a failed attempt."}},
	}
	headers := []string{"webhook-id", "webhook-timestamp", "webhook-signature", "webhook-event-type"}
	if len(w.calendar.Releases) > 0 {
		headers = append(headers, message.VersionHeader)
	}
	post.Parameters = each.Map(headers, func(name string) json.RawMessage { return reference("/components/parameters/" + name) })
	if e.TTLSeconds != nil {
		post.TTLSeconds = new(int64(*e.TTLSeconds))
	}
	if w.Reader == eventtype.Operator {
		post.Features, post.Validation, post.RetryPolicy = &e.Features, &e.Validation, cmp.Or(e.RetryPolicy, new(""))
	}
	var changesErr error
	post.Changes, changesErr = w.changes(e)
	item, err := marshal(pathItem{&post})
	if err := cmp.Or(changesErr, err); err != nil {
		return fmt.Errorf("describing event type %q: %w", e.Name, err)
	}
	w.member("    ", e.Name, item)
	return nil
}

func (w *writer) changes(e eventtype.Entry) (written map[string]json.RawMessage, err error) {
	written = map[string]json.RawMessage{}
	previous := shape.Original
	for _, c := range e.Changes {
		if w.calendar.Find(c.Version) == nil {
			break
		}
		one := change{Downgrade: c.Downgrade}
		if c.Version <= w.Version {
			one.Before = new(w.media(e, previous, w.newID(e.Name+"."+previous.Name())))
		} else {
			one.mediaType = w.media(e, c.Version, w.newID(e.Name+"."+c.Version.Name()))
		}
		if written[string(c.Version)], err = marshal(one); err != nil {
			return nil, err
		}
		previous = c.Version
	}
	return written, nil
}

// marshal leaves <, > and & as they are, since people edit the expressions in a file.
func marshal[T pathItem | change | string](value T) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(text.Bytes()), err
}

func (w *writer) writeSchemas(ctx context.Context, e eventtype.Entry) error {
	for _, c := range w.schemas[e.Name] {
		embedded, err := embed(ctx, e.In(c.version).Schema, c.id)
		if err != nil {
			return err
		}
		w.member("      ", c.id, embedded)
	}
	return nil
}

func embed(ctx context.Context, text []byte, id string) (embedded []byte, err error) {
	if text == nil {
		return []byte("{}"), nil
	}
	err = eventtype.WithSchema(ctx, text, 0, func(s *schema.Schema) { embedded = s.Embedded(schemasAt + id) })
	return rawjson.Normal(embedded), err
}

// member puts a value on one line. Indented, a deeply nested example would grow two hundredfold.
func (w *writer) member(indent, key string, value []byte) {
	quoted, _ := marshal(key) // a string always marshals
	w.text(fmt.Sprintf("%s\n%s%s: %s", w.separator, indent, quoted, value))
	w.separator = ","
}
