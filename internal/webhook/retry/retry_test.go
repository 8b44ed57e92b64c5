package retry_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/webhook/retry"
)

const s = time.Second

var (
	now    = time.Date(2027, 1, 4, 10, 0, 0, 0, time.UTC)
	sample = retry.Policy{
		Delays: []time.Duration{30 * s, 100 * s, 1000 * s}, MaxAttempts: 5,
		Jitter: 0.1, MaxGap: 950 * s, HonorRetryAfter: true, Timeout: 10 * s,
	}
)

func TestRetryAfterCountsOn429And503WhenItIsReadableAndAhead(t *testing.T) {
	t.Parallel()
	const planned, longest = 30 * s, 950 * s
	for _, c := range []struct {
		status int
		header string
		want   time.Duration
	}{
		{429, "120", 120 * s},
		{503, " 120 ", 120 * s},
		{503, now.Add(5 * time.Minute).Format(http.TimeFormat), 300 * s},
		{503, "Monday, 04-Jan-27 10:05:00 GMT", 300 * s},
		{503, "Mon Jan  4 10:05:00 2027", 300 * s},
		{429, "90.5", 90500 * time.Millisecond},
		{429, "120s", 120 * s},
		{429, "2 Minutes", 120 * s},
		{429, "1m30s", 90 * s},
		{429, "90000ms", 90 * s},
		{429, `"120"`, 120 * s},
		{429, "120, 120", 120 * s},
		{429, fmt.Sprint(now.Unix() + 300), 300 * s},
		{429, fmt.Sprint(now.UnixMilli() + 300_000), 300 * s},
		{429, fmt.Sprint(now.Unix() - 300), planned},
		{429, "2027-01-04T10:05:00.000Z", 300 * s},
		{429, "2027-01-04 11:05:00+01:00", 300 * s},
		{429, "2027-01-04 10:05:00 UTC", 300 * s},
		{429, "Mon, 4 Jan 2027 10:05:00 UTC", 300 * s},
		{429, "Mon, 04 Jan 2027 05:05:00 -0500", 300 * s},
		{429, "Mon Jan 04 2027 11:05:00 GMT+0100 (Central European Standard Time)", 300 * s},
		{429, "120 parsecs", planned},
		{429, "NaN", planned},
		{429, "0", planned},
		{429, "-5", planned},
		{429, "soon", planned},
		{429, "", planned},
		{429, "5", planned},
		{429, now.Add(-time.Hour).Format(http.TimeFormat), planned},
		{429, "99999999999999999999", longest},
		{429, "9999999999", longest},
		{429, "Fri, 31 Dec 9999 23:59:59 GMT", longest},
		{500, "120", planned},
		{301, "120", planned},
	} {
		asked, ok := retry.After(c.status, c.header, now)
		if gap := sample.Gap(1, 0, asked); gap != c.want || ok != (asked > 0) {
			t.Errorf("%d with %q asks for %s (%v), and the gap is %s, want %s", c.status, c.header, asked, ok, gap, c.want)
		}
	}
}

func TestGapAppliesJitterThenRetryAfterThenTheCap(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		attempt     int
		draw        float64
		asked, want time.Duration
	}{
		{1, -1, 0, 27 * s},
		{1, 1, 0, 33 * s},
		{1, -1, 29 * s, 29 * s},
		{1, 1, 29 * s, 33 * s},
		{3, -1, 0, 900 * s},
		{3, 1, 0, 950 * s},
		{4, -1, 0, 900 * s},
		{2, 0, time.Hour, 950 * s},
	} {
		if got := sample.Gap(c.attempt, c.draw, c.asked); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
	deaf := sample
	deaf.HonorRetryAfter = false
	if got := deaf.Gap(1, 0, 120*s); got != 30*s {
		t.Errorf("a policy that ignores Retry-After waits %s", got)
	}
}

func TestForecastWidensWithEachAttempt(t *testing.T) {
	t.Parallel()
	planned := func(number int, expected, earliest, latest, ifAsked time.Duration) retry.Planned {
		return retry.Planned{
			Number: number, Expected: now.Add(expected), Earliest: now.Add(earliest),
			Latest: now.Add(latest), LatestIfAsked: now.Add(ifAsked),
		}
	}
	want := []retry.Planned{
		planned(2, 0, 0, 0, 0),
		planned(3, 100*s, 90*s, 121*s, 961*s),
		planned(4, 1050*s, 990*s, 1082*s, 1922*s),
		planned(5, 2000*s, 1890*s, 2043*s, 2883*s),
	}
	if got := sample.Forecast(2, now); !slices.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
	if got := sample.Forecast(5, now); !slices.Equal(got, []retry.Planned{planned(5, 0, 0, 0, 0)}) {
		t.Errorf("the last attempt's forecast is %v", got)
	}
}
