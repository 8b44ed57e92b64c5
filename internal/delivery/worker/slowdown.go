package worker

import (
	"bytes"
	"cmp"
	"context"
	"net/http"

	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
	"github.com/waybill-project/waybill/internal/webhook/cloud"
	"github.com/waybill-project/waybill/internal/webhook/transform"
)

// leastRaise is the least that a success adds to a reduced number of requests in flight.
const leastRaise = 0.1

// adjustSlowdowns slows an endpoint down after a 429 or a Retry-After, and speeds it up as requests succeed.
// A 429 without Retry-After halves its requests in flight, down to one, so that the receiver's limit is soon found.
func (g *group) adjustSlowdowns(ctx context.Context, results []*result) error {
	changed := map[string]bool{}
	for _, r := range results {
		if e := g.locked[r.owed.EndpointID]; r.adjustSlowdown(&e) {
			g.locked[e.ID], changed[e.ID] = e, true
		}
	}
	var endpoints []sendqueue.Endpoint
	for id := range changed {
		endpoints = append(endpoints, g.locked[id])
	}
	return sendqueue.SetSlowdowns(ctx, g.q, endpoints)
}

// adjustSlowdown ignores the answer of a URL that has since been changed.
func (r *result) adjustSlowdown(e *sendqueue.Endpoint) (changed bool) {
	if e.CallbackHost == nil && !bytes.Equal(e.URLSealed, r.urlSealed) {
		return false
	}
	askedFor := r.test || r.owed.Trigger == attempt.Replay
	waiting := e.RetryAfterUntil != nil && e.RetryAfterUntil.After(r.endedAt)
	switch wait := r.outcome.RetryAfter; {
	case r.outcome.Succeeded():
		if changed = askedFor && waiting; changed {
			e.RetryAfterUntil = &r.sentAt
		}
		return raise(e) || changed
	case askedFor:
		return false
	case wait == nil && (r.outcome.HasStatus(http.StatusTooManyRequests) || transform.Throttled(r.outcome.Refusal) || cloud.TroubleOf(r.outcome.Refusal) == cloud.Throttled):
		e.ReducedInFlight = new(max(1, *cmp.Or(e.ReducedInFlight, new(float64(e.MaxInFlight)))/2))
		return true
	case wait != nil && r.policy.HonorRetryAfter && r.owed.Trigger == attempt.Automatic && e.CallbackHost == nil:
		until := r.endedAt.Add(min(*wait, r.policy.MaxGap))
		if changed = !waiting || until.After(*e.RetryAfterUntil); changed {
			e.RetryAfterUntil = &until
		}
	}
	return changed
}

// raise adds about one request for each round of successes.
func raise(e *sendqueue.Endpoint) (changed bool) {
	if e.ReducedInFlight == nil {
		return false
	}
	raised := *e.ReducedInFlight + max(1 / *e.ReducedInFlight, leastRaise)
	e.ReducedInFlight = &raised
	if raised >= float64(e.MaxInFlight) {
		e.ReducedInFlight = nil
	}
	return true
}
