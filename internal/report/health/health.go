// Package health says how an endpoint is doing, from its attempts and what was in force at their time.
// Interruptions and failures of the egress proxy are our fault, and do not count.
package health

import (
	"fmt"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
)

// State is an endpoint's health in a word.
type State string

// The states, in the order in which they are tested.
const (
	Disabled       State = "disabled"
	Paused         State = "paused"
	NoTraffic      State = "no_traffic"
	NeverSucceeded State = "never_succeeded"
	Failing        State = "failing"
	Degraded       State = "degraded"
	Slow           State = "slow"
	Healthy        State = "healthy"
)

const (
	day = 24 * time.Hour
	// Window is how far back the charts look, and how long an endpoint fails
	// before its banner counts days.
	Window = 3 * day
	// shortestOutage is how long failures must last to count as an outage. Anything
	// shorter may be a deploy.
	shortestOutage = 5 * time.Minute
)

// IsOutage reports whether failures have lasted long enough to be one.
func IsOutage(lasted time.Duration) bool { return lasted >= shortestOutage }

// Facts is what the history says about one endpoint.
type Facts struct {
	Status endpoint.Status
	// Callback is true for a host of callback URLs.
	Callback bool
	// WholeHistory is false if some of the endpoint's attempts may have been pruned.
	WholeHistory  bool
	LastSuccessAt *time.Time
	// FailingSince is the first failure after the last success.
	FailingSince  *time.Time
	LastFailureAt *time.Time
	// Stopped is how much of the time since FailingSince it was paused, disabled or held.
	Stopped time.Duration
	// Blame is set if an incident explains any of the failures since FailingSince.
	Blame *Blame
	// URLChanged and CredentialsChanged are true if it is failing, and that was done after its last failure.
	URLChanged, CredentialsChanged bool
	// TestedAt is when the latest test was sent, and TestPassed whether it succeeded.
	TestedAt   *time.Time
	TestPassed bool
	// CertificateExpires is when the certificate that the receiver last answered with runs out.
	CertificateExpires *time.Time
	// DisabledFor is empty unless Waybill itself disabled the endpoint.
	DisabledFor endpoint.Cause
	// EnabledAt is when the endpoint's status was last changed.
	EnabledAt time.Time
	// FailingThroughoutSince is FailingSince or, if the failures have had a long
	// gap, the first one after it.
	FailingThroughoutSince time.Time
	// WarnedAt is when the account was last warned of disabling. WarningUnsent is
	// true while every mail of that warning is still in the outbox.
	WarnedAt      *time.Time
	WarningUnsent bool
	// NoAlerts is true for an endpoint that gets alerts: the operator's, or an account's own.
	NoAlerts bool
	// The last hour's attempts. A slow success took over half the timeout.
	HourSuccesses, HourSlow, HourFailures int64
}

// Health is an endpoint's state, with the facts behind it.
type Health struct {
	State State
	// Message is the state as a sentence.
	Message string
	// DisableAt is when the endpoint is disabled if it goes on failing. It is
	// set from the third day, unless a late warning leaves the time open.
	DisableAt *time.Time
	// WarnAt is when the warning is due, if the endpoint is failing and has had none.
	WarnAt *time.Time
	Facts
}

// Down reports whether the endpoint is active and every attempt is failing.
func (h Health) Down() bool { return h.State == Failing || h.State == NeverSucceeded }

// PassedTest reports whether a test has passed since the latest failure.
func (f Facts) PassedTest() bool {
	return f.TestPassed && (f.LastFailureAt == nil || f.TestedAt.After(*f.LastFailureAt))
}

// Derive works out an endpoint's health at a given time.
func Derive(f Facts, now time.Time) Health {
	state, message := classify(f, now)
	if f.Callback {
		message = strings.Replace(message, "endpoint", "callback host", 1)
	}
	h := Health{State: state, Message: message, Facts: f}
	h.WarnAt, h.DisableAt = h.countdown(now)
	return h
}

