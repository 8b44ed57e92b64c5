package retention_test

import (
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/jobs/retention"
	"github.com/waybill-project/waybill/internal/report/health"
)

func (s scene) keepFor(days int32) {
	s.t.Helper()
	s.Must(account.SetPlan(s.t.Context(), s.DB, s.Operator, "acme", account.PlanChange{RetentionDays: &days, LongestRetention: 90 * day}))
}

func TestOwnRetentionDeletesOnlyThatAccountsEventsAmongTenThousand(t *testing.T) {
	s := newScene(t)
	other := s.Account("other")
	s.PublishPast(other, s.Endpoint(other, s.receiver.URL).ID, "a", "1", 20*day, answered(200, 20))
	s.Exec("INSERT INTO accounts (id, name, event_retention_days) SELECT 'a' || n, '', 8 + n % 80 FROM generate_series(1, 10000) n")
	s.past(11, answered(500, 11), answered(200, 2))
	s.past(9, answered(500, 9))
	s.keepFor(10)
	s.Must(retention.Prune(t.Context(), s.DB, s.Jobs().Keep))
	s.WantCount(1, "events WHERE account_id = 'acme'")
	s.WantCount(1, "delivery_states WHERE account_id = 'acme' AND state = 'failed'")
	s.WantCount(1, "delivery_states WHERE account_id = 'other' AND state = 'delivered'")
	s.WantCount(2, "attempts")
}

func TestInstallationsRetentionHoldsWhenItIsTheShorter(t *testing.T) {
	s := newScene(t)
	s.keepFor(60)
	s.Owe(s.past(41), 1)
	s.past(35, answered(200, 35))
	s.Must(retention.Prune(t.Context(), s.DB, retention.Periods{Attempts: 30 * day, Events: 40 * day}))
	s.WantCount(1, "events")
	s.WantCount(1, "delivery_states WHERE state = 'expired'")
}

func TestDeletedHistoryDoesNotReadAsNeverOnceRetentionIsLengthenedOrCleared(t *testing.T) {
	s := newScene(t)
	s.Exec("UPDATE endpoints SET created_at = now() - interval '20 days'")
	s.past(15, answered(200, 15))
	s.keepFor(8)
	s.prune()
	s.WantCount(0, "attempts")
	for _, days := range []int32{8, 60, 0} {
		s.keepFor(days)
		s.prune()
		reports, err := health.Reports(t.Context(), s.DB, s.scope, endpoint.Endpoint{ID: s.endpoint})
		s.Must(err)
		if reports[0].WholeHistory {
			t.Errorf("with a retention of %d days, its history counts as whole", days)
		}
	}
	s.past(15, answered(200, 15))
	s.prune()
	s.WantCount(1, "attempts")
}

func TestShortenedRetentionSparesWhatWaitsUntilItsWarningHasHadTime(t *testing.T) {
	s := newScene(t)
	s.SetStatus(s.scope, s.endpoint, endpoint.Paused)
	s.past(25, answered(200, 25))
	s.Owe(s.past(20), 1)
	s.keepFor(8)
	s.prune()
	s.WantCount(1, "events WHERE account_id = 'acme'")
	s.WantCount(1, "delivery_states WHERE account_id = 'acme' AND state = 'held'")
	s.WantCount(1, "expiry_warnings WHERE told AND expires_at - now() BETWEEN '95 hours' AND '96 hours'")

	s.Exec("UPDATE accounts SET waiting_kept_until = now()")
	s.prune()
	s.WantCount(0, "events WHERE account_id = 'acme'")
}
