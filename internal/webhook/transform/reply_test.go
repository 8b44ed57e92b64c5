package transform_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/webhook/transform"
)

func TestDiscordsRetryAfterIsReadInItsOwnUnit(t *testing.T) {
	for _, c := range []struct {
		format            transform.Format
		retryAfter, reset string
		want              time.Duration
	}{
		{transform.Discord, "1500", "2", 2 * time.Second},
		{transform.Discord, "43323", "2", 43323 * time.Millisecond},
		{transform.Discord, "45", "1.5", 45 * time.Second},
		{transform.Discord, "1500", "1499.2", 1500 * time.Second},
		{transform.Discord, "", "0.25", 250 * time.Millisecond},
		{transform.Discord, "2285", "", 2285 * time.Second},
		{"", "1500", "2", 1500 * time.Second},
	} {
		header := http.Header{"Retry-After": {c.retryAfter}, "X-Ratelimit-Reset-After": {c.reset}}
		if got, asked := c.format.RetryAfter(http.StatusTooManyRequests, header, time.Now()); got != c.want || !asked {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
