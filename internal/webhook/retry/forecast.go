package retry

import "time"

// slack is what the forecast allows each attempt for leaving after its due time.
const slack = time.Second

// Planned is an attempt still to come, should all before it fail.
type Planned struct {
	Number int
	// Expected assumes no jitter and failures that take no time.
	Expected time.Time
	// Earliest and Latest allow for jitter, and for attempts that leave a
	// second late and use their whole timeout.
	Earliest, Latest time.Time
	// LatestIfAsked also allows for Retry-After stretching every gap.
	LatestIfAsked time.Time
}

// Forecast lists the attempts from the next, whose due time is known, to the last.
func (p Policy) Forecast(next int, due time.Time) []Planned {
	plan := []Planned{{next, due, due, due, due}}
	for n := next; n < p.MaxAttempts; n++ {
		before := plan[len(plan)-1]
		plan = append(plan, Planned{
			Number:        n + 1,
			Expected:      before.Expected.Add(p.Gap(n, 0, 0)),
			Earliest:      before.Earliest.Add(p.Gap(n, -1, 0)),
			Latest:        before.Latest.Add(slack + p.Timeout + p.Gap(n, 1, 0)),
			LatestIfAsked: before.LatestIfAsked.Add(slack + p.Timeout + p.Gap(n, 1, p.MaxGap)),
		})
	}
	return plan
}
