package past

import (
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
)

// Cause is why nothing was sent.
type Cause int

// The causes.
const (
	Paused Cause = iota
	Disabled
	Held
	Suspended
)

// Stop is a period in which nothing was sent, whatever the receiver would have answered.
type Stop struct {
	Period
	Cause Cause
}

// Stops come oldest first, and may overlap.
type Stops []Stop

type hold struct {
	Period
	// eventTypes is empty for all.
	eventTypes []string
	suspension bool
}

// StopsOf returns the parts of a period in which no event of a type was sent to the endpoint.
func (e Endpoint) StopsOf(eventType string, in Period) Stops {
	return e.stops(in, func(h hold) bool { return eventtype.Matches(h.eventTypes, eventType) })
}

// Stops returns the parts of a period in which nothing at all was sent to the endpoint.
// A hold on some types counts if, as it began, the endpoint took no others.
func (e Endpoint) Stops(in Period) Stops {
	return e.stops(in, func(h hold) bool {
		if len(h.eventTypes) == 0 {
			return true
		}
		then := e.At(h.within(in).From)
		return then != nil && eventtype.Covers(h.eventTypes, then.EventTypes)
	})
}

func (e Endpoint) stops(in Period, covers func(hold) bool) (all Stops) {
	for _, r := range e.revisions {
		switch r.Status {
		case endpoint.Paused:
			all = append(all, Stop{r.within(in), Paused})
		case endpoint.Disabled:
			all = append(all, Stop{r.within(in), Disabled})
		}
	}
	for _, h := range e.holds {
		if h.suspension {
			all = append(all, Stop{h.within(in), Suspended})
		} else if covers(h) {
			all = append(all, Stop{h.within(in), Held})
		}
	}
	all = slices.DeleteFunc(all, func(s Stop) bool { return s.Length() == 0 })
	slices.SortFunc(all, func(a, b Stop) int { return a.From.Compare(b.From) })
	return all
}

// Of returns the stops with one cause.
func (all Stops) Of(cause Cause) Stops {
	return slices.DeleteFunc(slices.Clone(all), func(s Stop) bool { return s.Cause != cause })
}

// Length counts the time of stops that overlap once.
func (all Stops) Length() (total time.Duration) {
	var counted time.Time
	for _, s := range all {
		rest := s.within(Period{counted, forever})
		if rest.Length() > 0 {
			total += rest.Length()
			counted = rest.Until
		}
	}
	return total
}

// Gaps returns the parts of a period that are in no stop.
func (all Stops) Gaps(in Period) (gaps []Period) {
	for _, s := range all {
		if before := in.within(Period{in.From, s.From}); before.Length() > 0 {
			gaps = append(gaps, before)
		}
		in = in.within(Period{s.Until, forever})
	}
	if in.Length() > 0 {
		gaps = append(gaps, in)
	}
	return gaps
}
