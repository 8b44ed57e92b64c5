package worker

import (
	"context"
	"time"

	"github.com/waybill-project/waybill/internal/delivery/wakeup"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/store/batch"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// Committer is a worker's transaction alone. A test stands in for the scheduler,
// the sender and the clock.
type Committer struct{ worker *Worker }

// Lease is the right to make one request.
type Lease = lease

// Result is how a test says that a leased send ended.
type Result struct {
	Lease           Lease
	SentAt, EndedAt time.Time
	Outcome         attempt.Outcome
}

// NewCommitter returns a Committer that works until ctx ends.
func NewCommitter(ctx context.Context, db *store.DB) Committer {
	w := &Worker{config: Config{DB: db, Waker: wakeup.NewWaker(nil, nil)}, room: newRoom(), nudge: make(chan struct{}, 1), claiming: ctx}
	w.loader = batch.New(w.loadPayloads)
	return Committer{w}
}

// Hold leases what is due to the endpoints, and says how many bytes of large
// payloads the worker then has room reserved for.
func (c Committer) Hold(endpointIDs ...string) (leases []Lease, bytes int, err error) {
	e := entry{claim: c.slotsFor(endpointIDs...)}
	err = c.worker.commit(c.worker.claiming, []*entry{&e})
	return e.leases, c.worker.room.used[0].bytes, err
}

func (c Committer) slotsFor(endpointIDs ...string) (slots []*slot) {
	for _, id := range endpointIDs {
		slots = append(slots, c.worker.room.take(&standing{id: id}, freshAnswering, time.Now()))
	}
	return slots
}

// Claim is Hold for leases that take up no room afterwards.
func (c Committer) Claim(endpointIDs ...string) ([]Lease, error) {
	leases, _, err := c.Hold(endpointIDs...)
	c.worker.room = newRoom()
	return leases, err
}

// Payload returns the body that a lease's request would have.
func (c Committer) Payload(l Lease) ([]byte, error) { return c.worker.payloadOf(c.worker.claiming, l) }

// Record commits the results as one group.
func (c Committer) Record(results ...Result) error {
	return c.worker.commit(c.worker.claiming, entriesOf(results))
}

// RecordAndClaim is Record with a claim on each result's endpoint, as a task run makes.
func (c Committer) RecordAndClaim(results ...Result) error {
	defer func() { c.worker.room = newRoom() }()
	entries := entriesOf(results)
	for _, e := range entries {
		e.claim = c.slotsFor(e.result.owed.EndpointID)
	}
	return c.worker.commit(c.worker.claiming, entries)
}

func entriesOf(results []Result) []*entry {
	group := make([]*entry, len(results))
	for i, r := range results {
		group[i] = &entry{result: &result{
			owed: r.Lease.OwedSend, policy: r.Lease.policy, sentAt: r.SentAt, endedAt: r.EndedAt, outcome: r.Outcome, test: r.Lease.Test,
			urlSealed: r.Lease.URLSealed,
		}}
	}
	return group
}