func classify(f Facts, now time.Time) (State, string) {
	noAttempts := f.LastSuccessAt == nil && f.FailingSince == nil
	switch {
	case f.Status == endpoint.Disabled && f.DisabledFor != "":
		return Disabled, "This endpoint is disabled: " + f.DisabledFor.Words() + "."
	case f.Status == endpoint.Disabled:
		return Disabled, "This endpoint is disabled."
	case f.Status == endpoint.Paused:
		return Paused, "This endpoint is paused."
	case noAttempts && f.TestedAt != nil && f.WholeHistory:
		return NoTraffic, "This endpoint has been sent nothing but tests."
	case noAttempts && f.TestedAt != nil:
		return NoTraffic, "This endpoint has been sent nothing but tests in the history that we keep."
	case noAttempts && f.WholeHistory:
		return NoTraffic, "This endpoint has never received anything."
	case noAttempts:
		return NoTraffic, "This endpoint has received nothing in the history that we keep."
	case f.FailingSince == nil && now.Sub(*f.LastSuccessAt) > Window && f.TestedAt != nil && f.TestedAt.After(*f.LastSuccessAt):
		return NoTraffic, "This endpoint has been sent nothing but tests since " + date(*f.LastSuccessAt) + "."
	case f.FailingSince == nil && now.Sub(*f.LastSuccessAt) > Window:
		return NoTraffic, "This endpoint has received nothing since " + date(*f.LastSuccessAt) + "."
	case f.LastSuccessAt == nil:
		return NeverSucceeded, neverSucceeded(f, now)
	case f.FailingSince != nil && IsOutage(f.FailingFor(now)):
		return Failing, failing(f, now) + "."
	case f.FailingSince != nil:
		return Degraded, "The latest attempt to this endpoint failed."
	case f.HourFailures > 0 && f.HourFailures*10 >= f.HourFailures+f.HourSuccesses:
		return Degraded, fmt.Sprintf("%d of the last hour's %d attempts to this endpoint failed.", f.HourFailures, f.HourFailures+f.HourSuccesses)
	case f.HourSlow > 0 && f.HourSlow*20 >= f.HourSuccesses:
		return Slow, fmt.Sprintf("This endpoint is slow: %d of the last hour's %d responses took over half the timeout.", f.HourSlow, f.HourSuccesses)
	}
	return Healthy, "This endpoint is healthy."
}

// failing says how long an endpoint has been failing. With no attempt in the last
// day we do not know that it is still down, so it gives the dates instead.
func failing(f Facts, now time.Time) string {
	if now.Sub(*f.LastFailureAt) < day {
		return "This endpoint has failed every delivery for " + span(f.FailingFor(now)) + notCounting(f.Stopped)
	}
	when := "from " + date(*f.FailingSince) + " to " + date(*f.LastFailureAt)
	if date(*f.FailingSince) == date(*f.LastFailureAt) {
		when = "on " + date(*f.FailingSince)
	}
	return "This endpoint failed every delivery " + when + ", and nothing has been sent since"
}

func notCounting(stopped time.Duration) string {
	if stopped < shortestOutage {
		return ""
	}
	return ", not counting " + span(stopped) + " in which nothing could be sent to it"
}

func neverSucceeded(f Facts, now time.Time) string {
	never := "has never accepted a delivery."
	if !f.WholeHistory {
		never = "has accepted no delivery in the history that we keep."
	}
	if f.FailingFor(now) < Window && now.Sub(*f.LastFailureAt) < day {
		return "This endpoint " + never
	}
	return failing(f, now) + ". It " + never
}

// span words a duration, rounded down so that an outage is never overstated.
func span(d time.Duration) string {
	words := []string{3: "three", "four", "five", "six", "seven", "eight", "nine"}
	switch days := int(d / day); {
	case days >= len(words):
		return fmt.Sprintf("%d days", days)
	case d >= Window:
		return words[days] + " days"
	case d >= 2*time.Hour:
		return fmt.Sprintf("%d hours", d/time.Hour)
	}
	return fmt.Sprintf("%d minutes", d/time.Minute)
}

func date(t time.Time) string { return t.UTC().Format("2 Jan 2006") }
