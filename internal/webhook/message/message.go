// Package message says which headers go out with an event. It is pure, so the
// portal shows a request with the same function that the sender builds it with.
package message

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// eventTimeLayout is RFC 3339 with the precision that Postgres keeps.
const eventTimeLayout = "2006-01-02T15:04:05.000000Z07:00"

// VersionHeader names the version of a payload's shape.
const VersionHeader = "webhook-event-version"

// Message is an event as a receiver gets it.
type Message struct {
	// EventID is sent as webhook-id. It is the operator's own id for the event, if there is one.
	EventID, EventType string
	EventTime          time.Time
	// Version is that of the payload's shape. It is empty for the original.
	Version string
	// OrderingKey is empty for an event that has none.
	OrderingKey string
	// Payload is the request's body, byte for byte.
	Payload []byte
	// ContentType is application/json if it is empty.
	ContentType string
	// Test marks an event that a person asked for, whose payload may look real.
	Test   bool
	Extras Extras
}

// Header is one request header. Our own have names in lower case.
type Header struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// IsContentType reports whether the header says what the body is, which is no secret.
func (h Header) IsContentType() bool { return strings.EqualFold(h.Name, "content-type") }

// Headers lists the headers of a request sent at the given time. With an empty
// secret the signature is left out.
func (m Message) Headers(secret string, at time.Time) ([]Header, error) {
	headers := append(make([]Header, 0, 8),
		Header{"content-type", cmp.Or(m.ContentType, "application/json")},
		Header{"user-agent", "Waybill"},
		Header{"accept", "*/*"},
	)
	// A custom header takes the place of one of these three.
	for _, custom := range m.Extras.Headers {
		headers = slices.DeleteFunc(headers, func(h Header) bool { return strings.EqualFold(h.Name, custom.Name) })
	}
	headers = append(headers,
		Header{"webhook-id", m.EventID},
		Header{"webhook-timestamp", strconv.FormatInt(at.Unix(), 10)},
	)
	if secret != "" {
		signed, err := m.signatures(secret, at)
		if err != nil {
			return nil, err
		}
		headers = append(headers, signed...)
	}
	if m.Test {
		headers = append(headers, Header{"webhook-test", "true"})
	}
	headers = append(headers,
		Header{"webhook-event-type", oneLine(m.EventType)},
		Header{"webhook-event-time", m.EventTime.UTC().Format(eventTimeLayout)},
	)
	if m.Version != "" {
		headers = append(headers, Header{VersionHeader, m.Version})
	}
	headers = append(headers, m.Extras.Headers...)
	if m.Extras.SvixHeaders {
		headers = WithSvixNames(headers)
	}
	return headers, nil
}

// oneLine keeps a stray control character from making an event unsendable.
func oneLine(value string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, value)
}
