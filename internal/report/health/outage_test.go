package health_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/report/health"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

func TestOutagesAreRunsOfFailuresThatLastFiveMinutes(t *testing.T) {
	t.Parallel()
	r, url := rig.New(t), rig.NewReceiver(t).URL
	scope := r.Account("acme")
	now, err := r.DB.Now(t.Context())
	r.Must(err)
	var many []string
	for i := 10; i > 0; i-- {
		many = append(many, fmt.Sprintf("500@%d9 500@%d2 200@%d1", i, i, i))
	}
	// Attempts are written as outcome@minutes ago, and outages as "from-to cause", newest first.
	for past, want := range map[string]string{
		"":                                   "",
		"200@60 200@10":                      "",
		"500@60 200@10":                      "",
		"500@60 500@55.01 200@10":            "",
		"500@60 500@55 200@10":               "60-10:500",
		"200@70 tls@60 500@30":               "60-now:tls",
		"500@60 200@57 500@54 200@51":        "",
		"interrupted@60 interrupted@30":      "",
		"500@60 interrupted@50 502@40 200@1": "60-1:500",
		"500@90 500@80 200@70 502@60 500@50": "60-now:502 90-70:500",
		// Lone failures that follow an outage closely do not hide it.
		"500@60 500@55 200@54.9 500@54.8 200@54 500@53 200@52 500@51 200@50": "60-54.9:500",
		// The window is 4,320 minutes.
		"500@6000 500@5000 200@4999": "",
		"500@6000 500@4000 200@3999": "6000-3999:500",
		strings.Join(many, " "):      "19-11:500 29-21:500 39-31:500 49-41:500 59-51:500 69-61:500 79-71:500 89-81:500",
	} {
		e := r.Endpoint(scope, url)
		delivery := r.PublishPast(scope, e.ID, "a", "1", 5*day)
		r.Exec(`INSERT INTO attempts (id, account_id, event_id, endpoint_id, delivery_id, trigger, url, sent_at, status, failure_kind, error, duration_ms)
			SELECT d.id || step, account_id, event_id, endpoint_id, d.id, 'replay', '', $3::timestamptz - (split_part(step, '@', 2) || ' minutes')::interval,
			       substring(step, '^\d+')::int, kind, kind, CASE WHEN kind IS DISTINCT FROM 'interrupted' THEN 1 END
			FROM deliveries d, unnest($2::text[]) step, substring(step, '^[a-z]+') kind WHERE d.id = $1`, delivery, strings.Fields(past), now)
		found, err := health.Outages(t.Context(), r.DB, scope, e.ID, now)
		r.Must(err)
		var got []string
		for _, d := range found {
			end := fmt.Sprintf("%.5g", now.Sub(d.Ended).Minutes())
			if d.Ongoing {
				end = "now"
			}
			got = append(got, fmt.Sprintf("%.5g-%s:%s", now.Sub(d.Began).Minutes(), end, d.Cause.Cause()))
		}
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%q has the outages %q, want %q", past, got, want)
		}
		if foreign, err := health.Outages(t.Context(), r.DB, r.Account("other"), e.ID, now); len(foreign) > 0 || err != nil {
			t.Errorf("another account reads %+v, %v", foreign, err)
		}
	}
}

func TestOutageIsFoundAmongBusyHoursFullOfBlips(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	scope := r.Account("acme")
	e := r.Endpoint(scope, rig.NewReceiver(t).URL)
	now, err := r.DB.Now(t.Context())
	r.Must(err)
	// Every minute has a success and a failure, but for five across the turn of an hour.
	start, delivery := now.Truncate(time.Hour).Add(-6*time.Hour), r.PublishPast(scope, e.ID, "a", "1", day)
	r.Exec(`INSERT INTO attempts (id, account_id, event_id, endpoint_id, delivery_id, trigger, url, sent_at, status, duration_ms)
		SELECT 'att_' || half, account_id, event_id, endpoint_id, id, 'replay', '', $2::timestamptz + half * interval '30 seconds',
		       CASE WHEN half % 2 = 1 OR half BETWEEN 239 AND 249 THEN 500 ELSE 200 END, 1
		FROM deliveries, generate_series(0, 600) half WHERE id = $1`, delivery, start)
	r.Must(sendqueue.RefreshUndelivered(t.Context(), r.DB.Queries, delivery))
	found, err := health.Outages(t.Context(), r.DB, scope, e.ID, now)
	r.Must(err)
	if len(found) != 1 || found[0].Began.Sub(start) != 239*30*time.Second || found[0].Ended.Sub(start) != 125*time.Minute {
		t.Errorf("from %s, the outages are %+v", start, found)
	}
	r.CheckCaches()
}

func TestWarningBeginsOnTheThirdDayAndNamesTheSeventh(t *testing.T) {
	t.Parallel()
	now := time.Date(2027, 1, 20, 12, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		name                     string
		failing, latest, enabled time.Duration
		callback                 bool
		left                     time.Duration // zero for no warning
	}{
		{"71 hours", 71 * time.Hour, 0, 30 * day, false, 0},
		{"72 hours", 3 * day, 0, 30 * day, false, 4 * day},
		{"six days", 6 * day, 23 * time.Hour, 30 * day, false, day},
		{"nothing sent for a day", 6 * day, 25 * time.Hour, 30 * day, false, 0},
		{"enabled two days ago", 9 * day, 0, 2 * day, false, 0},
		{"enabled four days ago", 9 * day, 0, 4 * day, false, 3 * day},
		{"a callback host", 6 * day, 0, 30 * day, true, 0},
	} {
		var warned *time.Time
		if since := min(c.failing, c.enabled); since > 3*day {
			warned = new(now.Add(3*day - since))
		}
		at := health.Derive(health.Facts{
			Status: "active", Callback: c.callback, EnabledAt: now.Add(-c.enabled), WarnedAt: warned,
			FailingSince: new(now.Add(-c.failing)), LastFailureAt: new(now.Add(-c.latest)),
		}, now).DisableAt
		if (at == nil) != (c.left == 0) || at != nil && at.Sub(now) != c.left {
			t.Errorf("%s: it is to be disabled at %v, want in %s", c.name, at, c.left)
		}
	}
}
