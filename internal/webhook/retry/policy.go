// Package retry computes when a failed delivery is tried again. It is pure: the
// scheduler, the API and the pages all get their times from the same functions.
package retry

import "time"

// Policy is a retry schedule.
type Policy struct {
	// Delays holds the wait after each failed attempt. The last one repeats.
	Delays      []time.Duration
	MaxAttempts int
	// Jitter is the fraction by which a delay may vary either way.
	Jitter          float64
	MaxGap          time.Duration
	HonorRetryAfter bool
	Timeout         time.Duration
}

// Delay is the planned wait after the given failed attempt, before jitter and
// the longest gap are applied.
func (p Policy) Delay(attempt int) time.Duration {
	return p.Delays[min(attempt, len(p.Delays))-1]
}

// Gap is the wait after the given failed attempt, for a draw between -1 and 1.
// Retry-After is applied after jitter, so that jitter can never bring us back
// sooner than the receiver asked.
func (p Policy) Gap(attempt int, draw float64, retryAfter time.Duration) time.Duration {
	gap := time.Duration(float64(p.Delay(attempt)) * (1 + draw*p.Jitter)).Round(time.Millisecond)
	if p.HonorRetryAfter {
		gap = max(gap, retryAfter)
	}
	return min(gap, p.MaxGap)
}

// Gaps lists the waits between all attempts, without jitter.
func (p Policy) Gaps() []time.Duration {
	gaps := make([]time.Duration, p.MaxAttempts-1)
	for i := range gaps {
		gaps[i] = p.Gap(i+1, 0, 0)
	}
	return gaps
}

// Window is the time from the first attempt to the last, without jitter and
// with failures that take no time.
func (p Policy) Window() time.Duration {
	var window time.Duration
	for _, gap := range p.Gaps() {
		window += gap
	}
	return window
}
