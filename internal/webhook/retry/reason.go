package retry

import (
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/base/timetext"
)

// GapReason says why the wait after a failed automatic attempt has its length. asked
// is the reply's Retry-After, if it had one.
func (p Policy) GapReason(failed int, gap time.Duration, asked *time.Duration) string {
	// Durations are stored in whole milliseconds, so comparisons allow for rounding.
	const slack = 2 * time.Millisecond
	honoured := asked != nil && p.HonorRetryAfter
	switch {
	case honoured && *asked > p.MaxGap:
		return fmt.Sprintf("the endpoint asked for %s with Retry-After, but this is the longest gap", timetext.Span(*asked))
	case honoured && *asked+slack >= gap:
		return "the endpoint asked for it with Retry-After"
	}
	reason := "as planned"
	if gap+slack >= p.MaxGap && (p.Delay(failed) > p.MaxGap || p.Jitter > 0) {
		reason = "the longest gap"
	} else if p.Jitter > 0 {
		reason = fmt.Sprintf("the planned %s, varied by up to %.4g%%", timetext.Span(p.Delay(failed)), p.Jitter*100)
	}
	if asked != nil && !honoured {
		reason += "; this schedule does not follow Retry-After"
	}
	return reason
}
