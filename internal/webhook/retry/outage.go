package retry

import (
	"slices"
	"time"
)

// Chance says whether an event outlasts an outage.
type Chance string

// Near the end of the schedule, jitter and slow failures make the answer uncertain.
const (
	Arrives Chance = "arrives"
	Perhaps Chance = "perhaps"
	Fails   Chance = "fails"
)

// Outlook is what happens to an event that is published as an outage begins, which
// is the worst time.
type Outlook struct {
	Chance Chance
	// Attempt is the first that is expected after the outage, or else the last.
	// It is expected At this long after the event.
	Attempt int
	At      time.Duration
	// Safe is the longest outage that every event outlasts.
	Safe time.Duration
}

// Through returns the Outlook for an outage of the given length.
func (p Policy) Through(outage time.Duration) Outlook {
	var start time.Time
	plan, end := p.Forecast(1, start), start.Add(outage)
	last := plan[len(plan)-1]
	first := last
	if i := slices.IndexFunc(plan, func(a Planned) bool { return !a.Expected.Before(end) }); i >= 0 {
		first = plan[i]
	}
	outlook := Outlook{Perhaps, first.Number, first.Expected.Sub(start), last.Earliest.Sub(start)}
	if !last.Earliest.Before(end) {
		outlook.Chance = Arrives
	} else if last.Latest.Before(end) {
		outlook.Chance = Fails
	}
	return outlook
}
