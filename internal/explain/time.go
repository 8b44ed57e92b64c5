package explain

import (
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/retry"
)

var units = []struct {
	size time.Duration
	name string
}{{24 * time.Hour, "d"}, {time.Hour, "h"}, {time.Minute, "min"}, {time.Second, "s"}}

// Span writes a length of time in its two largest units: "1 min 42 s". The
// countdown in static/app.js writes the same.
func Span(d time.Duration) string {
	if d < time.Second {
		return Latency(max(d, 0))
	}
	d = d.Round(time.Second)
	for i, unit := range units[:len(units)-1] {
		if d < unit.size {
			continue
		}
		text := fmt.Sprintf("%d %s", d/unit.size, unit.name)
		if rest := d % unit.size / units[i+1].size; rest > 0 {
			text += fmt.Sprintf(" %d %s", rest, units[i+1].name)
		}
		return text
	}
	return fmt.Sprintf("%d s", d/time.Second)
}

// Latency writes how long a request took: "88 ms", "10.0 s".
func Latency(d time.Duration) string {
	switch {
	case d < time.Millisecond:
		return "<1 ms"
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

// Gap says why the wait after a failed automatic attempt has its length. asked
// is the reply's Retry-After, if it had one.
func Gap(p retry.Policy, failed int, gap time.Duration, asked *time.Duration) string {
	// Stored durations are whole milliseconds, so equal means nearly equal.
	const slack = 2 * time.Millisecond
	honoured := asked != nil && p.HonorRetryAfter
	switch {
	case honoured && *asked > p.MaxGap:
		return fmt.Sprintf("the endpoint asked for %s with Retry-After, but this is the longest gap", Span(*asked))
	case honoured && *asked+slack >= gap:
		return "the endpoint asked for it with Retry-After"
	}
	reason := "as planned"
	if gap+slack >= p.MaxGap && (p.Delay(failed) > p.MaxGap || p.Jitter > 0) {
		reason = "the longest gap"
	} else if p.Jitter > 0 {
		reason = fmt.Sprintf("the planned %s, varied by up to %.4g%%", Span(p.Delay(failed)), p.Jitter*100)
	}
	if asked != nil && !honoured {
		reason += "; this schedule does not follow Retry-After"
	}
	return reason
}
