package past

import "time"

// forever is the end of a period that lasts.
var forever = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// Period runs from one time up to another.
type Period struct{ From, Until time.Time }

func periodOf(began time.Time, ended *time.Time) Period {
	if ended == nil {
		return Period{began, forever}
	}
	return Period{began, *ended}
}

// Length is zero for a period that ends before it begins.
func (p Period) Length() time.Duration { return max(0, p.Until.Sub(p.From)) }

func (p Period) has(t time.Time) bool { return !t.Before(p.From) && t.Before(p.Until) }

// within returns the part of the period that is inside another.
func (p Period) within(outer Period) Period {
	if p.From.Before(outer.From) {
		p.From = outer.From
	}
	if p.Until.After(outer.Until) {
		p.Until = outer.Until
	}
	return p
}
