package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/delivery/hold"
	"github.com/waybill-project/waybill/internal/delivery/withdraw"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
)

// TestType is the type of a test event for which none is given.
const TestType = "waybill.test"

// TestPayload is that of a test whose type has no example.
const TestPayload = `{"test":true}`

// Test sends one endpoint a made-up event, whatever its subscriptions. The payload is the catalogue's example in the
// endpoint's version, if the type has one. A test gets a single attempt, and counts neither for health nor in the feed.
func (p *Publisher) Test(ctx context.Context, scope auth.Scope, endpointID, eventType string) (Receipt, error) {
	return p.TestIn(ctx, scope, endpointID, eventType, nil)
}

// TestIn is Test in a version as typed, unless that is nil.
func (p *Publisher) TestIn(ctx context.Context, scope auth.Scope, endpointID, eventType string, version *string) (receipt Receipt, err error) {
	event := store.InsertTestEventParams{ID: id.Event.New(), AccountID: scope.Account()}
	if event.Type, err = eventtype.Name("type", cmp.Or(strings.TrimSpace(eventType), TestType)); err != nil {
		return receipt, err
	}
	entry, err := eventtype.Customer(scope).Get(ctx, p.config.DB, event.Type)
	if err != nil && !fault.Is(err, fault.KindNotFound) {
		return receipt, err
	}
	err = p.sendTo(ctx, scope, endpointID, event.Type, "test", func(q *store.Queries, to store.Endpoint) (err error) {
		if event.Version, err = endpoint.ChooseVersion(ctx, q, scope, to.Version, version); err != nil {
			return err
		}
		payload := []byte(TestPayload)
		if example := entry.In(event.Version).Example; example != nil {
			event.Type, payload = entry.Name, example
		}
		if to.Alerts {
			if event.Type != TestType {
				return fault.Invalid("type", "must be left out for an endpoint for alerts, which gets no events")
			}
			event.Alert, payload = true, TestAlert(to.AccountID)
		}
		event.PayloadSealed, event.PayloadBytes = q.Vault().Seal(event.ID, payload), int32(len(payload))
		stored, err := q.InsertTestEvent(ctx, event)
		if err != nil {
			return fmt.Errorf("storing the test event: %w", err)
		}
		deliveryID, err := p.addDelivery(ctx, q, scope, stored, to)
		receipt = Receipt{ID: stored.ID, Type: stored.Type, CreatedAt: stored.CreatedAt, Deliveries: []Delivery{{deliveryID, to.ID}}}
		return err
	})
	return receipt, err
}

// Send gives a stored event a delivery to an endpoint that it did not go to, and
// returns the delivery's id. If there is one already, nothing is added.
func (p *Publisher) Send(ctx context.Context, scope auth.Scope, eventID, endpointID string) (deliveryID string, err error) {
	event, err := p.config.DB.GetEvent(ctx, store.GetEventParams{AccountID: scope.Account(), ID: eventID})
	if err != nil {
		return "", store.Missing(err, "event", eventID)
	}
	err = p.sendTo(ctx, scope, endpointID, event.Type, "send", func(q *store.Queries, to store.Endpoint) (err error) {
		if to.Alerts != event.Alert {
			return fault.Conflict("an endpoint for alerts gets no events, and no other endpoint gets alerts")
		}
		if err := withdraw.Refuse(ctx, q, eventID); err != nil {
			return err
		}
		deliveryID, err = q.FindDelivery(ctx, store.FindDeliveryParams{AccountID: scope.Account(), EventID: eventID, EndpointID: to.ID})
		if errors.Is(err, pgx.ErrNoRows) {
			deliveryID, err = p.addDelivery(ctx, q, scope, event, to)
		}
		return err
	})
	return deliveryID, err
}

func (p *Publisher) sendTo(ctx context.Context, scope auth.Scope, endpointID, eventType, verb string, add func(*store.Queries, store.Endpoint) error) error {
	err := p.config.DB.Write(ctx, func(q *store.Queries) error {
		to, err := endpoint.Lock(ctx, q, scope, endpointID, auth.Replay)
		if to.CallbackHost != nil {
			return fault.NotFound("endpoint", endpointID)
		}
		if err := cmp.Or(err, endpoint.Status(to.Status).Sendable(verb)); err != nil {
			return err
		}
		held, err := hold.On(ctx, q, scope.Account())
		if err := cmp.Or(err, held.Refuse(eventType, verb)); err != nil {
			return err
		}
		return add(q, to)
	})
	if err != nil {
		return err
	}
	p.config.Probe(endpointID)
	return nil
}

func (p *Publisher) addDelivery(ctx context.Context, q *store.Queries, scope auth.Scope, event store.Event, to store.Endpoint) (string, error) {
	version, err := q.ResolvePolicy(ctx, store.ResolvePolicyParams{EndpointPolicy: to.RetryPolicy, EventType: event.Type, DefaultPolicy: p.config.DefaultPolicy})
	if err != nil {
		return "", fmt.Errorf("choosing the retry policy: %w", err)
	}
	note := audit.Note{Action: audit.SentEvent, SubjectID: id.Delivery.New(), SubjectName: event.Type, Detail: "To " + endpoint.Name(to.Description, to.URL)}
	if event.Test {
		note.Action = audit.SentTest
		if version.ID, err = q.KeepTestPolicy(ctx, version.TimeoutMs); err != nil {
			return "", fmt.Errorf("storing the policy of test events: %w", err)
		}
	}
	added, err := q.InsertRequestedDelivery(ctx, store.InsertRequestedDeliveryParams{
		ID: note.SubjectID, EventID: event.ID, EndpointID: to.ID, PolicyVersionID: version.ID, RequestedBy: scope.Actor(),
	})
	if err != nil {
		return "", fmt.Errorf("storing the delivery: %w", err)
	}
	if added == 0 { // retention has just deleted it
		return "", fault.NotFound("event", event.ID)
	}
	if err := sendqueue.AddFirst(ctx, q, sendqueue.NewDelivery{ID: note.SubjectID}); err != nil {
		return "", err
	}
	return note.SubjectID, audit.Record(ctx, q, scope, note)
}

// DefaultPolicy names the retry policy of a delivery whose endpoint and event type have none.
func (p *Publisher) DefaultPolicy() string { return p.config.DefaultPolicy }
