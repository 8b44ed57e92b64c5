package worker_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/delivery/worker"
	"github.com/waybill-project/waybill/internal/testenv/pgproxy"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

func TestRoundTripsOfATransactionAreTheSameForOneEndpointAndAHundred(t *testing.T) {
	for name, c := range map[string]struct {
		fields         endpoint.Fields
		status         int32
		recovery       bool
		claim, results int
	}{
		"plain":        {status: 200, claim: 3, results: 3},
		"failing":      {status: 500, claim: 3, results: 3},
		"rate-limited": {fields: endpoint.Fields{RateLimit: new(100)}, status: 200, claim: 4, results: 4},
		"ordered":      {fields: endpoint.Fields{Ordered: new(true)}, status: 200, claim: 4, results: 4},
		"recovering":   {status: 200, recovery: true, claim: 3, results: 5},
		"gone":         {status: 410, claim: 3, results: 5},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t)
			proxy := pgproxy.New(t, r.DB.Pool.Config().ConnString(), 0)
			db := rig.Open(t, proxy.URL, 1)
			committer := worker.NewCommitter(t.Context(), db)

			// The first round prepares the statements and fills the cache of policies.
			for round, count := range []int{1, 1, 100} {
				scope := r.Account(fmt.Sprint("account-", round))
				ids := make([]string, count)
				for i := range ids {
					ids[i] = r.Endpoint(scope, "http://127.0.0.1:1/never-called", c.fields).ID
					if c.recovery {
						r.PublishPast(scope, ids[i], "a", "1", time.Hour)
						_, err := resend.StartRecovery(t.Context(), r.DB, r.Waker.Wake, scope, ids[i], resend.RecoveryRequest{Period: input.Period{Since: "2020-01-01"}})
						r.Must(err)
					}
				}
				if !c.recovery {
					r.Publish(scope, "a", "1")
				}
				r.Must(db.Pool.Ping(t.Context())) // or the pool would, after a second's rest
				var leases []worker.Lease
				var err error
				claim := proxy.RoundTrips(func() { leases, err = committer.Claim(ids...) })
				if r.Must(err); len(leases) != count {
					t.Fatalf("%d endpoints got %d leases", count, len(leases))
				}
				var group []worker.Result
				for _, l := range leases {
					outcome := attempt.Outcome{Status: &c.status, Duration: new(time.Millisecond)}
					group = append(group, worker.Result{Lease: l, SentAt: time.Now(), EndedAt: time.Now(), Outcome: outcome})
				}
				results := proxy.RoundTrips(func() { r.Must(committer.RecordAndClaim(group...)) })
				if round > 0 && (claim != c.claim || results != c.results) {
					t.Errorf("with %d endpoints, a claim took %d round trips and their results %d; want %d and %d", count, claim, results, c.claim, c.results)
				}
			}
			if n := r.Count("attempts"); n != 102 {
				t.Errorf("%d attempts were recorded, want 102", n)
			}
			r.CheckCaches()
		})
	}
}

func TestLockedEndpointHoldsUpNoOtherAndKeepsItsResult(t *testing.T) {
	hold, release := rig.Hold(200)
	s := newScene(t, 1, never, hold)
	s.StartWorker()
	inFlight := s.PublishOne(s.scope)
	s.receiver.Wait(1)
	lock, err := s.DB.Pool.Begin(t.Context())
	s.Must(err)
	defer lock.Rollback(t.Context()) //nolint:errcheck // it has mostly ended by then
	_, err = lock.Exec(t.Context(), "SELECT FROM endpoints WHERE id = $1 FOR NO KEY UPDATE", s.endpoint)
	s.Must(err)
	release()

	sibling, other := rig.NewReceiver(t), s.Account("other")
	s.Endpoint(s.scope, sibling.URL)
	s.Endpoint(other, sibling.URL)
	s.Publish(s.scope, "a", "1")
	wantStory(t, s.WaitAttempts(other, s.PublishOne(other), 1), "delivered: 1/10 200")
	s.waitCount(2, "attempts")
	s.wantRequests(1)

	s.Must(lock.Rollback(t.Context()))
	s.WaitIdle()
	wantStory(t, s.Delivery(s.scope, inFlight), "delivered: 1/1 200")
	s.wantRequests(2)
}

