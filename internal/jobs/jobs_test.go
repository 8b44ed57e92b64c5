package jobs_test

import (
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/report/health"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const day = 24 * time.Hour

func answered(status int, daysAgo float64) rig.Past {
	return rig.Past{Status: status, Ago: time.Duration(daysAgo * float64(day))}
}

// failedDaily is a failure so many days ago, and one each day since.
func failedDaily(days float64) (past []rig.Past) {
	for ; days > 0; days-- {
		past = append(past, answered(500, days))
	}
	return append(past, answered(500, 0))
}

// warned notes that the endpoint's warning went out four days ago.
func warned(r *rig.Rig, endpointID string) {
	r.Exec(`INSERT INTO alert_states (endpoint_id, failing_since, hours_told, warned_at)
		VALUES ($1, now() - interval '7 days', 72, now() - interval '4 days')`, endpointID)
}

// once runs the jobs with every wake-up lost.
func once(t *testing.T, r *rig.Rig) {
	t.Helper()
	r.Must(r.Jobs().Once(t.Context()))
}

func TestEndpointIsDisabledAfterSevenFailingDaysAndNoSooner(t *testing.T) {
	r, scope := rig.Acme(t)
	url := rig.NewReceiver(t).URL
	week := append([]rig.Past{answered(200, 9)}, failedDaily(7.01)...)
	cases := []struct {
		name     string
		past     []rig.Past
		switches []endpoint.Status
		want     endpoint.Status
	}{
		{"seven days", week, nil, endpoint.Disabled},
		{"seven days, and never a success", week[1:], nil, endpoint.Disabled},
		{"saved as active when it was", week, []endpoint.Status{endpoint.Active}, endpoint.Disabled},
		{"6.9 days", failedDaily(6.9), nil, endpoint.Active},
		{"days without an attempt", slices.Delete(failedDaily(8), 5, 7), nil, endpoint.Active},
		{"one success", []rig.Past{answered(500, 10), answered(200, 4), answered(500, 3.9), answered(500, 0)}, nil, endpoint.Active},
		{"no attempt for a day", []rig.Past{answered(500, 10), answered(500, 1.1)}, nil, endpoint.Active},
		{"interrupted at first", []rig.Past{{Failure: attempt.Interrupted, Ago: 10 * day}, answered(500, 0)}, nil, endpoint.Active},
		{"enabled since", week, []endpoint.Status{endpoint.Disabled, endpoint.Active}, endpoint.Active},
		{"resumed since", week, []endpoint.Status{endpoint.Paused, endpoint.Active}, endpoint.Active},
		{"paused", week, []endpoint.Status{endpoint.Paused}, endpoint.Paused},
	}
	ids := make([]string, len(cases))
	for i, c := range cases {
		ids[i] = r.Endpoint(scope, url).ID
		r.Exec("UPDATE endpoints SET enabled_at = now() - interval '20 days' WHERE id = $1", ids[i])
		r.PublishPast(scope, ids[i], "a", "1", 11*day, c.past...)
		warned(r, ids[i])
		for _, status := range c.switches {
			r.SetStatus(scope, ids[i], status)
		}
	}
	callback := r.Delivery(scope, r.PublishTo(scope, url))
	r.AddPast(callback.ID, week...)
	r.Exec("UPDATE endpoints SET enabled_at = now() - interval '20 days' WHERE id = $1", callback.Destination.ID)

	once(t, r)
	once(t, r)
	for i, c := range cases {
		if e, err := r.Endpoints.Get(t.Context(), scope, ids[i]); err != nil || e.Status != c.want {
			t.Errorf("%s: it is %s (%v), want %s", c.name, e.Status, err, c.want)
		}
	}
	if status := r.Delivery(scope, callback.ID).Destination.Status; status != endpoint.Active {
		t.Errorf("a callback host, which nobody can enable, is %s", status)
	}
	log, err := audit.List(t.Context(), r.DB, scope, ids[0], keyset.Request{})
	r.Must(err)
	if e := log.Items[0]; len(log.Items) != 2 || e.Actor != audit.System || e.Detail != "Because it failed every delivery for seven days" {
		t.Errorf("the log has %+v", log.Items)
	}
}

func TestDisablingDropsWhatIsOwedWithoutAWorker(t *testing.T) {
	r, scope := rig.Acme(t)
	e := r.Endpoint(scope, rig.NewReceiver(t).URL)
	r.Exec("UPDATE endpoints SET enabled_at = now() - interval '20 days'")
	r.Owe(r.PublishPast(scope, e.ID, "a", "1", 8*day, failedDaily(8)...), 9)
	warned(r, e.ID)
	r.PublishOne(scope)
	run, err := resend.StartRecovery(t.Context(), r.DB, r.Waker.Wake, scope, e.ID, resend.RecoveryRequest{Period: input.Period{Since: "2020-01-01"}})
	r.Must(err)

	once(t, r)
	run, err = resend.GetRecovery(t.Context(), r.DB, scope, run.ID)
	r.Must(err)
	if owed := r.Count("owed_sends"); owed > 0 || run.State != resend.EndpointOff {
		t.Errorf("%d sends are owed, and the recovery is %s", owed, run.State)
	}
	r.CheckCaches()
}

func TestFoldingTalliesChangesNoChartAndNoVerdict(t *testing.T) {
	r, scope := rig.Acme(t)
	e := r.Endpoint(scope, rig.NewReceiver(t).URL)
	var past []rig.Past
	for _, hours := range []int{0, 2, 3, 40, 70, 71, 72, 120} {
		hour := time.Duration(hours) * time.Hour
		for _, minutes := range []int{0, 20, 21, 40} {
			ago := hour + time.Duration(minutes)*time.Minute
			past = append(past, rig.Past{Status: 200, Ago: ago, Took: time.Duration(200*minutes) * time.Millisecond}, rig.Past{Status: 502, Ago: ago + time.Second})
		}
		past = append(past, rig.Past{Failure: attempt.TLS, Ago: hour + time.Minute})
	}
	r.PublishPast(scope, e.ID, "a", "1", 6*day, past...)
	report := func() health.Report {
		reports, err := health.Reports(t.Context(), r.DB, scope, e)
		r.Must(err)
		return reports[0]
	}
	before, rows := report(), r.Count("attempt_tallies")
	once(t, r)
	after := report()

	// The hour may have turned meanwhile, and moved the chart by one bar.
	turned := int(after.Hours[0].Start.Sub(before.Hours[0].Start).Hours())
	before.Hours, after.Hours = before.Hours[turned:], after.Hours[:len(after.Hours)-turned]
	before.Now = after.Now
	if !reflect.DeepEqual(before, after) {
		t.Errorf("the report was\n%+v\nand is\n%+v", before, after)
	}
	if left := r.Count("attempt_tallies"); left >= rows || r.Count("attempt_tallies WHERE starts_at < now() - interval '100 hours'") > 0 {
		t.Errorf("%d of %d rows are left", left, rows)
	}
	r.CheckCaches()
}

func TestEachFailedJobIsLoggedByNameAndTheOthersStillRun(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Exec("ALTER TABLE alert_states RENAME TO gone_1; ALTER TABLE attempt_tallies RENAME TO gone_2; UPDATE installation SET history_pruned_before = NULL")
	var log strings.Builder
	jobs := r.Jobs()
	jobs.Log = slog.New(slog.NewTextHandler(&log, nil))

	if err := jobs.Once(t.Context()); err == nil {
		t.Error("no job failed")
	}
	testenv.WantIn(t, "the log", log.String(), `job="endpoint alerts" error="listing endpoints with pending alerts`, `job="chart tallies"`)
	if r.Count("installation WHERE history_pruned_before IS NOT NULL") != 1 {
		t.Error("retention, which comes after them, did not run")
	}
}
