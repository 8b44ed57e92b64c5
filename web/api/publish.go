package api

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/fair"
	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/tracing"
	"github.com/waybill-project/waybill/web/admit"
)

const (
	publishID   = "publishEvent"
	broadcastID = "startBroadcast"
	batchID     = "publishBatch"
)

// rawBodies lists the operations that are admitted by withRawBody.
var rawBodies = []string{publishID, batchID, broadcastID, diffCatalogID, applyCatalogID}

// envelopeBytes is how much larger than its payload a publish request may be.
const envelopeBytes = 64 << 10

// EventRequest publishes an event.
type EventRequest struct {
	Type        string          `json:"type" example:"invoice.paid"`
	Payload     json.RawMessage `json:"payload" doc:"Any JSON value. Receivers get exactly these bytes"`
	Version     *string         `json:"version,omitempty" nullable:"true" doc:"The version whose shape the payload has. Absent is the original"`
	CallbackURL string          `json:"callback_url,omitempty" doc:"A one-off URL that gets the event too, signed with the account's callback secret"`
	Subject     string          `json:"subject,omitempty" doc:"Whom the payload is about, such as your id of a person, so that it can be erased. Up to 255 bytes"`
	Channels    []string        `json:"channels,omitempty" doc:"Up to 10 labels, such as a project's id. An endpoint with channels gets only events that have one of them"`
	WebhookID   string          `json:"webhook_id,omitempty" doc:"Your own id, sent as webhook-id in place of ours. Unique in the account; up to 256 ASCII characters"`
	Timing
}

// Timing is the part of a publish that says in which order, and until when, its event is sent.
type Timing struct {
	OrderingKey *string `json:"ordering_key,omitempty" nullable:"true" doc:"Events with one key arrive in order at an endpoint whose order_by is key. Up to 128 bytes"`
	TTLSeconds  *int    `json:"ttl_seconds,omitempty" nullable:"true" doc:"After this long it is stale, and no longer sent. Absent is its type's"`
}

// Receipt says what a publish stored.
type Receipt struct {
	ID         string            `json:"id"`
	Type       string            `json:"type"`
	WebhookID  *string           `json:"webhook_id" doc:"Null unless the publish gave one"`
	CreatedAt  timestamp         `json:"created_at"`
	Deliveries []ReceiptDelivery `json:"deliveries" nullable:"false"`
}

// ReceiptDelivery is one destination of a published event.
type ReceiptDelivery struct {
	ID         string  `json:"id"`
	EndpointID *string `json:"endpoint_id" doc:"Null for the delivery to a callback URL"`
}

func fromReceipt(r publish.Receipt) Receipt {
	return Receipt{r.ID, r.Type, orNull(r.WebhookID), timestamp(r.CreatedAt), each.Map(r.Deliveries, func(d publish.Delivery) ReceiptDelivery {
		return ReceiptDelivery{d.ID, orNull(d.EndpointID)}
	})}
}

func (a *api) publishing() {
	one := route("POST /accounts/{account}/events", publishID, "Publish an event", http.StatusAccepted)
	operate(a, a.withRawBody(one, a.payloadLimit()), a.publish)
	documentBody[EventRequest](a, one)
}

func (a *api) payloadLimit() admit.BodyLimit {
	return admit.BodyLimit{Bytes: a.MaxPayloadBytes + envelopeBytes, Refusal: fault.TooLarge("payload", "is too large; the limit is %d bytes", a.MaxPayloadBytes)}
}

// withRawBody admits a request under the budget of publishes, and keeps its body from huma. That would
// copy it, and its validation would parse payloads into floats, which is slow and refuses numbers that JSON allows.
func (a *api) withRawBody(op huma.Operation, limit admit.BodyLimit) huma.Operation {
	op.Middlewares = huma.Middlewares{func(ctx huma.Context, next func(huma.Context)) {
		r, w := humago.Unwrap(ctx)
		body, err := admit.From(w).AdmitPublish(r, cmp.Or(ctx.Param("account"), publish.ManyAccounts), limit)
		if err != nil {
			a.refuse(ctx, err)
			return
		}
		next(huma.WithValue(a.keepTraceparent(ctx), bodyKey{}, body))
	}}
	return op
}

func rawBody(ctx context.Context) []byte {
	body, _ := ctx.Value(bodyKey{}).([]byte) // withRawBody has set it
	return body
}

func documentBody[T any](a *api, op huma.Operation) {
	a.huma.OpenAPI().Paths[op.Path].Post.RequestBody = &huma.RequestBody{Required: true, Content: content[T](a, "application/json")}
}

type bodyKey struct{}

func (a *api) publish(ctx context.Context, op auth.Operator, in *struct {
	InAccount
	Idempotent
}) (*reply[Receipt], error) {
	body := rawBody(ctx)
	var sent envelope
	if err := fair.Scan(ctx, in.Account, len(body), func() error { return readEnvelope(body, &sent) }); err != nil {
		return nil, err
	}
	event, span := sent.event(in.Key), a.startSpan(ctx, tracing.API)
	event.Traceparent = span.Traceparent
	receipt, err := a.Publisher.Publish(op, in.Account, event)
	span.End(in.Account, receipt.ID, receipt.Type, err)
	return &reply[Receipt]{fromReceipt(receipt)}, err
}
