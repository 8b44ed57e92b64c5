// Package publish accepts events. Each is stored with a delivery and an owed
// send for every subscribed endpoint, and is acknowledged only after that commit.
package publish

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/waybill-project/waybill/internal/base/fair"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/store/batch"
	"github.com/waybill-project/waybill/internal/webhook/shape"
)

// Event is an event as the operator sent it.
type Event struct {
	Type string
	// Payload is one JSON value. Receivers get exactly these bytes.
	Payload []byte
	// Version is that of the payload's shape, as typed. Empty is the original.
	Version shape.Version
	// Parsed is true if Payload was cut from JSON that is known to be valid UTF-8, which spares a second pass over it.
	Parsed         bool
	IdempotencyKey string
	// CallbackURL, if not empty, gets the event too.
	CallbackURL string
	// Subject says whom the payload is about, for erasure. It may be empty.
	Subject string
	// WebhookID, if not empty, is sent as webhook-id. It is unique in the account.
	WebhookID string
	// SvixEventID is the eventId of a message under /svix, which has no WebhookID. It is unique in the account for a day, and is not sent.
	SvixEventID string
	Channels    []string
	// OrderingKey may be empty.
	OrderingKey string
	// TTLSeconds is as typed. Empty leaves it to the type. It counts from MadeAt, by this process's clock, or else from the publish.
	TTLSeconds string
	MadeAt     time.Time
	// SourceID is the UUID, in lower case, of the outbox row or the broadcast that this comes
	// from. An account gets one event from each. It is empty for any other event.
	SourceID string
	// ID is empty, for a fresh one, unless the event may have to be published again under the same.
	ID string
	// AccountCreatedAt, if not zero, keeps the event from any other account that has come to have the same id.
	AccountCreatedAt time.Time
	// Traceparent is the W3C trace context that its attempts continue. It may be empty, and a repeat need not have the same.
	Traceparent string
	// OptIn keeps an alert from endpoints that do not name its type, whose code may not expect it.
	OptIn bool
	// AlertTo is the account whose endpoints for alerts get an alert. It is empty for one to the operator, and for any other event.
	AlertTo string
}

// Receipt says what was stored.
type Receipt struct {
	ID         string
	Type       string
	CreatedAt  time.Time
	Deliveries []Delivery
	// WebhookID and SvixEventID are empty unless the operator gave them.
	WebhookID, SvixEventID string
	Channels               []string
}

// Delivery is one event on its way to one destination.
type Delivery struct {
	ID string
	// EndpointID is empty for the delivery to a callback URL.
	EndpointID string
}

// Config is what a Publisher needs.
type Config struct {
	DB *store.DB
	// Endpoints is needed for callback URLs alone.
	Endpoints endpoint.Registry
	// Wake tells the workers of endpoints with sends due. It must not block. Probe is the same for Test and Send alone.
	Wake, Probe     func(endpointIDs ...string)
	DefaultPolicy   string
	MaxPayloadBytes int
}

// Publisher stores events, many to a transaction.
type Publisher struct {
	config  Config
	groups  *batch.Committer[[]*request]
	schemas atomic.Pointer[schemaRules]
	reach   *fair.Semaphore
}

// New returns a Publisher. A process needs one.
func New(config Config) *Publisher {
	p := &Publisher{config: config, reach: fair.New(fair.Limits{Capacity: maxReach})}
	p.schemas.Store(&schemaRules{})
	p.groups = batch.New(p.commit)
	p.groups.Bytes = payloadBytes
	return p
}

// Publish stores an event for an account. The same idempotency key with the
// same event returns the first receipt.
func (p *Publisher) Publish(op auth.Operator, accountID string, event Event) (Receipt, error) {
	r := p.newRequest(op, accountID, event)
	if !r.answered() {
		c := p.newCall(1)
		defer c.room.release()
		c.finish(context.Background(), []*request{r})
	}
	result := r.result()
	return result.Receipt, result.Err
}
