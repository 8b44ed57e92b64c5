package health_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/report/health"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func answered(status, hoursAgo int) rig.Past {
	return rig.Past{Status: status, Ago: time.Duration(hoursAgo) * time.Hour}
}

func silent(kind attempt.FailureKind, hoursAgo int) rig.Past {
	return rig.Past{Failure: kind, Ago: time.Duration(hoursAgo) * time.Hour}
}

func TestHealthIsReadFromTheAttempts(t *testing.T) {
	t.Parallel()
	r, url := rig.New(t), rig.NewReceiver(t).URL
	scope := r.Account("acme")
	r.Exec("UPDATE installation SET history_pruned_before = now() - interval '30 days'")
	cases := []struct {
		name  string
		old   bool // older than the history that is kept
		past  []rig.Past
		state health.State
		says  string
	}{
		{"nothing sent", false, nil, health.NoTraffic, "never received"},
		{"history expired", true, nil, health.NoTraffic, "in the history that we keep"},
		{"only failures", false, []rig.Past{answered(500, 1)}, health.NeverSucceeded, "never accepted"},
		{"successes expired", true, []rig.Past{answered(500, 1)}, health.NeverSucceeded, "in the history that we keep"},
		{"only interrupted", false, []rig.Past{silent(attempt.Interrupted, 80), silent(attempt.Interrupted, 0)}, health.NoTraffic, "never received"},
		{"interrupted after a success", false, []rig.Past{answered(200, 1), silent(attempt.Interrupted, 0)}, health.Healthy, "healthy"},
		{"71 hours", false, []rig.Past{answered(200, 90), answered(500, 71), answered(500, 1)}, health.Failing, "for 71 hours"},
		{"73 hours", false, []rig.Past{answered(200, 90), silent(attempt.TLS, 73), answered(301, 1)}, health.Failing, "for three days"},
		{"one success in the middle", false, []rig.Past{answered(500, 80), answered(200, 40), answered(500, 39), answered(500, 1)}, health.Failing, "for 39 hours"},
		{"repaired just now", false, []rig.Past{{Status: 500, Ago: time.Minute}, answered(200, 0)}, health.Degraded, "1 of the last hour's 2"},
		{"repaired a while ago", false, []rig.Past{answered(500, 2), answered(200, 0)}, health.Healthy, "healthy"},
		{"half the timeout", false, []rig.Past{{Status: 200, Took: 5 * time.Second}}, health.Healthy, "healthy"},
		{"over half the timeout", false, []rig.Past{{Status: 200, Took: 5001 * time.Millisecond}}, health.Slow, "1 of the last hour's 1"},
	}
	var endpoints []endpoint.Endpoint
	for _, c := range cases {
		e := r.Endpoint(scope, url, endpoint.Fields{EventTypes: &[]string{c.name}})
		r.AddPast(r.Publish(scope, c.name, "1").Deliveries[0].ID, c.past...)
		r.Exec("UPDATE endpoints SET created_at = now() - interval '60 days' WHERE id = $1 AND $2", e.ID, c.old)
		endpoints = append(endpoints, e)
	}
	healths, err := health.Of(t.Context(), r.DB, scope, endpoints...)
	r.Must(err)
	for i, c := range cases {
		if h := healths[i]; h.State != c.state || !strings.Contains(h.Message, c.says) {
			t.Errorf("%s: got %s (%s), want %s (%s)", c.name, h.State, h.Message, c.state, c.says)
		}
	}

	foreign, err := health.Of(t.Context(), r.DB, r.Account("other"), endpoints...)
	r.Must(err)
	if slices.ContainsFunc(foreign, func(h health.Health) bool { return h.State != "" }) {
		t.Errorf("another account reads %+v", foreign)
	}
}

func TestReportGivesTheEvidence(t *testing.T) {
	t.Parallel()
	r, url := rig.New(t), rig.NewReceiver(t).URL
	scope := r.Account("acme")
	down := r.Endpoint(scope, url)
	r.AddPast(r.Publish(scope, "before", "1").Deliveries[0].ID, answered(404, 100), answered(404, 11), answered(200, 10))
	unused := r.Endpoint(scope, url, endpoint.Fields{EventTypes: &[]string{"invoice.payed"}})
	r.AddPast(r.PublishOne(scope), answered(502, 5), answered(502, 4), silent(attempt.Interrupted, 3))
	r.AddPast(r.PublishOne(scope), silent(attempt.Connect, 2))
	reports, err := health.Reports(t.Context(), r.DB, scope, down, unused)
	r.Must(err)

	if o := reports[0].Failures; o == nil || !o.Cause.HasStatus(502) || o.CauseAttempts != 2 || o.Attempts != 3 || reports[0].Backlog != nil {
		t.Errorf("the outage is %+v", o)
	}
	var sum health.Hour
	for _, h := range reports[0].Hours {
		sum.Successes += h.Successes
		sum.ErrorStatuses += h.ErrorStatuses
		sum.NoResponses += h.NoResponses
	}
	if len(reports[0].Hours) != 72 || sum != (health.Hour{Successes: 1, ErrorStatuses: 3, NoResponses: 1}) {
		t.Errorf("%d hours add up to %+v", len(reports[0].Hours), sum)
	}
	if quiet := reports[1]; quiet.Failures != nil || !slices.Equal(quiet.Published.Types, []string{"invoice.paid"}) {
		t.Errorf("the unused endpoint has the failures %+v, and missed %v", quiet.Failures, quiet.Published)
	}
}
