package cloud

import (
	"bytes"
	"cmp"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"mime"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/webhook/message"
)

// Source is that of every event on an EventBridge bus.
const Source = "webhooks"

const (
	maxDetailTypeBytes = 128
	maxGroupBytes      = 128
)

// fitGroup matches what SQS takes as a message's group.
var fitGroup = regexp.MustCompile(`^[!-~]+$`)

// Names are the ids that a service is given beside a message.
type Names struct {
	// EventID is our own id for the event, which no other event has.
	EndpointID, EventID string
	// Deduplication is the same for two sends of which a FIFO queue should keep one.
	Deduplication string
}

// Event is one send. Headers are those that a plain URL would get.
type Event struct {
	Names
	Message message.Message
	Headers []message.Header
}

// Call is a request to a service, before AWS's signature is added.
type Call struct {
	Method, URL string
	Headers     []message.Header
	Body        []byte
}

// Call makes the request for an event, to an address that Complete has passed.
func (a Address) Call(e Event) (Call, error) { return services[a.Kind].call(a, e) }

// attributes are the headers that are about the event, and not about HTTP.
func (e Event) attributes() []message.Header {
	return slices.DeleteFunc(slices.Clone(e.Headers), func(h message.Header) bool {
		return !strings.HasPrefix(h.Name, "webhook-") && !h.IsContentType()
	})
}

// group is the message's in a FIFO queue.
func (e Event) group() string {
	key := cmp.Or(e.Message.OrderingKey, e.EndpointID)
	if len(key) > maxGroupBytes || !fitGroup.MatchString(key) {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(key)))
	}
	return key
}

type sqsMessage struct {
	QueueURL      string                  `json:"QueueUrl"`
	Attributes    map[string]sqsAttribute `json:"MessageAttributes"`
	Group         string                  `json:"MessageGroupId,omitempty"`
	Deduplication string                  `json:"MessageDeduplicationId,omitempty"`
	Body          string                  `json:"MessageBody"`
}

type sqsAttribute struct{ DataType, StringValue string }

func sendMessage(a Address, e Event) (Call, error) {
	m := sqsMessage{QueueURL: a.URL, Body: string(e.Message.Payload), Attributes: map[string]sqsAttribute{}}
	for _, h := range e.attributes() {
		m.Attributes[h.Name] = sqsAttribute{"String", h.Value}
	}
	if strings.HasSuffix(a.URL, ".fifo") {
		m.Group, m.Deduplication = e.group(), e.Deduplication
	}
	// The service's own address is the queue's without its account and its name.
	segments := strings.Split(a.URL, "/")
	return jsonCall(strings.Join(segments[:len(segments)-2], "/"), "1.0", "AmazonSQS.SendMessage", m)
}

// envelope is an event's detail. EventBridge writes JSON again in its own way, so rules
// match on Payload, and Body keeps the bytes that the signature covers.
type envelope struct {
	Headers map[string]string `json:"headers"`
	Payload json.RawMessage   `json:"payload"`
	Body    string            `json:"body"`
}

type busEntry struct {
	EventBusName, Source, DetailType, Detail string
	Time                                     int64
}

type busEntries struct{ Entries []busEntry }

func putEvents(a Address, e Event) (Call, error) {
	m := e.Message
	wrapped := envelope{Headers: map[string]string{}, Payload: m.Payload, Body: string(m.Payload)}
	for _, h := range e.attributes() {
		wrapped.Headers[h.Name] = h.Value
	}
	detail, err := encode(wrapped)
	if err != nil {
		return Call{}, err
	}
	entry := busEntry{a.EventBus, Source, fmt.Sprintf("%.*s", maxDetailTypeBytes, m.EventType), string(detail), m.EventTime.Unix()}
	return jsonCall(a.URL, "1.1", "AWSEvents.PutEvents", busEntries{[]busEntry{entry}})
}

func putObject(a Address, e Event) (Call, error) {
	m := e.Message
	// A bucket with Object Lock takes no object without a checksum.
	checksum := md5.Sum(m.Payload)
	headers := []message.Header{
		{Name: "content-md5", Value: base64.StdEncoding.EncodeToString(checksum[:])},
		{Name: "x-amz-content-sha256", Value: fmt.Sprintf("%x", sha256.Sum256(m.Payload))},
	}
	for _, h := range e.attributes() {
		if !h.IsContentType() {
			h = message.Header{Name: "x-amz-meta-" + h.Name, Value: mime.BEncoding.Encode("utf-8", h.Value)}
		}
		headers = append(headers, h)
	}
	return Call{http.MethodPut, a.URL + m.EventTime.UTC().Format("/2006/01/02/") + e.EventID + ".json", headers, m.Payload}, nil
}

func jsonCall[T sqsMessage | busEntries](serviceURL, protocol, operation string, request T) (Call, error) {
	body, err := encode(request)
	headers := []message.Header{{Name: "content-type", Value: "application/x-amz-json-" + protocol}, {Name: "x-amz-target", Value: operation}}
	return Call{http.MethodPost, serviceURL + "/", headers, body}, err
}

// encode leaves <, > and & alone, whose escapes would count against a service's limit.
func encode[T sqsMessage | busEntries | envelope](value T) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, fmt.Errorf("encoding the request: %w", err)
	}
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), nil
}