func TestOrderedBacklogIsBlockedInBatchesAndKeepsItsOrder(t *testing.T) {
	hold, release := rig.Hold(200)
	s := newScene(t, 1, never, hold)
	s.edit(endpoint.Fields{Ordered: new(true)})
	s.publishMany(1100)
	s.Exec("UPDATE owed_sends SET due_at = now() - sequence * interval '1 second'") // the first is then read last
	s.StartWorker()
	s.receiver.Wait(1)
	if n := s.Count("owed_sends WHERE leased_until IS NOT NULL AND sequence = 1"); n != 1 {
		t.Error("the first event is not the one in flight")
	}
	if rows, commits := s.Count("owed_sends WHERE state = 'blocked'"), s.Count("(SELECT DISTINCT xmin::text FROM owed_sends) commits"); rows != 1099 || commits != 3 {
		t.Errorf("%d sends were blocked in %d transactions, want 1,099 in 3", rows, commits)
	}
	release()
}

func TestSchedulerFindsEachDueEndpointAmongManyThatWait(t *testing.T) {
	s := newScene(t, 1, never)
	for range 99 {
		s.Endpoint(s.scope, s.receiver.URL)
	}
	s.publishMany(3)
	s.Exec("UPDATE owed_sends SET due_at = now() + interval '1 hour'")
	rows, _ := s.DB.Pool.Query(t.Context(), `WITH due AS (
		UPDATE owed_sends SET due_at = now() WHERE sequence = 2 AND hashtext(endpoint_id) % 2 = 0 RETURNING endpoint_id
	) SELECT endpoint_id FROM due ORDER BY 1`)
	want, err := pgx.CollectRows(rows, pgx.RowTo[string])
	s.Must(err)
	if got, next := s.due(); !slices.Equal(slices.Sorted(slices.Values(got)), want) || next != time.Second {
		t.Errorf("it found %d endpoints due, and the next in %s; want %d, and none within a second", len(got), next, len(want))
	}
}

func TestChangeSinceALeaseHoldsForItsResultAndTheNextClaim(t *testing.T) {
	for name, c := range map[string]struct {
		change                 string
		attempts, leased, owed int
	}{
		"none":           {"SELECT", 2, 2, 2},
		"paused":         {"UPDATE endpoints SET status = 'paused'", 2, 0, 2},
		"disabled":       {"UPDATE endpoints SET status = 'disabled'", 2, 0, 0},
		"ordered":        {"UPDATE endpoints SET ordered = true", 2, 1, 2},
		"rate-limited":   {"UPDATE endpoints SET rate_limit = 1", 2, 0, 2},
		"suspended":      {"UPDATE accounts SET suspended = true", 2, 0, 2},
		"on a plan":      {"UPDATE accounts SET max_in_flight = 1", 2, 1, 2},
		"one was reaped": {"DELETE FROM owed_sends WHERE sequence = 1", 1, 2, 2},
		"the next is needless": {`INSERT INTO withdrawals (event_id, account_id, published_at, reason)
			SELECT id, account_id, created_at, '' FROM events WHERE sequence = 3`, 2, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 1, never)
			committer := worker.NewCommitter(t.Context(), s.DB)
			s.publishMany(2)
			leases, err := committer.Claim(s.endpoint)
			s.Must(err)
			s.publishMany(2)
			s.Exec(c.change)
			var results []worker.Result
			for _, l := range leases {
				results = append(results, worker.Result{
					Lease: l, SentAt: time.Now().Add(time.Second), Outcome: attempt.Outcome{Status: new(int32(204)), Duration: new(time.Millisecond)},
				})
			}
			s.Must(committer.RecordAndClaim(results...))
			attempts := s.Count("attempts WHERE status = 204 AND number = 1 AND total = 1 AND duration_ms = 1 AND dns_ms IS NULL AND attempt_url(url, revision_id, delivery_id) = $1", s.receiver.URL)
			if leased, owed := s.Count("owed_sends WHERE leased_until IS NOT NULL"), s.Count("owed_sends"); attempts != c.attempts || leased != c.leased || owed != c.owed {
				t.Errorf("%d attempts, %d leased and %d owed; want %d, %d and %d", attempts, leased, owed, c.attempts, c.leased, c.owed)
			}
		})
	}
}
