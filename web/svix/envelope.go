package svix

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/rawjson"
)

// unaskedRetentionDays is what some clients send when their caller names no period.
const unaskedRetentionDays = 90

// messageIn is the body of a new message.
type messageIn struct {
	EventType   string         `json:"eventType"`
	EventID     string         `json:"eventId"`
	Channels    []string       `json:"channels"`
	Application *applicationIn `json:"application"`
	// These are Waybill's own. Svix's libraries cannot add a field, so a header may have each.
	Version     string      `json:"version"`
	OrderingKey string      `json:"ordering_key"`
	TTLSeconds  json.Number `json:"ttl_seconds"`

	Tags           []string `json:"tags"`
	DeliverAt      *string  `json:"deliverAt"`
	RetentionDays  *int     `json:"payloadRetentionPeriod"`
	RetentionHours *int     `json:"payloadRetentionHours"`

	payload []byte
}

// readMessage takes the payload's own bytes out of the body, and decodes the rest.
func readMessage(body []byte) (in messageIn, err error) {
	if err := input.Depth("payload", body, 1); err != nil {
		return in, err
	}
	if !rawjson.Valid(body) {
		return in, fault.Invalid("", "is not valid JSON")
	}
	var payload, params, rest []byte
	for key, value := range rawjson.Members(body) {
		switch {
		case string(key) == `"payload"` && payload != nil:
			return in, fault.Invalid("payload", "is given twice; a request creates one message")
		case string(key) == `"payload"`:
			payload = value
		case string(key) == `"transformationsParams"`:
			params = value
		case len(rest)+len(key)+len(value) > envelopeBytes:
			return in, fault.TooLarge("body", "has more than %d bytes beside its payload", envelopeBytes)
		default:
			rest = append(append(append(append(rest, ','), key...), ':'), value...)
		}
	}
	if in, err = decode[messageIn]([]byte("{" + string(bytes.TrimPrefix(rest, []byte(","))) + "}")); err != nil {
		return in, err
	}
	in.payload = payload
	if params != nil {
		err = in.takeRawPayload(params)
	}
	return in, err
}

// takeRawPayload reads the one use of transformationsParams that needs no transformation:
// a body as text. Publishing refuses it unless it is JSON.
func (in *messageIn) takeRawPayload(params []byte) error {
	const field = "transformationsParams"
	for key, value := range rawjson.Members(params) {
		switch string(key) {
		case `"rawPayload"`:
			var text string
			if json.Unmarshal(value, &text) != nil {
				return fault.Invalid(field+".rawPayload", "must be a string")
			}
			in.payload = []byte(text)
		case `"headers"`:
			for name, header := range rawjson.Members(value) {
				if !strings.EqualFold(string(name), `"content-type"`) || string(header) != `"application/json"` {
					return unserved(true, field+".headers", "a message has no headers of its own, and is sent as application/json")
				}
			}
		default:
			return unserved(true, field, "only its rawPayload is taken")
		}
	}
	return unserved(params[0] != '{' && string(params) != "null", field, "only its rawPayload is taken")
}

// check refuses what Waybill cannot honour, where every event of an account is kept for the same time.
func (in messageIn) check(kept time.Duration) error {
	const oneRetention = "every payload is kept for the account's event_retention_days, or else for WAYBILL_EVENT_RETENTION"
	days, hours := in.RetentionDays, in.RetentionHours
	return cmp.Or(
		unserved(len(in.Tags) > 0, "tags", "messages have no tags"),
		unserved(in.DeliverAt != nil, "deliverAt", "a message is sent at once"),
		unserved(days != nil && *days != unaskedRetentionDays && float64(*days)*24 != kept.Hours(), "payloadRetentionPeriod", oneRetention),
		unserved(hours != nil && float64(*hours) != kept.Hours(), "payloadRetentionHours", oneRetention),
	)
}
