package portal_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
)

type missReason int

const (
	taken missReason = iota
	otherType
	otherChannel
	filterFalse
	filterFailed
)

func (s selection) misses(e *playedEvent) missReason {
	switch {
	case !strings.HasPrefix(e.eventType, s.prefix):
		return otherType
	case s.channel != "" && s.channel != e.channel:
		return otherChannel
	case s.filter == brokenFilter && e.payload == noAmount:
		return filterFailed
	case s.filter != "" && e.payload != largeAmount:
		return filterFalse
	}
	return taken
}

// words are what the event's page says of the miss.
func (m *playedMiss) words() string {
	return map[missReason]string{
		otherType:    "not subscribed to this type. At the time it took " + m.then.prefix + "*.",
		otherChannel: "At the time the endpoint took only the channel " + m.then.channel + ".",
		filterFalse:  m.then.filter + " was false",
		filterFailed: m.then.filter + " failed on this event",
	}[m.why]
}

// unsentWords are the cause that is given for an event with no delivery.
func (e *playedEvent) unsentWords() string {
	var gravest missReason
	for _, m := range e.misses {
		gravest = max(gravest, m.why)
	}
	return map[missReason]string{
		taken: "no endpoint of yours was subscribed", otherType: "no endpoint of yours was subscribed", otherChannel: "took only other channels",
		filterFalse: "filter was false", filterFailed: "filter failed on it",
	}[gravest]
}

// filterFailures lists the events that are undelivered because the endpoint's filter failed on them.
func (w *world) filterFailures(e *playedEndpoint) (failures []*playedMiss) {
	for _, event := range w.events {
		for _, m := range event.misses {
			if m.to == e && m.why == filterFailed && !event.withdrawn && (m.refusedBy == "" || m.refusedBy != e.filter) {
				failures = append(failures, m)
			}
		}
	}
	return failures
}

func (w *world) deliveries() (all []*playedDelivery) {
	for _, e := range w.events {
		all = append(all, e.deliveries...)
	}
	return all
}

func (w *world) deliveriesTo(e *playedEndpoint) []*playedDelivery {
	return slices.DeleteFunc(w.deliveries(), func(d *playedDelivery) bool { return d.to != e })
}

func (a answer) isOf(d *playedDelivery) bool { return a.to == d.to && a.eventID == d.event.id }

func (a answer) accepted() bool { return a.status == http.StatusOK }

func (w *world) answersTo(d *playedDelivery) []answer {
	return slices.DeleteFunc(w.answers(), func(a answer) bool { return !a.isOf(d) })
}

func (w *world) answersOf(e *playedEndpoint) []answer {
	return slices.DeleteFunc(w.answers(), func(a answer) bool { return a.to != e })
}

func (w *world) arrived(d *playedDelivery) bool {
	return slices.ContainsFunc(w.answersTo(d), answer.accepted)
}

// tried reports whether it has had its first automatic attempt.
func (w *world) tried(d *playedDelivery) bool {
	return slices.ContainsFunc(w.answersTo(d), func(a answer) bool { return !a.replay })
}

// owed reports whether an automatic attempt is still to come.
func (w *world) owed(d *playedDelivery) bool {
	return !w.arrived(d) && !d.event.withdrawn && d.cancelledBy == "" && (d.retries || !w.tried(d))
}

func (w *world) typeHeld(e *playedEvent) bool {
	return w.held != nil && strings.HasPrefix(e.eventType, *w.held)
}

func (w *world) onHold(d *playedDelivery) bool { return w.suspended || w.typeHeld(d.event) }

// ahead returns the delivery that an owed one waits behind, or nil.
func (w *world) ahead(d *playedDelivery) *playedDelivery {
	queue := w.deliveriesTo(d.to)
	// While a worker runs, the receiver may have answered the last of them since the caller looked.
	if first := slices.IndexFunc(queue, w.owed); first >= 0 && d.to.ordered && queue[first] != d {
		return queue[first]
	}
	return nil
}

// due reports whether nothing keeps its first attempt from leaving.
func (w *world) due(d *playedDelivery) bool {
	return w.owed(d) && !w.tried(d) && d.to.status == endpoint.Active && !w.onHold(d) && w.ahead(d) == nil
}

// undelivered reports whether it has gone wrong, and has been neither mended nor dismissed.
func (w *world) undelivered(d *playedDelivery) bool {
	dismissed := d.dismissedAfter != nil && *d.dismissedAfter == len(w.answersTo(d))
	return !w.arrived(d) && !d.event.withdrawn && (w.tried(d) || !w.owed(d)) && !dismissed
}

