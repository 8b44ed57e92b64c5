package retry

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// longestAsk keeps an absurd Retry-After from overflowing. It is longer than
// any policy's longest gap.
const longestAsk = 365 * 24 * time.Hour

// amount is a number, perhaps with a unit. A proxy may have joined a second header on after a comma.
var amount = regexp.MustCompile(`^\+?(\d+(?:\.\d*)?|\.\d+) *([a-z]*)(?: *, +\d.*)?$`)

var units = map[string]time.Duration{
	"": time.Second, "ms": time.Millisecond, "millisecond": time.Millisecond, "s": time.Second, "sec": time.Second, "second": time.Second,
	"m": time.Minute, "min": time.Minute, "minute": time.Minute, "h": time.Hour, "hour": time.Hour,
}

// dateLayouts has the RFC's three, and what languages write by default. A time without a zone is in UTC.
var dateLayouts = []string{
	"Mon, 2 Jan 2006 15:04:05 GMT", time.RFC850, time.ANSIC,
	"Mon, 2 Jan 2006 15:04:05 UTC", "Mon, 2 Jan 2006 15:04:05 -0700", "Mon Jan 2 2006 15:04:05 GMT-0700",
	time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05",
	"2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05 -0700", "2006-01-02 15:04:05 UTC", time.DateTime,
}

// After reads the wait that a reply asked for, as a length or as a time.
// It counts on 429 and 503 alone; an unreadable or past value is no wait.
func After(status int, header string, now time.Time) (time.Duration, bool) {
	if status != http.StatusTooManyRequests && status != http.StatusServiceUnavailable {
		return 0, false
	}
	wait := min(parseWait(strings.Trim(strings.TrimSpace(header), `"`), now), longestAsk).Round(time.Millisecond)
	return max(wait, 0), wait > 0
}

func parseWait(header string, now time.Time) time.Duration {
	if match := amount.FindStringSubmatch(strings.ToLower(header)); match != nil {
		number, _ := strconv.ParseFloat(match[1], 64) // past its range it is an infinity
		// No server means a wait of over 30 years, so those numbers are Unix times.
		switch unit := match[2]; {
		case unit == "" && 1e9 <= number && number < 1e10:
			return time.UnixMilli(int64(number * 1000)).Sub(now)
		case unit == "" && 1e12 <= number && number < 1e13:
			return time.UnixMilli(int64(number)).Sub(now)
		case units[unit] == 0:
			return lengthOf(number, units[strings.TrimSuffix(unit, "s")])
		default:
			return lengthOf(number, units[unit])
		}
	}
	if length, err := time.ParseDuration(header); err == nil { // such as 1m30s
		return length
	}
	header, _, _ = strings.Cut(header, " (") // JavaScript adds the zone's name
	for _, layout := range dateLayouts {
		if date, err := time.Parse(layout, header); err == nil {
			return date.Sub(now)
		}
	}
	return 0
}

func lengthOf(number float64, unit time.Duration) time.Duration {
	return time.Duration(min(min(number, float64(longestAsk))*float64(unit), float64(longestAsk)))
}
