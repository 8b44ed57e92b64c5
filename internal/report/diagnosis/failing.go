package diagnosis

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/base/numtext"
	"github.com/waybill-project/waybill/internal/report/health"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// addFailures is for an active endpoint whose latest attempt failed.
func (e Endpoint) addFailures(f *Finding) {
	f.Verdict, f.Step = Theirs, Wait
	if e.Excused() {
		e.addExcusedFailures(f)
		return
	}
	if e.Backlog != nil {
		f.add(General, "Failing since {}, with {} undelivered.", minute(*e.FailingSince), e.backlogSize())
	} else {
		f.add(General, "Failing since {}.", minute(*e.FailingSince))
	}
	cause := e.Failures.Cause
	if e.Blame != nil && e.Blame.Incident.Ours() {
		cause = *e.Blame.Own
		f.addAfter(General, together(e.Blame.Incident), "So some of these failures are probably our fault.")
		f.add(Cause, "The latest of the others got {}.", badge(cause))
	} else {
		f.add(Cause, causeShare(*e.Failures)+" got {}.", badge(cause))
	}
	if e.Queue.TakesTurns {
		f.add(Delay, "Many endpoints are failing just now, so this one's events take turns with theirs. Waiting spends no attempt, and one success ends it.")
	}
	switch {
	case e.URLChanged:
		f.add(General, "Its URL has changed since the last attempt. A test shows whether the new one works.")
	case e.CredentialsChanged && mayBeCredentials(cause):
		f.add(General, "Its secret, headers or credentials have changed since the last attempt. A test shows whether the new ones work.")
	default:
		f.addAdvice(General, "", cause)
		if e.Endpoint.PublicKey != "" && !e.Endpoint.Kind.IsCloud() && mayBeSignature(cause) {
			f.add(General, "Its requests are signed with Ed25519, as {}. A library that checks only {} refuses them.", code("v1a"), code("v1"))
		}
		if OutcomeAt(e.Endpoint.Kind, cause).NeedsFix || e.failedFor() >= longOutage || e.outOfAttempts() {
			f.Step = Fix
		}
	}
	if e.Blame != nil && !e.Blame.Incident.Ours() {
		f.blame(&e.Blame.Incident)
	}
	e.addDisableWarning(f)
}

func (e Endpoint) addExcusedFailures(f *Finding) {
	f.Headline = say("Deliveries are failing, and it is probably our fault.")
	if e.Blame.Incident.EndedAt != nil {
		f.Headline = say("The latest deliveries failed, and it was probably our fault.")
	}
	f.add(General, "Failing since {}, with {}. Nothing is lost, and the endpoint is not disabled for it.", minute(*e.FailingSince), badge(e.Failures.Cause))
	f.blame(&e.Blame.Incident)
	if e.outOfAttempts() {
		f.add(General, "Some events have no more attempts coming, and need a recovery.")
	}
}

// failedFor stops at the last failure, since the endpoint may have been mended after it.
func (e Endpoint) failedFor() time.Duration {
	return min(e.FailingFor(e.Now), e.LastFailureAt.Sub(*e.FailingSince))
}

// outOfAttempts reports whether a delivery is undelivered, with no retry to come.
func (e Endpoint) outOfAttempts() bool {
	return e.Backlog != nil && e.Backlog.Retrying < e.Backlog.Deliveries()
}

// addDisableWarning warns even after a passing test, which does not stop the endpoint being disabled.
func (e Endpoint) addDisableWarning(f *Finding) {
	if e.DisableAt == nil {
		return
	}
	warning := "If deliveries keep failing, it will be disabled at {}."
	if e.PassedTest() {
		warning += " A test does not count."
	}
	f.add(DisableWarning, warning, minute(*e.DisableAt))
}

func causeShare(s health.FailureSummary) string {
	some, all := numtext.Number(s.CauseAttempts), numtext.Number(s.Attempts)
	switch {
	case s.Attempts == 1:
		return "The attempt"
	case s.CauseAttempts == health.CauseSample:
		return fmt.Sprintf("The latest %s attempts all", all)
	case s.Attempts == health.CauseSample:
		return fmt.Sprintf("%s of the latest %s attempts", some, all)
	case s.CauseAttempts == 2 && s.Attempts == 2:
		return "Both attempts"
	case s.CauseAttempts == s.Attempts:
		return fmt.Sprintf("All %s attempts", all)
	}
	return fmt.Sprintf("%s of %s attempts", some, all)
}

func mayBeSignature(o attempt.Outcome) bool {
	return o.Status != nil && o.Refusal == nil && slices.Contains([]int32{http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden}, *o.Status)
}
