package worker_test

import (
	"time"

	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/testenv"
)

// settle returns once a worker has looked at every endpoint and leased nothing more. It says how
// many sends have begun, which includes those whose requests have yet to reach the receiver.
func (s scene) settle() (begun int) {
	s.t.Helper()
	const leasedOrRecorded = "(SELECT FROM owed_sends WHERE lease_token IS NOT NULL UNION ALL SELECT FROM attempts) begun"
	for {
		before := s.Count(leasedOrRecorded)
		s.awaitClaim()
		begun = s.Count(leasedOrRecorded)
		if begun == before {
			return begun
		}
	}
}

// awaitClaim wakes every endpoint, and waits until a worker has committed a claim on each.
// A claim locks the endpoint's row, which leaves the id of its transaction in xmax.
func (s scene) awaitClaim() {
	s.t.Helper()
	var ids, lockers []string
	row := s.DB.Pool.QueryRow(s.t.Context(), "SELECT array_agg(id), array_agg(xmax::text) FROM endpoints WHERE status <> 'deleted'")
	s.Must(row.Scan(&ids, &lockers))
	testenv.Eventually(s.t, "a worker to lock every endpoint", func() bool {
		s.Waker.Wake(ids...)
		return s.Count("endpoints WHERE (id, xmax::text) IN (SELECT * FROM unnest($1::text[], $2::text[]))", ids, lockers) == 0
	})
	s.Exec("SELECT FROM endpoints FOR NO KEY UPDATE") // waits for those transactions to end
}

// wantOnlyRequests checks that n requests arrive, and that a worker who looks again sends no other.
func (s scene) wantOnlyRequests(n int) {
	s.t.Helper()
	s.receiver.Wait(n)
	if begun := s.settle(); begun != n {
		s.t.Fatalf("%d sends have begun, want %d", begun, n)
	}
	s.wantRequests(n)
}

// due is what the scheduler would wake now, and how long it would then sleep, up to a second.
func (s scene) due() (endpointIDs []string, next time.Duration) {
	s.t.Helper()
	next, err := sendqueue.Due(s.t.Context(), s.DB.Pipeline, time.Second, func(found []string) error {
		endpointIDs = append(endpointIDs, found...)
		return nil
	})
	s.Must(err)
	return endpointIDs, next
}
