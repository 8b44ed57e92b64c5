package diagnosis_test

import (
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/base/timetext"
	"github.com/waybill-project/waybill/internal/report/diagnosis"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

func TestSpanUsesItsTwoLargestUnits(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Second:                     "<1 ms",
		88 * time.Millisecond:            "88 ms",
		time.Second:                      "1 s",
		59700 * time.Millisecond:         "1 min",
		102 * time.Second:                "1 min 42 s",
		2*time.Hour + 270*time.Second:    "2 h 4 min",
		time.Hour + 20*time.Second:       "1 h",
		272105 * time.Second:             "3 d 3 h",
		48*time.Hour + 59*time.Minute:    "2 d",
		10*time.Second + time.Nanosecond: "10 s",
	} {
		if got := timetext.Span(d); got != want {
			t.Errorf("Span(%v) = %q, want %q", d, got, want)
		}
	}
}

func TestOnlyStatusesThatWaitingCannotMendNeedAFix(t *testing.T) {
	for status, want := range map[int32]bool{200: false, 301: true, 400: false, 401: true, 403: true, 404: true, 405: true, 413: true, 429: false, 500: false, 503: false} {
		e := diagnosis.Outcome(attempt.Outcome{Status: &status})
		if e.NeedsFix != want || (e.Advice == "") != (status == 200) {
			t.Errorf("status %d: got %+v", status, e)
		}
	}
}
