package publish_test

import (
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/pgproxy"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

func TestRoundTripsOfAGroupAreTheSameForOneEventAndAHundred(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	proxy := pgproxy.New(t, r.DB.Pool.Config().ConnString(), 0)
	db := rig.Open(t, proxy.URL, 1)
	publisher := publish.New(publish.Config{DB: db, Endpoints: r.Endpoints, Wake: r.Waker.Wake, DefaultPolicy: rig.DefaultPolicy, MaxPayloadBytes: 100})

	// The first round prepares the statements.
	for round, count := range []int{1, 1, 100} {
		var plain, full []*publish.Member
		for i := range count {
			scope := r.Account(fmt.Sprint("account-", round, "-", i))
			r.Endpoint(scope, "http://127.0.0.1:1/never-called")
			withAll := event("a", "1", "key")
			withAll.CallbackURL = "http://127.0.0.1:1/never-called"
			plain = append(plain, &publish.Member{Account: scope.Account(), Event: event("a", "1", "")})
			full = append(full, &publish.Member{Account: scope.Account(), Event: withAll})
		}
		r.Must(db.Pool.Ping(t.Context())) // or the pool would, after a second's rest
		few := proxy.RoundTrips(func() { publisher.PublishTogether(t.Context(), r.Operator, plain...) })
		most := proxy.RoundTrips(func() { publisher.PublishTogether(t.Context(), r.Operator, full...) })
		if round > 0 && (few != 2 || most != 3) {
			t.Errorf("%d events took %d round trips, and %d with keys and new callback hosts; want 2 and 3", count, few, most)
		}
	}
	if n := r.Count("owed_sends"); n != 3*102 {
		t.Errorf("%d sends are queued, want %d", n, 3*102)
	}
}

func TestWideFanOutSharesNoTransactionAndEachHasBoundedRows(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	wide := r.Account("wide")
	for range 100 {
		r.Endpoint(wide, "http://127.0.0.1:1/never-called")
	}
	r.Endpoint(r.Account("quiet"), "http://127.0.0.1:1/never-called")
	var group []*publish.Member
	for range 30 {
		group = append(group, &publish.Member{Account: "wide", Event: event("a", "1", "")})
	}
	r.Publisher.PublishTogether(t.Context(), r.Operator, append(group, &publish.Member{Account: "quiet", Event: event("a", "1", "")})...)
	r.Publisher.PublishTogether(t.Context(), r.Operator, group...)

	wantSequence(t, r, "wide", 60)
	wantSequence(t, r, "quiet", 1)
	if n := r.Count("(SELECT FROM deliveries GROUP BY xmin::text HAVING count(*) > 1024 OR count(DISTINCT account_id) > 1) wrong"); n > 0 {
		t.Errorf("%d transactions wrote over 1,024 deliveries, or those of both accounts", n)
	}
}

func TestLockedCounterHoldsUpNoOtherAccount(t *testing.T) {
	r, _ := rig.Acme(t)
	other := r.Account("other")
	lock, err := r.DB.Pool.Begin(t.Context())
	r.Must(err)
	defer lock.Rollback(t.Context()) //nolint:errcheck // it has mostly ended by then
	_, err = lock.Exec(t.Context(), "SELECT FROM event_counters WHERE account_id = 'acme' FOR NO KEY UPDATE")
	r.Must(err)
	var waiting errgroup.Group
	waiting.Go(func() error {
		_, err := r.Publisher.Publish(r.Operator, "acme", event("a", "1", ""))
		return err
	})
	testenv.Eventually(t, "the publish to wait for the lock", func() bool {
		return r.Count("pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'") == 1
	})

	r.Publish(other, "a", "1")
	r.Must(lock.Rollback(t.Context()))
	r.Must(waiting.Wait())
	wantSequence(t, r, "acme", 1)
}
