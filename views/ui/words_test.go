package ui

import (
	"testing"
	"time"
)

func TestATimeHasAsMuchOfItsDateAsTellsItApart(t *testing.T) {
	page := Page{Now: time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)}
	for ago, want := range map[time.Duration]string{
		time.Hour:            "11:00 UTC",
		90 * 24 * time.Hour:  "Wed 10 Dec 12:00 UTC",
		365 * 24 * time.Hour: "Mon 10 Mar 2025 12:00 UTC",
	} {
		if got := page.clock(page.Now.Add(-ago), ToMinute); got != want {
			t.Errorf("%v ago is %q, want %q", ago, got, want)
		}
	}
}
