package rig

import (
	"cmp"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// Delivery reads a delivery with its attempts.
func (r *Rig) Delivery(scope auth.Scope, deliveryID string) history.Delivery {
	r.t.Helper()
	d, err := history.GetDelivery(r.t.Context(), r.DB, scope, deliveryID)
	r.Must(err)
	return d
}

// WaitState waits until a delivery is in a state, and returns it as it was then.
func (r *Rig) WaitState(scope auth.Scope, deliveryID string, state history.State) history.Delivery {
	r.t.Helper()
	return r.wait(scope, deliveryID, "be "+string(state), func(d history.Delivery) bool { return d.State == state })
}

// WaitAttempts waits until a delivery has n attempts or more, and returns it as it was then.
func (r *Rig) WaitAttempts(scope auth.Scope, deliveryID string, n int) history.Delivery {
	r.t.Helper()
	return r.wait(scope, deliveryID, fmt.Sprintf("have %d attempts", n), func(d history.Delivery) bool { return len(d.Attempts) >= n })
}

func (r *Rig) wait(scope auth.Scope, deliveryID, what string, cond func(history.Delivery) bool) (d history.Delivery) {
	r.t.Helper()
	defer func() {
		if !cond(d) {
			r.t.Logf("it is %s, with %d attempts", d.State, len(d.Attempts))
		}
	}()
	testenv.Eventually(r.t, "the delivery to "+what, func() bool {
		d = r.Delivery(scope, deliveryID)
		return cond(d)
	})
	return d
}

// WaitIdle waits until owed_sends is empty. Each look reads one row at most, for a test may be counting the rows read.
func (r *Rig) WaitIdle() {
	r.t.Helper()
	testenv.Eventually(r.t, "every owed send to be recorded", func() bool { return r.Count("(SELECT FROM owed_sends LIMIT 1) first") == 0 })
}

// DeleteEvents removes the events that meet a condition, as retention does.
func (r *Rig) DeleteEvents(where string, args ...any) {
	r.t.Helper()
	ids := testenv.Value[[]string](r.t, r.DB.Pool, "SELECT array_agg(id) FROM events WHERE "+where, args...)
	r.Must(r.DB.Write(r.t.Context(), func(q *store.Queries) error {
		_, err := sendqueue.DeleteEvents(r.t.Context(), q, ids, true)
		return err
	}))
}

// Past is a back-dated attempt that a test writes straight into the history.
// It has a Status or a Failure.
type Past struct {
	Ago     time.Duration
	Status  int
	Failure attempt.FailureKind
	// Took is 10 ms if it is zero.
	Took time.Duration
}

// AddPast writes attempts into a delivery's history, as replays. Those have no
// number, so they cannot clash with a queued automatic attempt.
func (r *Rig) AddPast(deliveryID string, attempts ...Past) {
	r.t.Helper()
	for _, a := range attempts {
		r.Exec(`INSERT INTO attempts (id, account_id, event_id, endpoint_id, delivery_id, trigger, requested_by, url,
			                          sent_at, status, failure_kind, error, duration_ms)
			SELECT $2, account_id, event_id, endpoint_id, id, 'replay', 'a test', endpoint_url,
			       now() - $3::interval, nullif($4::int, 0), nullif($5::text, ''), nullif($5, ''),
			       CASE WHEN $5 <> 'interrupted' THEN $6::int END
			FROM delivery_states WHERE id = $1`,
			deliveryID, id.Attempt.New(), a.Ago, a.Status, string(a.Failure), cmp.Or(a.Took.Milliseconds(), 10))
	}
	r.Must(sendqueue.RefreshUndelivered(r.t.Context(), r.DB.Queries, deliveryID))
}
