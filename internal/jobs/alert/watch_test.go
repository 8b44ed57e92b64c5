package alert_test

import (
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

// wantChecks runs only the checks that are due, as a worker's loop does. It wants
// so many alerts in all, and the next check after that long, or none for zero.
func (s *scene) wantChecks(alerts int, next time.Duration) {
	s.t.Helper()
	s.Must(s.loop.Endpoints(s.t.Context()))
	// An alert is followed by another check within seconds.
	s.Exec("UPDATE alert_checks SET due_at = due_at - interval '1 minute' WHERE due_at < now() + interval '1 minute'")
	s.Must(s.loop.Endpoints(s.t.Context()))
	if got := s.Count("events WHERE account_id = '_operator'"); got != alerts {
		s.t.Fatalf("there are %d alerts, want %d", got, alerts)
	}
	seconds := testenv.Value[float64](s.t, s.DB.Pool, `WITH taken AS (DELETE FROM alert_checks RETURNING due_at)
		SELECT coalesce(extract(epoch FROM min(due_at) - now()), 0) FROM taken`)
	if got := (time.Duration(seconds) * time.Second).Round(10 * time.Minute); got != next {
		s.t.Fatalf("the next check is in %s, want %s", got, next)
	}
}

func TestEndpointIsCheckedWhenItChangesAndWhenItsNextAlertIsDue(t *testing.T) {
	s := newScene(t)
	s.answered(200, 10*day)
	s.wantChecks(0, 0)
	s.answered(500, 0)
	s.wantChecks(0, time.Hour)
	s.answered(500, 2*time.Hour)
	s.wantChecks(1, 70*time.Hour)
	s.answered(500, 4*day, 3*day, 2*day, day)
	s.wantChecks(2, day) // the mail has not left
	s.Must(s.loop.SendMail(t.Context()))
	s.answered(500, 0)
	s.wantChecks(2, 3*day)
	s.WaitState(s.scope, s.PublishOne(s.scope), history.Delivered)
	s.wantChecks(3, 0)

	s.customer.Script(rig.Status(410))
	s.WaitState(s.scope, s.PublishOne(s.scope), history.Failed)
	s.wantChecks(4, 0)
	s.SetStatus(s.scope, s.endpoint, endpoint.Active)
	s.wantChecks(4, 3*day)
	s.WaitIdle()
	s.CheckCaches()
}

func TestRepeatedFailuresLeaveOneCheck(t *testing.T) {
	s := newScene(t)
	for range 5 {
		s.answered(500, 0)
		s.Must(s.loop.Endpoints(t.Context()))
	}
	s.WantCount(1, "alert_checks")
}
