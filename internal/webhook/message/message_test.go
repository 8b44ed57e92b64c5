package message_test

import (
	"slices"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/webhook/message"
)

var (
	sentAt = time.Unix(1614265330, 0)
	sample = message.Message{
		EventID:   "msg_p5jXN8AQM9LWM0D4loKWxJek",
		EventType: "invoice.paid",
		EventTime: time.Date(2021, 2, 25, 16, 2, 0, 120_000_000, time.FixedZone("CET", 3600)),
		Payload:   []byte(`{"test": 2432232314}`),
	}
	signed = []message.Header{
		{Name: "content-type", Value: "application/json"},
		{Name: "user-agent", Value: "Waybill"},
		{Name: "accept", Value: "*/*"},
		{Name: "webhook-id", Value: "msg_p5jXN8AQM9LWM0D4loKWxJek"},
		{Name: "webhook-timestamp", Value: "1614265330"},
		{Name: "webhook-signature", Value: "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="},
		{Name: "webhook-event-type", Value: "invoice.paid"},
		{Name: "webhook-event-time", Value: "2021-02-25T15:02:00.120000Z"},
	}
)

func TestHeadersComeSignedAndInOrder(t *testing.T) {
	got, err := sample.Headers("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", sentAt)
	if err != nil || !slices.Equal(got, signed) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestEmptySecretLeavesOutTheSignatureAlone(t *testing.T) {
	got, err := sample.Headers("", sentAt)
	if err != nil || !slices.Equal(got, slices.Concat(signed[:5], signed[6:])) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestBrokenSecretIsAnError(t *testing.T) {
	if got, err := sample.Headers("whsec_", sentAt); err == nil {
		t.Errorf("got %v", got)
	}
}

func TestLineBreakInATypeCannotStartAnotherHeader(t *testing.T) {
	got, err := message.Message{EventType: "paid\r\nx-admin: 1"}.Headers("", sentAt)
	if err != nil || !slices.Contains(got, message.Header{Name: "webhook-event-type", Value: "paid  x-admin: 1"}) {
		t.Errorf("got %q, %v", got, err)
	}
}
