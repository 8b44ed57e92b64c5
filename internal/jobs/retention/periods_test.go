package retention_test

import (
	"testing"

	"github.com/waybill-project/waybill/internal/store"
)

func TestPeriodsGoOnlyOnceNoKeptEventNeedsThem(t *testing.T) {
	s := newScene(t)
	s.Exec("SELECT set_config('waybill.redacting', 'on', true); UPDATE endpoint_revisions SET began_at = now() - interval '200 days'")
	for _, daysAgo := range []int{150, 100, 50} {
		s.Exec("UPDATE endpoints SET max_in_flight = $1, updated_at = now() - make_interval(days => $1)", daysAgo)
		s.Exec(`INSERT INTO hold_periods (hold_id, event_types, began_at, ended_at)
			VALUES ('a hold', '{}', now() - interval '200 days', now() - make_interval(days => $1))`, daysAgo)
		s.Exec(`WITH i AS (
				INSERT INTO fleet_incidents (symptom, name, accounts, began_at, ended_at)
				VALUES ('no_response', '', 20, now() - interval '200 days', now() - make_interval(days => $1)) RETURNING id)
			INSERT INTO incident_endpoints SELECT $2, id FROM i`, daysAgo, s.endpoint)
	}
	want := func(when string, ended int) {
		t.Helper()
		for _, rows := range []string{"endpoint_revisions WHERE ended_at IS NOT NULL", "hold_periods", "fleet_incidents", "incident_endpoints"} {
			if got := s.Count(rows); got != ended {
				t.Errorf("%s: %d of %s, want %d", when, got, rows, ended)
			}
		}
	}

	s.past(120)
	now, err := s.DB.Now(t.Context())
	s.Must(err)
	_, err = s.DB.DeleteOldPeriods(t.Context(), store.DeleteOldPeriodsParams{Before: now.Add(-90 * day), RowLimit: 10})
	s.Must(err)
	want("while an event of 120 days ago is still there", 2)

	s.prune()
	want("once that has gone", 1)
	if s.Count("endpoint_revisions WHERE began_at < now() - interval '90 days'") != 1 || s.Count("endpoint_revisions WHERE ended_at IS NULL") != 1 {
		t.Error("the revision of 90 days ago, or the present one, has gone")
	}
}
