package outbox

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/delivery/outbox/internal/queries"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/tracing"
	"github.com/waybill-project/waybill/internal/webhook/shape"
)

// lane is the one that the outbox's light accounts share in the group commit. No account's id has a space.
const lane = "the outbox"

// publish starts a turn for each account that has rows, and marks the rows that cannot be events.
func (d *Drainer) publish(ctx context.Context, ready []owner, rows []queries.ListWaitingRowsRow) error {
	_, owners := index(ready)
	byName := map[string]*turn{}
	var refused marks
	for _, row := range rows {
		o := owners[row.Account]
		if row.Locked {
			d.noteLocked(row.ID, row.Account)
			continue
		}
		if err := d.check(o, row); err != nil {
			refused.refuse(row.ID, err)
			continue
		}
		if byName[o.name] == nil {
			byName[o.name] = &turn{owner: o, epoch: d.epoch}
		}
		d.addRow(byName[o.name], row)
	}
	for _, t := range byName {
		d.turns.start(ctx, t, func(ctx context.Context) []publish.Result {
			return d.Publisher.PublishApart(ctx, auth.CommandLineOperator(d.DB), lane, t.owner.id, t.events)
		})
	}
	_, err := d.write(ctx, refused)
	return err
}

func (d *Drainer) check(o owner, row queries.ListWaitingRowsRow) error {
	switch {
	case d.predatesDeletion(o, row.CreatedAt):
		return errAccountDeleted
	case int(row.PayloadBytes) > d.MaxPayloadBytes:
		return fault.TooLarge("payload", "is %d bytes; the limit is %d", row.PayloadBytes, d.MaxPayloadBytes)
	case row.FieldBytes > maxFieldBytes:
		return fault.TooLarge("", "the fields beside the payload have %d bytes; the limit is %d", row.FieldBytes, maxFieldBytes)
	}
	return nil
}

func (d *Drainer) addRow(t *turn, row queries.ListWaitingRowsRow) {
	span := d.Tracer.StartPublish(tracing.Outbox, row.Traceparent)
	if d.Tracer != nil {
		t.spans = append(t.spans, span)
	}
	// An event that a failover lost may have been delivered. It gets the same id again, so its receivers know it for a repeat.
	eventID := id.Event.Derived(row.CreatedAt, t.owner.id+" "+row.ID)
	t.events = append(t.events, publish.Event{
		ID: eventID, SourceID: row.ID, AccountCreatedAt: t.owner.createdAt, Type: row.Type, Version: shape.Version(row.Version), Payload: []byte(row.Payload), IdempotencyKey: row.IdempotencyKey,
		CallbackURL: row.CallbackURL, Subject: row.Subject, WebhookID: row.WebhookID, Channels: row.Channels, Traceparent: span.Traceparent,
		// The two databases' clocks need not agree.
		OrderingKey: row.OrderingKey, TTLSeconds: row.TTLSeconds, MadeAt: time.Now().Add(-max(0, row.Now.Sub(row.CreatedAt))),
	})
	t.bytes += int(row.PayloadBytes + row.FieldBytes)
}

// settle retires the rows that have their events, and marks those that are refused. Others stay as they are.
// It returns how many rows the turns had.
func (d *Drainer) settle(ctx context.Context, ended []*turn) (rows int, failure error) {
	var stored []string
	var refused marks
	for _, t := range ended {
		rows += len(t.events)
		failure = cmp.Or(failure, t.panic)
		for i, result := range t.results {
			deletedMeanwhile := fault.Is(result.Err, fault.KindNotFound) && !t.owner.createdAt.IsZero()
			if deletedMeanwhile || errors.Is(result.Err, context.Canceled) {
				continue // a later turn has the row, and gives it its span
			}
			if t.spans != nil {
				t.spans[i].End(t.owner.id, result.Receipt.ID, result.Receipt.Type, result.Err)
			}
			switch {
			case fault.Refuses(result.Err):
				refused.refuse(t.events[i].SourceID, result.Err)
			case result.Err != nil:
				failure = result.Err
			case t.epoch == d.epoch: // or else a failover may have lost the event, and a later turn publishes it again
				stored = append(stored, t.events[i].SourceID)
			}
		}
	}
	retireErr := d.retire(ctx, stored)
	_, markErr := d.write(ctx, refused)
	return rows, cmp.Or(retireErr, markErr, failure)
}