// The words for what kept an endpoint from being sent to.
const (
	wasPaused    = "the endpoint was paused for"
	wasDisabled  = "the endpoint was disabled for"
	wasHeld      = "we held sending for"
	wasSuspended = "the account was suspended for"
)

func (w *world) noteStops() {
	for _, event := range w.events {
		note := func(stops map[string]bool, to *playedEndpoint) {
			stops[wasPaused] = stops[wasPaused] || to.status == endpoint.Paused
			stops[wasDisabled] = stops[wasDisabled] || to.status == endpoint.Disabled
			stops[wasHeld] = stops[wasHeld] || w.typeHeld(event)
			stops[wasSuspended] = stops[wasSuspended] || w.suspended
		}
		for _, d := range event.deliveries {
			if !w.arrived(d) {
				note(d.stops, d.to)
			}
		}
		for _, m := range event.misses {
			note(m.stops, m.to)
		}
	}
}

// symptomatic reports whether a request failed as those of the incident did, at any time.
func (w *world) symptomatic(a answer) bool {
	if w.incident.rejected == "" {
		return a.status == hungUp
	}
	event := w.events[slices.IndexFunc(w.events, func(e *playedEvent) bool { return e.id == a.eventID })]
	return a.status != hungUp && !a.accepted() && event.eventType == w.incident.rejected
}

// covered reports whether the endpoint went from working to the incident's symptom while that lasted.
// One that had rejected the type before has a fault of its own.
func (w *world) covered(e *playedEndpoint) bool {
	working := true
	for _, a := range w.answersOf(e) {
		if w.symptomatic(a) && a.inIncident && working {
			return true
		}
		if w.symptomatic(a) && w.incident.rejected != "" {
			return false
		}
		working = a.accepted()
	}
	return false
}

// excused reports whether a failure was probably our fault.
func (w *world) excused(a answer) bool { return a.inIncident && w.symptomatic(a) && w.covered(a.to) }

func (w *world) ownFailure(a answer) bool { return !a.accepted() && !w.excused(a) }

// blame is the verdict on the last request of a delivery that has not arrived.
func (w *world) blame(d *playedDelivery) string {
	switch tries := w.answersTo(d); {
	case len(tries) == 0:
		return "switched_off"
	case w.excused(tries[len(tries)-1]):
		return "ours"
	}
	return "theirs"
}

// failingRun lists the endpoint's requests since its last success.
func (w *world) failingRun(e *playedEndpoint) (run []answer) {
	for _, a := range w.answersOf(e) {
		run = append(run, a)
		if a.accepted() {
			run = nil
		}
	}
	return run
}

// waitingHelps reports whether a retry can be expected to succeed with no further change.
func (w *world) waitingHelps(d *playedDelivery) bool {
	var last answer
	// since is whether others were accepted after the last refusal, and between whether that was so between two of them.
	var since, between bool
	for _, a := range w.answersOf(d.to) {
		if a.isOf(d) {
			between = last.to != nil && a.status == last.status && (between || since)
			last, since = a, false
		} else if a.accepted() {
			since = true
		}
	}
	switch {
	case last.urls != d.to.urls, last.status == hungUp, last.status == http.StatusServiceUnavailable:
		return true
	case last.status == http.StatusRequestEntityTooLarge:
		return false
	}
	return last.credentials != d.to.credentials || !between && (since || last.status == http.StatusBadRequest)
}

// expected is a finding, with words that it has and words that it lacks.
type expected struct {
	kind, step, verdict string
	says, never         []string
}

func saying(kind, step, verdict string, words ...string) expected {
	return expected{kind: kind, step: step, verdict: verdict, says: words}
}

// saysIf expects words if, and only if, something is so.
func (e *expected) saysIf(so bool, words string) {
	if so {
		e.says = append(e.says, words)
	} else {
		e.never = append(e.never, words)
	}
}

func (w *world) expect(d *playedDelivery) expected {
	switch {
	case w.arrived(d):
		return w.expectDelivered(d)
	case d.event.withdrawn:
		return saying("withdrawn", "nothing", "withdrawn", "We withdrew this event")
	case w.owed(d):
		return w.expectOwed(d)
	}
	resend := map[endpoint.Status]string{endpoint.Active: "replay", endpoint.Paused: "resume", endpoint.Disabled: "enable", endpoint.Deleted: "send_elsewhere"}[d.to.status]
	tries := len(w.answersTo(d))
	if tries == 0 {
		return saying("skipped", resend, "switched_off", "Never sent, because the endpoint was "+string(d.cancelledBy))
	}
	want := saying("failed", resend, w.blame(d), fmt.Sprint("Failed after ", tries))
	want.saysIf(w.blame(d) == "ours", "probably ours")
	want.saysIf(d.to.status == endpoint.Active && w.onHold(d), "The end of the hold does not send it")
	return want
}

