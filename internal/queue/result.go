package queue

import (
	"bytes"
	"context"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/account"
	"github.com/waybill-project/waybill/internal/attempt"
	"github.com/waybill-project/waybill/internal/endpoint"
	"github.com/waybill-project/waybill/internal/id"
	"github.com/waybill-project/waybill/internal/recovery"
	"github.com/waybill-project/waybill/internal/retry"
	"github.com/waybill-project/waybill/internal/store"
)

// maxInterruptions is how often a send is owed again under the same number.
// Without a bound, a send that kills its worker would do so for ever.
const maxInterruptions = 3

// result is how a leased send ended.
type result struct {
	owed            store.OwedSend
	policy          retry.Policy
	sentAt, endedAt time.Time
	outcome         attempt.Outcome
	// test is true for a test event.
	test bool
	// urlSealed tells apart two URLs that look alike once masked.
	urlSealed []byte
}

// written is what a transaction recorded.
type written struct {
	results []*result
	// dueSoon is true if a send now falls due before the scheduler's next look.
	dueSoon bool
}

// writeResults records each result whose lease is still there, with the send
// that is owed next.
func writeResults(ctx context.Context, q *store.Queries, results []*result, targets map[string]target) (w written, err error) {
	results, delivered, err := win(ctx, q, results)
	if w.results = results; err != nil || len(results) == 0 {
		return w, err
	}
	if err := disableGone(ctx, q, results, targets); err != nil {
		return w, err
	}
	for _, r := range results {
		delivered[r.owed.DeliveryID] = delivered[r.owed.DeliveryID] || r.outcome.Succeeded()
	}
	attempts := make([]store.InsertAttemptsParams, len(results))
	var owed []store.InsertOwedSendsParams
	var exhausted []string
	for i, r := range results {
		attempts[i] = r.attempt()
		t, automatic := targets[r.owed.EndpointID], r.owed.Trigger == attempt.Automatic
		if t.status().Off() || automatic && delivered[r.owed.DeliveryID] {
			continue
		}
		// A callback's 410 speaks for its own URL, and not for the host.
		if next, more := r.next(2*rand.Float64() - 1); more && (t.CallbackHost == nil || !r.outcome.HasStatus(http.StatusGone)) {
			owed, attempts[i].NextAttemptAt = append(owed, next), &next.DueAt
			w.dueSoon = w.dueSoon || next.DueAt.Sub(r.endedAt) < 2*schedulerTick
		} else if automatic && !r.test && t.AccountID != account.OperatorID {
			exhausted = append(exhausted, r.owed.DeliveryID)
		}
	}
	if _, err = q.InsertAttempts(ctx, attempts); err == nil && len(owed) > 0 {
		_, err = q.InsertOwedSends(ctx, owed)
	}
	if err == nil && len(exhausted) > 0 {
		err = q.NoteExhausted(ctx, exhausted)
	}
	if err != nil {
		return w, err
	}
	recovering, err := followUp(ctx, q, results)
	w.dueSoon = w.dueSoon || recovering
	return w, err
}

// disableGone switches off, in targets too, an endpoint that answered 410. A
// replay or a test changes nothing, and nor does the word of a URL that the
// endpoint no longer has.
func disableGone(ctx context.Context, q *store.Queries, results []*result, targets map[string]target) error {
	for _, r := range results {
		t := targets[r.owed.EndpointID]
		if r.outcome.HasStatus(http.StatusGone) && r.owed.Trigger == attempt.Automatic && !r.test &&
			t.CallbackHost == nil && !t.status().Off() && bytes.Equal(t.URLSealed, r.urlSealed) {
			t.Status = string(endpoint.Disabled)
			targets[r.owed.EndpointID] = t
			if err := endpoint.Disable(ctx, q, r.owed.EndpointID, endpoint.Gone); err != nil {
				return err
			}
		}
	}
	return nil
}

