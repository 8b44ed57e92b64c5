package queue

import (
	"context"
	"time"

	"github.com/waybill-project/waybill/internal/attempt"
	"github.com/waybill-project/waybill/internal/store"
)

// Ledger is a worker's transaction alone. A test stands in for the scheduler,
// the sender and the clock.
type Ledger struct{ worker *Worker }

// Lease is the right to make one request.
type Lease = lease

// Result is how a test says that a leased send ended.
type Result struct {
	Lease           Lease
	SentAt, EndedAt time.Time
	Outcome         attempt.Outcome
}

// NewLedger returns a Ledger that works until ctx ends.
func NewLedger(ctx context.Context, db *store.DB) Ledger {
	return Ledger{&Worker{config: Config{DB: db}, policies: policyCache{}, nudge: make(chan struct{}, 1), claiming: ctx}}
}

// Claim leases what is due to an endpoint.
func (l Ledger) Claim(endpointID string) ([]Lease, error) {
	e := entry{claim: []string{endpointID}}
	err := l.worker.commit(l.worker.claiming, []*entry{&e})
	l.worker.inFlight = slots{}
	return e.leases, err
}

// Record commits the results as one group.
func (l Ledger) Record(results ...Result) error {
	group := make([]*entry, len(results))
	for i, r := range results {
		group[i] = &entry{result: &result{
			owed: r.Lease.OwedSend, policy: r.Lease.policy, sentAt: r.SentAt, endedAt: r.EndedAt, outcome: r.Outcome, test: r.Lease.Test,
			urlSealed: r.Lease.URLSealed,
		}}
	}
	return l.worker.commit(l.worker.claiming, group)
}
