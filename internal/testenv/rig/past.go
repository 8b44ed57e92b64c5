package rig

import (
	"net/http"
	"time"

	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/sendqueue"
)

// PublishPast writes an event that was published a while ago, with one delivery
// to an endpoint, and returns that delivery's id. No send is queued, so it is
// skipped unless it is given attempts.
func (r *Rig) PublishPast(scope auth.Scope, endpointID, eventType, payload string, ago time.Duration, attempts ...Past) string {
	r.t.Helper()
	deliveryID := id.Delivery.New()
	r.Exec(`WITH counter AS (
			UPDATE event_counters SET last_sequence = last_sequence + 1 WHERE account_id = $1 RETURNING last_sequence
		), event AS (
			INSERT INTO events (id, account_id, sequence, type, payload, created_at)
			SELECT $2, $1, last_sequence, $3, $4, now() - $5::interval FROM counter RETURNING *
		)
		INSERT INTO deliveries (id, account_id, event_id, endpoint_id, event_type, policy_version_id, created_at)
		SELECT $6, account_id, id, $7, type, (SELECT version_id FROM retry_policies WHERE name = $8), created_at FROM event`,
		scope.Account(), id.Event.New(), eventType, []byte(payload), ago, deliveryID, endpointID, DefaultPolicy)
	r.AddPast(deliveryID, attempts...)
	return deliveryID
}

// Owe queues a delivery's automatic attempt with this number, due in an hour.
func (r *Rig) Owe(deliveryID string, number int) {
	r.t.Helper()
	r.Exec(`INSERT INTO owed_sends (account_id, event_id, endpoint_id, delivery_id, trigger, number, due_at)
		SELECT account_id, event_id, endpoint_id, id, 'automatic', $2, now() + interval '1 hour' FROM deliveries WHERE id = $1`,
		deliveryID, number)
	r.Must(sendqueue.RefreshUndelivered(r.t.Context(), r.DB.Queries, deliveryID))
}

// BlockQueue gives an ordered endpoint a delivery that has failed once, with another blocked
// behind it, and returns the id of the first.
func (r *Rig) BlockQueue(scope auth.Scope, endpointID string) string {
	r.t.Helper()
	head := r.PublishPast(scope, endpointID, "a", "1", time.Hour, Past{Ago: time.Hour, Status: http.StatusBadGateway})
	r.Owe(head, 2)
	r.Exec("UPDATE owed_sends o SET sequence = e.sequence FROM events e WHERE e.id = o.event_id AND o.delivery_id = $1", head)
	r.PublishOne(scope)
	_, err := sendqueue.AdvanceOrdered(r.t.Context(), r.DB.Queries, sendqueue.Endpoint{ID: endpointID, Ordered: true})
	r.Must(err)
	return head
}
