package retry

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// longestAsk keeps an absurd Retry-After from overflowing. It is longer than
// any policy's longest gap.
const longestAsk = 365 * 24 * time.Hour

// After reads the wait that a reply asked for, as seconds or as an HTTP date.
// It counts on 429 and 503 alone; an unreadable or past value is no wait.
func After(status int, header string, now time.Time) (time.Duration, bool) {
	if status != http.StatusTooManyRequests && status != http.StatusServiceUnavailable {
		return 0, false
	}
	header = strings.TrimSpace(header)
	var wait time.Duration
	if seconds, err := strconv.ParseUint(header, 10, 64); err == nil || errors.Is(err, strconv.ErrRange) {
		wait = time.Duration(min(seconds, uint64(longestAsk/time.Second))) * time.Second
	} else if date, err := http.ParseTime(header); err == nil {
		wait = min(date.Sub(now), longestAsk)
	}
	return max(wait, 0), wait > 0
}