// followUp does what recorded results set off. The usual one, a first attempt
// that succeeded, sets off nothing.
func followUp(ctx context.Context, q *store.Queries, results []*result) (recovering bool, err error) {
	var replayed, troubled, recoveries []string
	for _, r := range results {
		automatic := r.owed.Trigger == attempt.Automatic
		if !automatic && r.outcome.Succeeded() {
			replayed = append(replayed, r.owed.DeliveryID)
		}
		if !automatic || !r.outcome.Succeeded() || *r.owed.Number > 1 {
			troubled = append(troubled, r.owed.DeliveryID)
		}
		if run := r.owed.RecoveryID; run != nil && !slices.Contains(recoveries, *run) {
			recoveries = append(recoveries, *run)
		}
	}
	if len(replayed) > 0 {
		err = q.CancelRetries(ctx, replayed)
	}
	if err == nil && len(troubled) > 0 {
		err = q.RefreshUndelivered(ctx, troubled)
	}
	for i := 0; err == nil && i < len(recoveries); i++ {
		err = recovery.Advance(ctx, q, recoveries[i])
	}
	return len(recoveries) > 0, err
}

// win removes the results' leased rows, and returns the results that did: a
// worker and a reaper may both hold one for a send, and only one may write. It
// also says which of their deliveries already have a 2xx.
func win(ctx context.Context, q *store.Queries, results []*result) (won []*result, delivered map[string]bool, err error) {
	sends := make([]store.OwedSend, len(results))
	byID := make(map[int64]*result, len(results))
	for i, r := range results {
		sends[i] = r.owed
		// What the worker saw is worth more than the reaper's "unknown".
		if byID[r.owed.ID] == nil || !r.outcome.FailedWith(attempt.Interrupted) {
			byID[r.owed.ID] = r
		}
	}
	ended, err := endLeases(ctx, q, sends)
	delivered = map[string]bool{}
	for _, row := range ended {
		r := byID[row.ID]
		won, delivered[r.owed.DeliveryID] = append(won, r), row.Delivered
	}
	return won, delivered, err
}

func endLeases(ctx context.Context, q *store.Queries, sends []store.OwedSend) ([]store.EndLeasesRow, error) {
	if len(sends) == 0 {
		return nil, nil
	}
	var leases store.EndLeasesParams
	for _, send := range sends {
		leases.IDs, leases.LeaseTokens = append(leases.IDs, send.ID), append(leases.LeaseTokens, *send.LeaseToken)
	}
	return q.EndLeases(ctx, leases)
}

// next is the send that is owed after this result, if any. Its due time is
// computed here, once, for a jitter draw between -1 and 1.
func (r *result) next(draw float64) (store.InsertOwedSendsParams, bool) {
	o := r.owed
	next := store.InsertOwedSendsParams{
		AccountID: o.AccountID, EventID: o.EventID, EndpointID: o.EndpointID, DeliveryID: o.DeliveryID,
		Trigger: o.Trigger, Number: o.Number, RequestedBy: o.RequestedBy, RecoveryID: o.RecoveryID, Sequence: o.Sequence, DueAt: r.endedAt,
	}
	if r.outcome.FailedWith(attempt.Interrupted) && o.Interruptions < maxInterruptions {
		next.Interruptions = o.Interruptions + 1
		return next, true
	}
	if r.outcome.Succeeded() || o.Trigger != attempt.Automatic || int(*o.Number) >= r.policy.MaxAttempts {
		return next, false
	}
	var asked time.Duration
	if r.outcome.RetryAfter != nil {
		asked = *r.outcome.RetryAfter
	}
	next.Number, next.DueAt = new(*o.Number+1), r.endedAt.Add(r.policy.Gap(int(*o.Number), draw, asked))
	return next, true
}

func (r *result) attempt() store.InsertAttemptsParams {
	o, out := r.owed, r.outcome
	row := store.InsertAttemptsParams{
		ID: id.Attempt.New(), AccountID: o.AccountID, EventID: o.EventID, EndpointID: o.EndpointID, DeliveryID: o.DeliveryID,
		Trigger: o.Trigger, Number: o.Number, RequestedBy: o.RequestedBy, RecoveryID: o.RecoveryID,
		URL: *o.LeasedURL, SentAt: r.sentAt, Test: r.test,
		Status: out.Status, FailureKind: out.FailureKind, Error: out.Error, Location: out.Location, RemoteAddress: out.RemoteAddress,
		DurationMs: store.Millis[int32](out.Duration), RetryAfterMs: store.Millis[int64](out.RetryAfter),
		DNSMs: store.Millis[int32](out.Phases.DNS), ConnectMs: store.Millis[int32](out.Phases.Connect),
		TLSMs: store.Millis[int32](out.Phases.TLS), FirstByteMs: store.Millis[int32](out.Phases.FirstByte), ResponsePrefix: out.ResponsePrefix,
	}
	if o.Number != nil {
		row.Total = new(int32(r.policy.MaxAttempts))
	}
	return row
}
