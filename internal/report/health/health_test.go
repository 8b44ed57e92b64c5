package health_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/report/health"
)

const day = 24 * time.Hour

func TestVerdictFollowsTheFactsAndTheClock(t *testing.T) {
	t.Parallel()
	now := time.Date(2027, 1, 20, 12, 0, 0, 0, time.UTC)
	ago := func(d time.Duration) *time.Time { return new(now.Add(-d)) }
	failing := func(since, latest time.Duration) health.Facts {
		return health.Facts{LastSuccessAt: ago(since + time.Hour), FailingSince: ago(since), LastFailureAt: ago(latest)}
	}
	never := func(since time.Duration, whole bool) health.Facts {
		return health.Facts{WholeHistory: whole, FailingSince: ago(since), LastFailureAt: ago(0)}
	}
	hour := func(successes, slow, failures int64) health.Facts {
		return health.Facts{LastSuccessAt: ago(0), HourSuccesses: successes, HourSlow: slow, HourFailures: failures}
	}
	switched := func(status endpoint.Status, cause endpoint.Cause) health.Facts {
		f := failing(4*day, 0)
		f.Status, f.DisabledFor = status, cause
		return f
	}
	for _, c := range []struct {
		facts   health.Facts
		state   health.State
		message string
	}{
		{switched(endpoint.Disabled, ""), health.Disabled, "This endpoint is disabled."},
		{switched(endpoint.Disabled, endpoint.Gone), health.Disabled, "This endpoint is disabled: it answered 410 Gone."},
		{switched(endpoint.Paused, ""), health.Paused, "This endpoint is paused."},

		{health.Facts{WholeHistory: true}, health.NoTraffic, "This endpoint has never received anything."},
		{health.Facts{}, health.NoTraffic, "This endpoint has received nothing in the history that we keep."},
		{health.Facts{LastSuccessAt: ago(73 * time.Hour)}, health.NoTraffic, "This endpoint has received nothing since 17 Jan 2027."},
		{health.Facts{LastSuccessAt: ago(71 * time.Hour)}, health.Healthy, "This endpoint is healthy."},

		{never(0, true), health.NeverSucceeded, "This endpoint has never accepted a delivery."},
		{never(71*time.Hour, false), health.NeverSucceeded, "This endpoint has accepted no delivery in the history that we keep."},
		{never(73*time.Hour, true), health.NeverSucceeded, "This endpoint has failed every delivery for three days. It has never accepted a delivery."},

		{failing(5*time.Minute-1, 0), health.Degraded, "The latest attempt to this endpoint failed."},
		{failing(5*time.Minute, 0), health.Failing, "This endpoint has failed every delivery for 5 minutes."},
		{failing(71*time.Hour, 0), health.Failing, "This endpoint has failed every delivery for 71 hours."},
		{failing(72*time.Hour, 0), health.Failing, "This endpoint has failed every delivery for three days."},
		{failing(73*time.Hour, 23*time.Hour), health.Failing, "This endpoint has failed every delivery for three days."},
		{failing(4*day, 0), health.Failing, "This endpoint has failed every delivery for four days."},
		{failing(10*day, 0), health.Failing, "This endpoint has failed every delivery for 10 days."},
		{failing(73*time.Hour, 25*time.Hour), health.Failing, "This endpoint failed every delivery from 17 Jan 2027 to 19 Jan 2027, and nothing has been sent since."},
		{failing(5*day, 5*day), health.Failing, "This endpoint failed every delivery on 15 Jan 2027, and nothing has been sent since."},

		{hour(9, 9, 1), health.Degraded, "1 of the last hour's 10 attempts to this endpoint failed."},
		{hour(10, 0, 1), health.Healthy, "This endpoint is healthy."},
		{hour(20, 1, 0), health.Slow, "This endpoint is slow: 1 of the last hour's 20 responses took over half the timeout."},
		{hour(21, 1, 0), health.Healthy, "This endpoint is healthy."},
	} {
		c.facts.Status = cmp.Or(c.facts.Status, endpoint.Active)
		if got := health.Derive(c.facts, now); got.State != c.state || got.Message != c.message {
			t.Errorf("got  %s: %s\nwant %s: %s", got.State, got.Message, c.state, c.message)
		}
	}
}
