package demo

import (
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/jobs/broadcast"
)

// addOtherWaysIn gives the demo an outbox, with a row that is published and one that is refused, and a broadcast.
func (d *Demo) addOtherWaysIn(ctx context.Context) error {
	if err := d.Outbox.CreateTable(ctx); err != nil {
		return err
	}
	if status := d.Outbox.Status(ctx); status.Waiting+status.Refused+status.AwaitingAccount > 0 { // from an earlier run
		return nil
	}
	const payload = samplePrefix + `,"order":10480,"total":"12.00"}`
	for _, account := range []string{otherID(0), "sample-mistyped"} {
		if err := d.Outbox.Insert(ctx, account, "order.shipped", payload); err != nil {
			return err
		}
	}
	_, err := broadcast.Start(ctx, d.DB, d.publisher, d.operator, publish.Event{
		Type: "order.shipped", Payload: []byte(payload), IdempotencyKey: "sample-broadcast",
	})
	return err
}

// publishTimed blocks one booking's key while another's goes on, and gives an endpoint that is down an event that soon goes stale.
func (d *Demo) publishTimed() {
	for i, step := range [][2]string{{"booking.made", "41"}, {"booking.moved", "41"}, {"booking.cancelled", "41"}, {"booking.made", "42"}} {
		d.publish(publish.Event{
			Type: step[0], Payload: []byte(samplePrefix + `,"booking":` + step[1] + `}`), OrderingKey: "booking-" + step[1], IdempotencyKey: fmt.Sprint("sample-booking-", i),
		})
	}
	d.publish(publish.Event{Type: "customer.code_requested", Payload: []byte(samplePrefix + `,"customer":10009}`), TTLSeconds: "10"})
}
