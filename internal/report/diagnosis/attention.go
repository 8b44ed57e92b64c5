package diagnosis

import (
	"cmp"
	"slices"

	"github.com/waybill-project/waybill/internal/report/health"
)

// urgency ranks an endpoint's findings, lowest first.
type urgency int

const (
	down urgency = iota
	losingEvents
	disabled
	recoverable
	unsteady
	slow
	paused
	unused
	// ending is a version or a type that the endpoint will have to leave.
	ending
	// fine needs nobody's attention.
	fine
	offer
)

func (e Endpoint) urgency(f Finding) urgency {
	switch {
	case f.Kind == NewerVersion:
		return offer
	case f.Kind.IsNews():
		return ending
	case f.Kind == QueueBlocked || f.Kind == FilterFailing || f.Kind == EventsExpiring:
		return losingEvents
	case f.Kind == Undelivered || f.Kind == Recovering || f.Kind == AskedToWait || f.Kind == CertificateExpiring || f.Kind == Unconverted:
		return recoverable
	case f.Kind == TestPassed || e.State == health.Degraded:
		return unsteady
	case e.Down():
		return down
	case e.State == health.Disabled:
		return disabled
	case e.State == health.Slow:
		return slow
	case e.State == health.Paused:
		return paused
	case e.State == health.NoTraffic && e.LastSuccessAt == nil && !e.Endpoint.Alerts:
		return unused
	}
	return fine
}

// Status is the finding that a list shows beside an endpoint. It is the Condition,
// unless that would look better, or worse, than the endpoint's page says.
func (e Endpoint) Status() Finding {
	for _, f := range e.Findings {
		dropped := f.Kind == Undelivered && e.Backlog.FilterFailures > 0
		if dropped || f.Kind != Undelivered && f.Kind != Recovering && f.Kind != CertificateExpiring && !f.Kind.IsNews() {
			return f
		}
	}
	if e.Failures != nil {
		return e.testPassed()
	}
	return e.condition()
}

// Concern is a finding with the endpoint that it is about.
type Concern struct {
	Endpoint
	Finding Finding
}

// Concerns lists the findings that need the customer's attention, the worst first
// and of those the longest outage. Of an endpoint's lesser findings, it keeps one at most.
func Concerns(endpoints ...Endpoint) (concerns []Concern) {
	for _, e := range endpoints {
		for i, f := range e.Findings {
			if u := e.urgency(f); u <= recoverable || u == ending || u < fine && i == 0 {
				concerns = append(concerns, Concern{e, f})
			}
		}
	}
	slices.SortStableFunc(concerns, func(a, b Concern) int {
		if a.urgency(a.Finding) == down && b.urgency(b.Finding) == down {
			return a.FailingSince.Compare(*b.FailingSince)
		}
		return cmp.Compare(a.urgency(a.Finding), b.urgency(b.Finding))
	})
	return concerns
}
