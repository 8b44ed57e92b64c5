package api

import (
	"encoding/json"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/rawjson"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/webhook/shape"
)

// typeAndPayload is the body of a broadcast, and the start of any other publish.
type typeAndPayload struct {
	Type        once[string]          `json:"type"`
	Payload     once[json.RawMessage] `json:"payload"`
	Version     once[shape.Version]   `json:"version"`
	OrderingKey once[string]          `json:"ordering_key"`
	TTLSeconds  once[json.Number]     `json:"ttl_seconds"`
}

func (t *typeAndPayload) field(quotedKey []byte) json.Unmarshaler {
	switch string(quotedKey) {
	case `"type"`:
		return &t.Type
	case `"payload"`:
		return &t.Payload
	case `"version"`:
		return &t.Version
	case `"ordering_key"`:
		return &t.OrderingKey
	case `"ttl_seconds"`:
		return &t.TTLSeconds
	}
	return nil
}

func (t *typeAndPayload) event(idempotencyKey string) publish.Event {
	return publish.Event{
		Type: t.Type.value, Payload: t.Payload.value, Version: t.Version.value, Parsed: true, IdempotencyKey: idempotencyKey,
		OrderingKey: t.OrderingKey.value, TTLSeconds: t.TTLSeconds.value.String(),
	}
}

// envelope is the body of a publish.
type envelope struct {
	typeAndPayload
	CallbackURL once[string]   `json:"callback_url"`
	Subject     once[string]   `json:"subject"`
	WebhookID   once[string]   `json:"webhook_id"`
	Channels    once[[]string] `json:"channels"`
}

func (e *envelope) field(quotedKey []byte) json.Unmarshaler {
	switch string(quotedKey) {
	case `"callback_url"`:
		return &e.CallbackURL
	case `"subject"`:
		return &e.Subject
	case `"webhook_id"`:
		return &e.WebhookID
	case `"channels"`:
		return &e.Channels
	}
	return e.typeAndPayload.field(quotedKey)
}

func (e *envelope) event(idempotencyKey string) publish.Event {
	event := e.typeAndPayload.event(idempotencyKey)
	event.CallbackURL, event.Subject, event.WebhookID, event.Channels = e.CallbackURL.value, e.Subject.value, e.WebhookID.value, e.Channels.value
	return event
}

// splittable is a pointer to a body that can give its fields by name. A name that it lacks gives nil.
type splittable[T any] interface {
	*T
	field(quotedKey []byte) json.Unmarshaler
}

// readEnvelope reads a body that has one payload.
func readEnvelope[T any, P splittable[T]](body []byte, into P) error {
	if len(body) == 0 {
		return fault.Malformed("body", "is required")
	}
	// Check the nesting first, so that the error gives our limit and not encoding/json's.
	if err := input.Depth("payload", body, 1); err != nil {
		return err
	}
	return readObject(body, "body", into)
}

// readObject reads a faultless object without copying its payload, which decode's
// buffer would do twice over. It leaves any other to decode, which words the error.
func readObject[T any, P splittable[T]](text []byte, name string, into P) error {
	take := func(key, value []byte) bool {
		field := into.field(key)
		return field != nil && field.UnmarshalJSON(value) == nil
	}
	if rawjson.Split(text, take) {
		return nil
	}
	*into = *new(T)
	if err := decode(text, into); err != nil {
		return fault.Malformed(name, "%v", err)
	}
	return nil
}
