package health

import (
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
)

// The seven-day rule.
const (
	// DisableAfter is how long an endpoint may fail before it is disabled.
	DisableAfter = 7 * day
	// shortestNotice is the least time from the warning to the disabling.
	shortestNotice = 3 * day
	// longestGap without a failure starts the count afresh. It leaves room for
	// an endpoint that is tried once a day.
	longestGap = 2 * day
)

// FailedLately reports whether the endpoint is active, and its latest attempt is
// a failure of the last day. Of an older one we do not know that it is still down.
func (f Facts) FailedLately(now time.Time) bool {
	return f.Status == endpoint.Active && f.FailingSince != nil && now.Sub(*f.LastFailureAt) < day
}

// EarliestDisabling is when a failing endpoint is disabled if its warning goes out at the given time.
func (f Facts) EarliestDisabling(warned time.Time) time.Time {
	return later(f.countedFrom().Add(DisableAfter), warned.Add(shortestNotice))
}

// countedFrom is when the seven days began. Enabling or resuming restarts them.
func (f Facts) countedFrom() time.Time {
	return later(later(*f.FailingSince, f.FailingThroughoutSince), f.EnabledAt)
}

func (f Facts) countdown(now time.Time) (warnAt, disableAt *time.Time) {
	// Nobody can enable a callback host, and without alerts there is no warning.
	if !f.FailedLately(now) || f.Callback || f.NoAlerts || f.Excused() {
		return nil, nil
	}
	began := f.countedFrom()
	switch {
	case f.WarnedAt == nil || f.WarnedAt.Before(began):
		warnAt = new(began.Add(Window))
	case !f.WarningUnsent:
		return nil, new(f.EarliestDisabling(*f.WarnedAt))
	}
	// The warning has yet to go out. The time is known only while it can still go out early enough.
	if seventhDay := began.Add(DisableAfter); now.Sub(began) >= Window && f.EarliestDisabling(now).Equal(seventhDay) {
		disableAt = &seventhDay
	}
	return warnAt, disableAt
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
