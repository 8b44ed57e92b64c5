package worker

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
	"github.com/waybill-project/waybill/internal/webhook/filter"
	"github.com/waybill-project/waybill/internal/webhook/retry"
)

// maxInterruptions is how often an interrupted send is repeated under the same number.
// Without a bound, a send that kills its worker would do so for ever.
const maxInterruptions = 3

// After a failure of the egress proxy, the wait starts at firstProxyWait and doubles.
const (
	firstProxyWait = time.Second
	lastProxyWait  = 10 * time.Minute
)

// result is how a leased send ended.
type result struct {
	owed            sendqueue.Send
	policy          retry.Policy
	sentAt, endedAt time.Time
	outcome         attempt.Outcome
	// test is true for a test event.
	test bool
	// unsent is true if no request was made, and so there is no attempt and no outcome.
	unsent bool
	// heldBy is set if that is because a downgrade failed.
	heldBy string
	// lateFilter is set if a filter that was put off has now run.
	lateFilter filter.Late
	// urlSealed tells apart two URLs that look alike once masked.
	urlSealed []byte
}

func (r *result) staleBy(t time.Time) bool {
	return r.owed.StaleAt != nil && !t.Before(*r.owed.StaleAt)
}

func (r *result) attempt() sendqueue.Attempt {
	return sendqueue.Attempt{Send: r.owed, MaxAttempts: r.policy.MaxAttempts, SentAt: r.sentAt, Outcome: r.outcome}
}

// writeResults records results whose leases have ended, each with the send that is owed next.
func (g *group) writeResults(ctx context.Context, results []*result, settled map[string]sendqueue.Settled) error {
	results, err := g.settleUnsent(ctx, results, settled)
	if err != nil || len(results) == 0 {
		return err
	}
	if err := g.disableGone(ctx, results); err != nil {
		return err
	}
	if err := g.adjustSlowdowns(ctx, results); err != nil {
		return err
	}
	for _, r := range results {
		if s, failedToo := settled[r.owed.DeliveryID]; failedToo && r.outcome.Succeeded() {
			s.Delivered = true
			settled[r.owed.DeliveryID] = s
		}
	}
	attempts := make([]sendqueue.Attempt, len(results))
	var exhausted, recoveries []string
	for i, r := range results {
		attempts[i] = r.attempt()
		if r.owed.RecoveryID != nil {
			recoveries = append(recoveries, *r.owed.RecoveryID)
			g.dueSoon = true
		}
		e, automatic := g.locked[r.owed.EndpointID], r.owed.Trigger == attempt.Automatic
		s := settled[r.owed.DeliveryID]
		if r.outcome.Succeeded() || e.Off || s.Withdrawn || automatic && s.Delivered {
			continue // no retry follows
		}
		// A 410 from a callback URL ends that delivery, and leaves its host enabled.
		if next, more := r.next(2*rand.Float64() - 1); more && !r.staleBy(next.DueAt) && (e.CallbackHost == nil || !r.outcome.HasStatus(http.StatusGone)) {
			attempts[i].Next = &next
			g.dueSoon = g.dueSoon || next.DueAt.Sub(r.endedAt) < 2*schedulerTick
		} else if automatic && !r.test && e.AccountID != account.OperatorID {
			exhausted = append(exhausted, r.owed.DeliveryID)
		}
	}
	if err := sendqueue.Record(ctx, g.q, attempts); err != nil {
		return err
	}
	if len(exhausted) > 0 {
		if err := g.q.Later().NoteExhausted(ctx, exhausted); err != nil {
			return fmt.Errorf("noting deliveries that ran out of attempts: %w", err)
		}
	}
	g.recorded = results
	return resend.AdvanceRecoveries(ctx, g.q, recoveries...)
}

// settleUnsent gives each send that was not made its place in the queue again, unless its filter has refused it. It returns the other results.
func (g *group) settleUnsent(ctx context.Context, results []*result, settled map[string]sendqueue.Settled) (sent []*result, err error) {
	var again []sendqueue.NewSend
	var filtered store.SetLateFiltersParams
	var dropped, recoveries []string
	for _, r := range results {
		if r.lateFilter != "" {
			filtered.DeliveryIDs, filtered.Verdicts = append(filtered.DeliveryIDs, r.owed.DeliveryID), append(filtered.Verdicts, string(r.lateFilter))
		}
		if !r.unsent {
			sent = append(sent, r)
			continue
		}
		if r.owed.RecoveryID != nil {
			recoveries = append(recoveries, *r.owed.RecoveryID)
		}
		if r.filteredOut() {
			dropped = append(dropped, r.owed.DeliveryID)
			continue
		}
		send := r.repeated(r.owed.DueAt)
		send.Interruptions, send.ProxyFailures = r.owed.Interruptions, r.owed.ProxyFailures
		if !settled[r.owed.DeliveryID].Withdrawn { // the next claim drops that one, where a hold would leave it in an ordered queue's way
			send.HeldBy = r.heldBy
		}
		again = append(again, send)
	}
	if err := sendqueue.Add(ctx, g.q, again); err != nil {
		return nil, err
	}
	if len(filtered.DeliveryIDs) > 0 {
		if err := g.q.Later().SetLateFilters(ctx, filtered); err != nil {
			return nil, fmt.Errorf("noting the verdicts of filters that were put off: %w", err)
		}
	}
	return sent, cmp.Or(sendqueue.RefreshUndelivered(ctx, g.q, dropped...), resend.AdvanceRecoveries(ctx, g.q, recoveries...))
}