func (w *world) expectDelivered(d *playedDelivery) expected {
	want := saying("delivered", "nothing", "all_delivered", "Delivered")
	tries := w.answersTo(d)
	failed := tries[:slices.IndexFunc(tries, answer.accepted)]
	excused := slices.ContainsFunc(failed, w.excused)
	want.saysIf(len(failed) > 0, "failed first")
	want.saysIf(excused, "probably our fault")
	if excused || len(failed) == 0 || failed[0].urls != tries[len(failed)].urls {
		want.never = append(want.never, "receiver was down")
	}
	for _, words := range []string{wasPaused, wasDisabled, wasHeld, wasSuspended} {
		want.saysIf(d.stops[words], words)
	}
	return want
}

func (w *world) expectOwed(d *playedDelivery) expected {
	switch head := w.ahead(d); {
	case d.to.status == endpoint.Paused:
		return saying("held", "resume", "switched_off", "because the endpoint is paused")
	case w.suspended:
		return saying("held", "wait", "switched_off", "because this account is suspended")
	case w.typeHeld(d.event):
		return saying("held", "wait", "ours", "Held by us")
	case head != nil:
		return saying("in_queue", "wait", w.expect(head).verdict, "Waiting in the queue")
	case w.blame(d) == "ours":
		return saying("retrying", "wait", "ours", "probably our fault")
	case w.waitingHelps(d):
		return saying("retrying", "wait", "theirs", "If this was a blip")
	}
	return saying("needs_fix", "fix", "theirs", "needs a fix")
}

// expectEndpoint gives the words of an endpoint's banners.
func (w *world) expectEndpoint(e *playedEndpoint) (want expected) {
	missed := slices.DeleteFunc(w.deliveriesTo(e), func(d *playedDelivery) bool { return !w.undelivered(d) })
	filtered := slices.DeleteFunc(w.filterFailures(e), func(m *playedMiss) bool { return m.dismissed })
	dropping := e.filter == brokenFilter && len(w.filterFailures(e)) > 0
	run, count := w.failingRun(e), fmt.Sprint(len(missed)+len(filtered), " event")
	want.saysIf(dropping, "dropping events")
	want.saysIf(e.status == endpoint.Paused, "This endpoint is paused")
	want.saysIf(e.status == endpoint.Disabled, "This endpoint is disabled")
	if e.status != endpoint.Active {
		return want
	}
	want.saysIf(len(run) > 0, "Failing since")
	want.saysIf(len(run) > 0 && !slices.ContainsFunc(run, w.ownFailure), "the endpoint is not disabled for it")
	want.saysIf(slices.ContainsFunc(run, w.ownFailure) && slices.ContainsFunc(run, w.excused), "some of these failures are probably our fault")
	blocked := slices.ContainsFunc(w.deliveriesTo(e), func(d *playedDelivery) bool { return w.owed(d) && w.ahead(d) != nil && w.tried(w.ahead(d)) })
	want.saysIf(blocked, "Its queue is blocked")
	switch {
	case len(missed)+len(filtered) == 0:
		want.never = append(want.never, "undelivered")
		return want
	case len(run) > 0 && slices.ContainsFunc(run, w.ownFailure):
		want.says = append(want.says, "with "+count)
	case len(run) == 0 && !blocked && (len(missed) > 0 || !dropping):
		want.says = append(want.says, count)
		want.saysIf(len(filtered) > 0, "because its filter failed on")
	}
	want.never = append(want.never, "is healthy")
	return want
}

// holdIsFelt reports whether the hold keeps anything back.
func (w *world) holdIsFelt() bool {
	return slices.ContainsFunc(w.deliveries(), func(d *playedDelivery) bool {
		return w.owed(d) && w.typeHeld(d.event) && d.to.status == endpoint.Active
	})
}

// faults reports whether anything that is still wrong is our fault, and whether anything is the customer's.
func (w *world) faults() (ours, theirs bool) {
	ours = w.holdIsFelt()
	for _, e := range w.endpoints {
		ours = ours || slices.ContainsFunc(w.failingRun(e), w.excused)
		theirs = theirs || slices.ContainsFunc(w.failingRun(e), w.ownFailure)
	}
	for _, d := range w.deliveries() {
		if !w.arrived(d) && !d.event.withdrawn {
			ours = ours || w.blame(d) == "ours"
			theirs = theirs || w.blame(d) == "theirs"
		}
	}
	return ours, theirs
}
