package worker

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/base/vault"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/sender"
	"github.com/waybill-project/waybill/internal/platform/tracing"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
	"github.com/waybill-project/waybill/internal/webhook/cloud"
	"github.com/waybill-project/waybill/internal/webhook/message"
	"github.com/waybill-project/waybill/internal/webhook/retry"
	"github.com/waybill-project/waybill/internal/webhook/shape"
)

// A request ends leaseMargin before its lease does, at the latest.
const leaseMargin = time.Second

var errLeaseEnding = errors.New("the sender stalled, and gave the request up before its lease ran out")

// lease is the right to make one request.
type lease struct {
	sendqueue.Leased
	// large is nil if the payload came with the lease. Otherwise the request leaves at startAt.
	startAt time.Time
	large   *payload
	// largeClass is the class that its transformed body is counted under.
	largeClass class
	// brought is true if the slot came with the claim, whose entry keeps it if the commit fails.
	slot       *slot
	brought    bool
	policy     retry.Policy
	downgrades shape.Downgrades
	// asked is this process's monotonic time just before LeasedAt was read
	// from the database's clock.
	asked time.Time
	clock reading
}

// send makes a lease's request, and gives back the room of its payload.
func (w *Worker) send(l lease) result {
	defer w.room.unload(l)
	owed := l.OwedSend
	ctx, cancel := context.WithDeadlineCause(w.sending, l.asked.Add(owed.LeasedUntil.Sub(*owed.LeasedAt)-leaseMargin), errLeaseEnding)
	defer cancel()
	r := result{owed: owed, policy: l.policy, test: l.Test, urlSealed: l.URLSealed, sentAt: l.now()}
	err := loop.Guard(func() error {
		request, err := w.request(ctx, l)
		if errors.Is(err, vault.ErrUnreadable) {
			w.config.Log.Error("a stored payload could not be decrypted, so it was not sent; `waybill doctor` says whether it is damaged, or this worker lacks a key",
				"account", owed.AccountID, "event", owed.EventID)
			_ = w.config.DB.NoteUnreadable(ctx, owed.EventID) // the log and the attempt say it too
			r.outcome = attempt.Interruption(attempt.UnreadablePayload)
			return nil
		}
		if err != nil {
			r.outcome = attempt.Interruption(err.Error())
			return nil
		}
		switch body := w.body(ctx, l, request.Message.Payload, &r); {
		case r.unsent:
		case r.staleBy(l.now()):
			r.unsent = true
		case body.Error != "":
			r.outcome = attempt.Failure(attempt.Transform, body.Error, l.now().Sub(r.sentAt))
		default:
			r.sentAt = l.now()
			request.SentAt, request.Message.Payload = r.sentAt, body.Bytes
			r.outcome = w.sender.Send(ctx, request)
		}
		return nil
	})
	if err != nil {
		w.config.Log.Error("a send panicked; recording it as interrupted", "delivery", owed.DeliveryID, "error", err)
		r.outcome = attempt.Interruption("the sender hit an internal error")
	}
	r.endedAt = l.now()
	if r.outcome.Duration != nil {
		r.endedAt = r.sentAt.Add(*r.outcome.Duration)
	}
	w.trace(l, r)
	return r
}

func (w *Worker) trace(l lease, r result) {
	if w.config.Tracer == nil || l.Traceparent == nil || r.unsent {
		return
	}
	owed := l.OwedSend
	url, _ := w.config.Box.Open(owed.EndpointID, l.URLSealed) // the attempt has reported a failure; its span then has no host
	w.config.Tracer.Attempt(tracing.Attempt{
		Traceparent: *l.Traceparent, AccountID: owed.AccountID, EventID: owed.EventID, EventType: l.EventType, EndpointID: owed.EndpointID, DeliveryID: owed.DeliveryID,
		URL: url, Trigger: owed.Trigger, Number: owed.Number, SentAt: r.sentAt, EndedAt: r.endedAt, Outcome: r.outcome,
	})
}

// now is the time on the database's clock.
func (l lease) now() time.Time { return l.clock.at(time.Now()) }

// request gets the payload, waits until startAt, and decrypts the endpoint's secrets.
func (w *Worker) request(ctx context.Context, l lease) (sender.Request, error) {
	owed := l.OwedSend
	body, bodyErr := w.payloadOf(ctx, l)
	time.Sleep(time.Until(l.startAt))
	url, urlErr := w.config.Box.Open(owed.EndpointID, l.URLSealed)
	secret, secretErr := w.config.Box.Open(owed.EndpointID, l.SecretSealed)
	extras, extrasErr := endpoint.OpenExtras(w.config.Box, owed.EndpointID, l.ExtrasSealed)
	credentials, credentialsErr := endpoint.OpenCredentials(w.config.Box, owed.EndpointID, l.OAuth2Sealed, l.TLSSealed, l.AWSSealed)
	return sender.Request{
		EndpointID: owed.EndpointID, URL: url, Secret: secret, Credentials: credentials, Timeout: l.policy.Timeout, CaptureBytes: int(l.CaptureBytes),
		Message: message.Message{
			EventID: l.WebhookID, EventType: l.EventType, EventTime: l.EventCreatedAt, Payload: body, Test: l.Test, Extras: extras,
			ContentType: l.transform().ContentType(), Version: string(owed.LeasedVersion), OrderingKey: l.EventKey,
		},
		Format: l.transform().Format, Kind: cloud.Kind(l.Kind), Names: l.names(),
	}, cmp.Or(bodyErr, urlErr, secretErr, extrasErr, credentialsErr)
}

// names gives a delivery's automatic attempts one deduplication id. A replay or a recovery has its own, or a FIFO queue would drop it.
func (l lease) names() cloud.Names {
	owed := l.OwedSend
	names := cloud.Names{EndpointID: owed.EndpointID, EventID: owed.EventID, Deduplication: owed.DeliveryID}
	if owed.Trigger != attempt.Automatic {
		names.Deduplication += "-" + strconv.FormatInt(owed.ID, 10)
	}
	return names
}