// disableGone disables each endpoint whose automatic attempt got a 410, and
// updates locked to match. It ignores a 410 from a URL that has since been changed,
// and any 410 while many endpoints are failing through a fault that is probably ours.
func (g *group) disableGone(ctx context.Context, results []*result) error {
	if !slices.ContainsFunc(results, func(r *result) bool { return r.outcome.HasStatus(http.StatusGone) }) {
		return nil
	}
	if ours, err := g.q.HasOwnIncident(ctx); err != nil {
		return fmt.Errorf("looking for an incident: %w", err)
	} else if ours {
		return nil
	}
	var gone []string
	for _, r := range results {
		e := g.locked[r.owed.EndpointID]
		if r.outcome.HasStatus(http.StatusGone) && r.owed.Trigger == attempt.Automatic && !r.test &&
			e.CallbackHost == nil && !e.Off && bytes.Equal(e.URLSealed, r.urlSealed) {
			e.Active, e.Off = false, true
			g.locked[e.ID], gone = e, append(gone, e.ID)
		}
	}
	return endpoint.Disable(ctx, g.q, endpoint.Gone, gone...)
}

// lockAndEndLeases locks the endpoints, removes the results' leased rows, and returns the results whose row was
// still there. Of those that failed, it also says whether their deliveries are settled, so that no retry follows.
func (g *group) lockAndEndLeases(ctx context.Context, endpointIDs []string, results []*result) (kept []*result, settled map[string]sendqueue.Settled, err error) {
	places := make(map[int64]int, len(results))
	for _, r := range results {
		// If a worker and a reaper both report one send, keep what the worker saw.
		if place, seen := places[r.owed.ID]; !seen {
			places[r.owed.ID], kept = len(kept), append(kept, r)
		} else if !r.outcome.FailedWith(attempt.Interrupted) {
			kept[place] = r
		}
	}
	leased := make([]*sendqueue.Send, len(kept))
	var failed []sendqueue.Send
	for i, r := range kept {
		leased[i] = &r.owed
		if !r.outcome.Succeeded() {
			failed = append(failed, r.owed)
		}
	}
	var locks sendqueue.Locks
	err = g.q.Together(ctx,
		func(q *store.Queries) (err error) {
			locks, err = sendqueue.TryLock(ctx, q, endpointIDs, leased)
			return err
		},
		func(q *store.Queries) (err error) { settled, err = sendqueue.ReadSettled(ctx, q, failed); return err },
	)
	g.locked, g.busy = locks.Locked, locks.Busy
	return slices.DeleteFunc(kept, func(r *result) bool { return !locks.Ended(&r.owed) }), settled, err
}

func (r *result) repeated(dueAt time.Time) sendqueue.NewSend {
	o := r.owed
	return sendqueue.NewSend{
		DeliveryID: o.DeliveryID, Trigger: o.Trigger, Number: o.Number, RequestedBy: o.RequestedBy, RecoveryID: o.RecoveryID, Sequence: o.Sequence,
		OrderingKey: o.OrderingKey, KnownSuccessAt: o.KnownSuccessAt, DueAt: dueAt, EvenIfStale: o.StaleAt == nil,
	}
}

// next is the send that is owed after this result, if any. Its due time is
// computed here, once, for a jitter draw between -1 and 1.
func (r *result) next(draw float64) (sendqueue.NewSend, bool) {
	o, next := r.owed, r.repeated(r.endedAt)
	// A test is not repeated, because somebody is waiting for its answer.
	if r.outcome.FailedWith(attempt.Proxy) && !r.test {
		wait := min(firstProxyWait<<min(o.ProxyFailures, 16), lastProxyWait)
		next.DueAt = r.endedAt.Add((wait + time.Duration(draw*float64(wait)/10)).Round(time.Millisecond))
		next.Interruptions, next.ProxyFailures = o.Interruptions, o.ProxyFailures+1
		return next, true
	}
	// A payload that does not open follows the policy: it needs a person, and must not block an ordered queue for ever.
	if r.outcome.FailedWith(attempt.Interrupted) && !r.outcome.Unreadable() && o.Interruptions < maxInterruptions {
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
