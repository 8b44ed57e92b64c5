package api

import (
	"math"
	"testing"
	"time"
)

func TestFeedWaitsNoLongerThanARouterDoes(t *testing.T) {
	for asked, want := range map[int]time.Duration{0: 0, 10: 10 * time.Second, 30: 25 * time.Second, math.MaxInt: 25 * time.Second} {
		if got := feedWait(asked); got != want {
			t.Errorf("wait=%d waits %s, want %s", asked, got, want)
		}
	}
}
