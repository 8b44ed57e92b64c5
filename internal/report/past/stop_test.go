package past_test

import (
	"slices"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/report/past"
)

func hours(from, until int64) past.Period {
	return past.Period{From: time.Unix(from*3600, 0), Until: time.Unix(until*3600, 0)}
}

func TestStopsThatOverlapCountOnce(t *testing.T) {
	stops := past.Stops{
		{Period: hours(1, 5), Cause: past.Paused}, {Period: hours(2, 3), Cause: past.Held},
		{Period: hours(4, 6), Cause: past.Held}, {Period: hours(8, 12), Cause: past.Suspended},
	}
	if all, held := stops.Length(), stops.Of(past.Held).Length(); all != 9*time.Hour || held != 3*time.Hour {
		t.Errorf("they last %s, and the holds %s", all, held)
	}
	if got, want := stops.Gaps(hours(0, 10)), []past.Period{hours(0, 1), hours(6, 8)}; !slices.Equal(got, want) {
		t.Errorf("the gaps are %v, want %v", got, want)
	}
}
