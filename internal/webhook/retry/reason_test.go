package retry_test

import (
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/webhook/retry"
)

func TestGapNamesWhatSetItsLength(t *testing.T) {
	jittered := retry.Policy{Delays: []time.Duration{30 * time.Second, 2 * time.Hour}, Jitter: 0.1, MaxGap: time.Hour, HonorRetryAfter: true}
	fixed := retry.Policy{Delays: []time.Duration{30 * time.Second}, MaxGap: 30 * time.Second}
	for _, c := range []struct {
		policy retry.Policy
		failed int
		asked  time.Duration
		want   string
	}{
		{jittered, 1, 0, "the planned 30 s, varied by up to 10%"},
		{jittered, 1, 5 * time.Second, "the planned 30 s, varied by up to 10%"},
		{jittered, 1, 2 * time.Minute, "the endpoint asked for it with Retry-After"},
		{jittered, 1, 3 * time.Hour, "the endpoint asked for 3 h with Retry-After, but this is the longest gap"},
		{jittered, 2, 0, "the longest gap"},
		{fixed, 4, 0, "as planned"},
		{fixed, 4, time.Minute, "as planned; this schedule does not follow Retry-After"},
	} {
		var asked *time.Duration
		if c.asked > 0 {
			asked = &c.asked
		}
		if got := c.policy.GapReason(c.failed, c.policy.Gap(c.failed, 0.5, c.asked), asked); got != c.want {
			t.Errorf("after attempt %d, asked for %v: got %q, want %q", c.failed, c.asked, got, c.want)
		}
	}
}
