package transform

import (
	"net/http"
	"time"

	"github.com/waybill-project/waybill/internal/webhook/retry"
)

// ChatRateLimit is the requests a second that an endpoint starts with when it is given a chat
// format. Slack allows one, and Teams and Discord about two.
const ChatRateLimit = 1

// RetryAfter reads the wait that a reply asked for, in the way that the format's service means it.
func (f Format) RetryAfter(status int, header http.Header, now time.Time) (time.Duration, bool) {
	wait, asked := retry.After(status, header.Get("Retry-After"), now)
	reset, hasReset := retry.After(status, header.Get("X-RateLimit-Reset-After"), now)
	if f != Discord || !hasReset {
		return wait, asked
	}
	// Discord's older API counts Retry-After in milliseconds, and X-RateLimit-Reset-After is always in
	// seconds. The first may really be the longer, by up to the minute of a channel's own limit.
	if wait > reset+time.Minute {
		wait /= 1000
	}
	return max(wait, reset), true
}
