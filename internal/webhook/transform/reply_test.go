package transform_test

import (
	"cmp"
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

func TestEachFormatKnowsHowItsServiceRefuses(t *testing.T) {
	const failed = "Webhook message delivery failed with error: "
	for format, bodies := range map[transform.Format]map[string]string{
		transform.Teams: {
			"1": "", "": "",
			failed + "Microsoft Teams endpoint returned HTTP error 429 with ContextId tcid=0": "429",
			"Microsoft Teams endpoint returned HTTP error 413":                                "413",
			failed + "Error contacting Microsoft Teams endpoint":                              "error",
			`{"echo": "` + failed + `Microsoft Teams endpoint returned HTTP error 429"}`:      "",
		},
		transform.Slack: {
			"ok": "", `{"ok": true, "message": {"ok": false}}`: "",
			`{"ok": false, "error": "channel_not_found"}`:               "channel_not_found",
			`{"ok":false,"error":"invalid_blocks","errors":["cut short`: "invalid_blocks",
			`{"error": "from_the_payload", "ok": false}`:                "error",
		},
		transform.Discord: {`{"ok": false}`: ""},
		"":                {failed: "", `{"ok": false}`: ""},
	} {
		for body, want := range bodies {
			if got := *cmp.Or(format.Refusal([]byte(body)), new("")); got != want {
				t.Errorf("%s with %s: got %q, want %q", format, body, got, want)
			}
		}
	}
}
