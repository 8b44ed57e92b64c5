package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fair"
	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/rawjson"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/tracing"
	"github.com/waybill-project/waybill/web/admit"
	"github.com/waybill-project/waybill/web/problem"
)

// The limits on a batch.
const (
	maxBatchEvents = 1000
	maxBatchBytes  = 8 << 20
)

// BatchRequest publishes several events.
type BatchRequest struct {
	Events []BatchEvent `json:"events" nullable:"false" doc:"Up to 1,000, in 8 MiB. An account's events keep their order"`
}

// BatchEvent is one publish of a batch.
type BatchEvent struct {
	Account        string `json:"account"`
	IdempotencyKey string `json:"idempotency_key,omitempty" doc:"As the header Idempotency-Key of a single publish"`
	EventRequest
}

// BatchResults has a result for each event, in their order.
type BatchResults struct {
	Results []BatchResult `json:"results" nullable:"false"`
}

// BatchResult is the answer that an event would have had alone.
type BatchResult struct {
	Status int      `json:"status" doc:"202 if it is stored. Send it again after a 5xx, under the same idempotency key"`
	Event  *Receipt `json:"event,omitempty"`
	Detail string   `json:"detail,omitempty" doc:"Why it was not stored"`
}

type batchBody struct {
	Events once[json.RawMessage] `json:"events"`
}

func (b *batchBody) field(quotedKey []byte) json.Unmarshaler {
	if string(quotedKey) == `"events"` {
		return &b.Events
	}
	return nil
}

type batchEnvelope struct {
	envelope
	Account        once[string] `json:"account"`
	IdempotencyKey once[string] `json:"idempotency_key"`
}

func (b *batchEnvelope) field(quotedKey []byte) json.Unmarshaler {
	switch string(quotedKey) {
	case `"account"`:
		return &b.Account
	case `"idempotency_key"`:
		return &b.IdempotencyKey
	}
	return b.envelope.field(quotedKey)
}

func (a *api) batches() {
	op := route("POST /events/batch", batchID, "Publish a batch of events", http.StatusOK)
	operate(a, a.withRawBody(op, admit.BodyLimit{
		Bytes: maxBatchBytes, Refusal: fault.TooLarge("body", "is too large; a batch's limit is %d bytes, so split it", maxBatchBytes),
	}), a.publishBatch)
	documentBody[BatchRequest](a, op)
}

func (a *api) publishBatch(ctx context.Context, op auth.Operator, in *struct {
	Key string `header:"Idempotency-Key" hidden:"true"`
}) (*reply[BatchResults], error) {
	if in.Key != "" { // ignoring it would let a caller believe that a repeat is safe
		return nil, fault.Invalid("Idempotency-Key", "does not apply to a batch; give each event an idempotency_key")
	}
	var items []publish.Item
	var unread []error
	err := fair.Scan(ctx, publish.ManyAccounts, len(rawBody(ctx)), func() (err error) {
		items, unread, err = readBatch(rawBody(ctx))
		return err
	})
	if err != nil {
		return nil, err
	}
	span, stored := a.startSpan(ctx, tracing.Batch), 0
	for i := range items {
		items[i].Traceparent = span.Traceparent
	}
	published := a.Publisher.PublishAll(ctx, op, items)
	results := make([]BatchResult, len(unread))
	var failure problem.Problem
	for i, err := range unread {
		var result publish.Result
		if err == nil {
			result, published = published[0], published[1:]
		}
		switch err = cmp.Or(err, result.Err); {
		case err == nil:
			stored++
			results[i] = BatchResult{Status: http.StatusAccepted, Event: new(fromReceipt(result.Receipt))}
		case fault.Refuses(err):
			p := problem.From(ctx, a.Log, err)
			results[i] = BatchResult{Status: p.Status, Detail: p.Detail()}
		default:
			if failure.Status == 0 { // one line in the log, and not a thousand
				failure = problem.From(ctx, a.Log, err)
			}
			results[i] = BatchResult{Status: failure.Status, Detail: failure.Detail()}
		}
	}
	span.EndBatch(len(results), stored)
	return &reply[BatchResults]{BatchResults{results}}, nil
}

// readBatch returns the events that can be read, and for every event its fault or nil.
func readBatch(body []byte) (items []publish.Item, faults []error, err error) {
	if len(body) == 0 {
		return nil, nil, fault.Malformed("body", "is required")
	}
	var sent batchBody
	if err := readObject(body, "body", &sent); err != nil {
		return nil, nil, err
	}
	if !bytes.HasPrefix(sent.Events.value, []byte("[")) {
		return nil, nil, fault.Invalid("events", "is required, and must be a list")
	}
	for text := range rawjson.Elements(sent.Events.value) {
		if len(faults) == maxBatchEvents {
			return nil, nil, fault.TooLarge("events", "has more than %d entries, which is a batch's limit, so split it", maxBatchEvents)
		}
		var e batchEnvelope
		err := readObject(text, "event", &e)
		account := strings.TrimSpace(e.Account.value)
		if err == nil && account == "" {
			err = fault.Invalid("account", "is required")
		}
		faults = append(faults, err)
		if err == nil {
			items = append(items, publish.Item{Account: account, Event: e.event(e.IdempotencyKey.value)})
		}
	}
	return items, faults, nil
}
