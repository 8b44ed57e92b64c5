package alert_test

import (
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/report/health"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

var aWeek = []time.Duration{8 * day, 7 * day, 6 * day, 5 * day, 4 * day, 3 * day, 2 * day, day, 0}

func (s *scene) ageWarning(by time.Duration) {
	s.Exec("UPDATE alert_states SET warned_at = warned_at - $1::interval", by)
}

// wantCountdown wants an active endpoint with so long left, or with no time of disabling for zero.
func (s *scene) wantCountdown(left time.Duration) {
	s.t.Helper()
	healths, err := health.Of(s.t.Context(), s.DB, s.scope, endpoint.Endpoint{ID: s.endpoint})
	s.Must(err)
	at := healths[0].DisableAt
	if healths[0].Status != endpoint.Active || (at == nil) != (left == 0) || at != nil && time.Until(*at).Round(time.Hour) != left {
		s.t.Fatalf("it is %s and to be disabled at %v, want in %s", healths[0].Status, at, left)
	}
}

func TestTwoFailuresEightDaysApartDisableNothing(t *testing.T) {
	s := newScene(t)
	s.Owe(s.PublishPast(s.scope, s.endpoint, "a", "1", 8*day, rig.Past{Status: 500, Ago: 8 * day}, rig.Past{Status: 500}), 2)
	s.wantCountdown(0)
	s.Must(s.loop.Once(t.Context()))
	s.wantCountdown(7 * day)
	if s.Count("owed_sends WHERE endpoint_id = $1", s.endpoint) != 1 {
		t.Error("its retry was cancelled")
	}
}

func TestLateWarningStillGivesThreeDays(t *testing.T) {
	s := newScene(t)
	s.answered(500, aWeek...)
	s.wantCountdown(0)
	s.wantAlerts("three days", "endpoint.failing_for_days")
	s.wantCountdown(3 * day)
	testenv.WantIn(t, "the warning", s.box.Messages()[0].Text, "it will be disabled, at ")
	s.ageWarning(71 * time.Hour)
	s.wantAlerts("")
	s.ageWarning(time.Hour)
	s.wantAlerts("was disabled", "endpoint.disabled")
}

func TestWarningCountsFromWhenItsMailLeaves(t *testing.T) {
	s := newScene(t)
	s.answered(500, aWeek...)
	s.Must(s.loop.Endpoints(t.Context()))
	s.ageWarning(4 * day)
	s.Must(s.loop.AllEndpoints(t.Context()))
	s.wantCountdown(0)
	s.wantAlerts("three days", "endpoint.failing_for_days")
	s.wantCountdown(3 * day)
}

func TestEndpointThatWasEnabledAgainIsWarnedAgain(t *testing.T) {
	s := newScene(t)
	s.answered(500, aWeek...)
	s.wantAlerts("three days", "endpoint.failing_for_days")
	s.ageWarning(5 * day)
	s.Exec("UPDATE endpoints SET enabled_at = now() - interval '73 hours'")
	s.wantAlerts("three days", "endpoint.failing_for_days")
	s.wantCountdown(95 * time.Hour)
}

func TestOperatorsOwnEndpointGetsNoWarningAndSoIsNotDisabled(t *testing.T) {
	s := newScene(t)
	s.scope = s.alerts
	s.endpoint = s.Endpoint(s.alerts, s.operator.URL).ID
	s.Exec("UPDATE endpoints SET enabled_at = now() - interval '20 days'")
	s.answered(500, aWeek...)
	s.wantAlerts("")
	s.ageWarning(4 * day)
	s.wantAlerts("")
	s.wantCountdown(0)
}
