package sendqueue

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/sendqueue/internal/queries"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// NewDelivery is a delivery that the caller's transaction has just stored.
type NewDelivery struct {
	ID string
	// Sequence is the event's place in an ordered queue. Zero bypasses the order.
	Sequence    int64
	OrderingKey string
	// Skipped is true if the endpoint is disabled, so that nothing is sent.
	Skipped bool
}

// AddFirst queues the first attempt of each delivery, due now. It needs no
// lock, because nobody else can see the deliveries yet.
func AddFirst(ctx context.Context, q *store.Queries, deliveries ...NewDelivery) error {
	var rows queries.InsertFirstSendsParams
	var skipped []string
	for _, d := range deliveries {
		if d.Skipped {
			skipped = append(skipped, d.ID)
			continue
		}
		rows.DeliveryIDs, rows.Sequences = append(rows.DeliveryIDs, d.ID), append(rows.Sequences, d.Sequence)
		rows.OrderingKeys = append(rows.OrderingKeys, d.OrderingKey)
	}
	if len(rows.DeliveryIDs) > 0 {
		if err := in(q.Later()).InsertFirstSends(ctx, rows); err != nil {
			return fmt.Errorf("queueing first attempts: %w", err)
		}
	}
	return RefreshUndelivered(ctx, q, skipped...)
}

// NewSend is a send to add with its own trigger and due time.
type NewSend struct {
	DeliveryID string
	Trigger    attempt.Trigger
	// Number is nil unless the send is automatic.
	Number                       *int32
	Interruptions, ProxyFailures int32
	RequestedBy, RecoveryID      *string
	// Sequence is nil for a send that bypasses an ordered queue.
	Sequence    *int64
	OrderingKey *string
	DueAt       time.Time
	// KnownSuccessAt is when the latest 2xx was sent that the asker knew of. It is nil unless they asked for a copy.
	KnownSuccessAt *time.Time
	// HeldBy, unless empty, sets it aside until that hold ends.
	HeldBy string
	// EvenIfStale frees it from its delivery's deadline.
	EvenIfStale bool
}

// Add queues sends. The caller holds their endpoints' locks.
func Add(ctx context.Context, q *store.Queries, sends []NewSend) error {
	if len(sends) == 0 {
		return nil
	}
	var c queries.InsertOwedSendsParams
	for _, s := range sends {
		c.DeliveryIDs, c.ProxyFailures = append(c.DeliveryIDs, s.DeliveryID), append(c.ProxyFailures, s.ProxyFailures)
		c.HeldBy, c.EvenIfStale = append(c.HeldBy, s.HeldBy), append(c.EvenIfStale, s.EvenIfStale)
		c.OrderingKeys = append(c.OrderingKeys, valueOr(s.OrderingKey, ""))
		c.Triggers, c.Numbers = append(c.Triggers, string(s.Trigger)), append(c.Numbers, valueOr(s.Number, 0))
		c.RequestedBy, c.RecoveryIDs = append(c.RequestedBy, valueOr(s.RequestedBy, "")), append(c.RecoveryIDs, valueOr(s.RecoveryID, ""))
		c.Interruptions, c.Sequences = append(c.Interruptions, s.Interruptions), append(c.Sequences, valueOr(s.Sequence, 0))
		c.DueAt, c.KnownSuccessAt = append(c.DueAt, s.DueAt), append(c.KnownSuccessAt, valueOr(s.KnownSuccessAt, time.Time{}))
	}
	if err := in(q.Later()).InsertOwedSends(ctx, c); err != nil {
		return fmt.Errorf("queueing sends: %w", err)
	}
	return nil
}

// AddReplay queues a replay that is due now, unless the delivery has one queued, or has a 2xx
// and no copy is wanted. The caller holds its endpoint's lock.
func AddReplay(ctx context.Context, q *store.Queries, deliveryID, requestedBy string, evenIfDelivered bool) (added, delivered bool, err error) {
	row, err := in(q).InsertReplay(ctx, queries.InsertReplayParams{DeliveryID: deliveryID, RequestedBy: requestedBy, EvenIfDelivered: evenIfDelivered})
	if err != nil {
		return false, false, fmt.Errorf("queueing a replay: %w", err)
	}
	return row.Added, row.Delivered, nil
}
