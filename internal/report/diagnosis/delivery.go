package diagnosis

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/report/health"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/report/past"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
	"github.com/waybill-project/waybill/internal/webhook/cloud"
	"github.com/waybill-project/waybill/internal/webhook/filter"
)

// After an outage this long, a delivery needs a fix and waiting is no longer suggested.
const longOutage = time.Hour

// Delivery is a delivery with its finding.
type Delivery struct {
	history.Delivery
	Finding Finding
	// To is empty for a plain URL.
	To cloud.Target
	// ReplayProgress says in a few words how a queued replay stands.
	ReplayProgress string
	// Dismissed is true if the customer has dismissed it, and no attempt has failed since.
	Dismissed bool
	// Withdrawing is true while a bulk action that covers its event has yet to reach it.
	Withdrawing bool

	record past.Endpoint
}

// deliveryEvidence is all that a delivery's finding is derived from.
type deliveryEvidence struct {
	history.Delivery
	now    time.Time
	health health.Health
	queue  history.Queue
	record past.Endpoint
	to     cloud.Target
	// cancelled is the change that ended its schedule early, if one did.
	cancelled *cancellation
	// othersAccepted is true if the endpoint accepted something during the disputedFailures.
	othersAccepted bool
	// withdrawal is set if its state is Withdrawn.
	withdrawal *store.Withdrawal
	// withdrawing is true while a bulk action that covers its event has yet to reach it.
	withdrawing bool
	// unconverted is true while a downgrade that failed holds one of its sends.
	unconverted bool
	lateFilter  filter.Late
	// staleBehind is the column of that name.
	staleBehind string
}

type cancellation struct {
	action audit.Action
	actor  string
	at     time.Time
}

func (d deliveryEvidence) diagnose() Delivery {
	f := Finding{Subject: Subject{Kind: id.Delivery, ID: d.ID}, to: d.to}
	switch {
	case d.State == history.Delivered:
		d.delivered(&f)
	case d.State == history.Withdrawn:
		d.withdrawn(&f)
	case d.State == history.Stale:
		d.stale(&f)
	case d.withdrawing && d.waitsToLeave():
		f.Kind, f.Verdict, f.Step, f.Headline = Held, WithdrawnByUs, Nothing, say("Held, because we are withdrawing this event.")
	case d.State == history.Held && d.Destination.Status != endpoint.Paused && d.unconverted:
		d.heldForDowngrade(&f)
	case d.State == history.Skipped && d.Replay == nil && (d.lateFilter == filter.Refused || d.lateFilter == filter.Failed):
		d.filteredLate(&f)
	case d.State == history.Held && d.Destination.Status != endpoint.Paused:
		d.heldByUs(&f)
	case d.State == history.Held:
		f.Kind, f.Verdict, f.Step, f.Headline = Held, SwitchedOff, Resume, say("Held, because the endpoint is paused.")
		d.addLastResult(&f)
		f.add(General, d.nextName()+" is sent "+d.onceResumed(), link(d.destination(), "resume the endpoint"))
	case d.Next != nil && d.Next.Blocked:
		d.inQueue(&f)
	case d.Next != nil:
		d.scheduled(&f)
	default:
		d.ended(&f)
	}
	d.addDeadline(&f)
	progress := "Held, because we are withdrawing the event"
	if !d.withdrawing || d.Replay == nil || d.Replay.Sending {
		progress = d.addReplay(&f)
	}
	return Delivery{Delivery: d.Delivery, Finding: f, ReplayProgress: progress, Dismissed: d.dismissed(), Withdrawing: d.withdrawing, record: d.record, To: d.to}
}

// waitsToLeave reports whether it has an attempt or a replay to come, and no request in flight.
func (d deliveryEvidence) waitsToLeave() bool {
	sending := d.Next != nil && d.Next.Sending || d.Replay != nil && d.Replay.Sending
	return !sending && (d.Next != nil || d.Replay != nil)
}

// dismissed is the rule of the query CountUndelivered.
func (d deliveryEvidence) dismissed() bool {
	at := d.queue.DismissedAt
	if at == nil || d.CreatedAt.After(*at) {
		return false
	}
	return !slices.ContainsFunc(failures(d.Delivery), func(a history.Attempt) bool { return a.EndedAt().After(*at) })
}

func (d deliveryEvidence) destination() Subject {
	return Subject{Kind: id.Endpoint, ID: d.Destination.ID, Callback: d.Destination.Callback}
}

// onceResumed ends a sentence about a send that waits for a paused endpoint.
func (d deliveryEvidence) onceResumed() string {
	if d.queue.Holds.Of(d.EventType) != nil {
		return "once you {}, and the hold on sending has ended."
	}
	return "once you {}."
}

func (d deliveryEvidence) nextName() string {
	return fmt.Sprintf("Attempt %d of %d", d.Next.Number, d.Policy.MaxAttempts)
}

// failures lists the attempts before any success that failed through no fault of ours.
func failures(d history.Delivery) (failed []history.Attempt) {
	for _, a := range d.Attempts {
		if a.Succeeded() {
			break
		}
		if !a.Ours() {
			failed = append(failed, a)
		}
	}
	return failed
}

// disputedFailures returns the failures between which a success of another event would show that the receiver was up.
func disputedFailures(d history.Delivery) []history.Attempt {
	if d.Next != nil {
		return repeatedRefusals(d)
	}
	if failed := failures(d); d.State == history.Delivered && len(failed) > 1 {
		return failed
	}
	return nil
}

// repeatedRefusals returns the latest failures, if the receiver's own code gave
// each the same status, and there are too many to be chance.
func repeatedRefusals(d history.Delivery) []history.Attempt {
	failed := failures(d)
	if len(failed) == 0 || failed[len(failed)-1].Status == nil {
		return nil
	}
	status, start := int(*failed[len(failed)-1].Status), len(failed)
	for start > 0 && failed[start-1].HasStatus(status) {
		start--
	}
	run := failed[start:]
	refused := status/100 == 4 && status != http.StatusTooManyRequests && status != http.StatusRequestTimeout
	if refused && len(run) >= 2 || status == http.StatusInternalServerError && len(run) >= 4 {
		return run
	}
	return nil
}

func (d deliveryEvidence) addLastResult(f *Finding) {
	if failed := failures(d.Delivery); len(failed) > 0 {
		last := failed[len(failed)-1]
		f.add(LastResult, "Our attempt at {} got {}.", second(last.SentAt), badge(last.Outcome))
	}
}

// scheduled is for a delivery whose next automatic attempt has a due time.
func (d deliveryEvidence) scheduled(f *Finding) {
	failed := failures(d.Delivery)
	if len(failed) == 0 || d.Latest().Unreadable() {
		f.Kind, f.Verdict, f.Step, f.Headline = Sending, OnItsWay, Wait, say("On its way. There is nothing to do.")
		if len(d.Attempts) > 0 {
			f.Verdict = Ours
			f.add(Cause, "It was "+ourFault(d.Latest().Outcome)+", so it is sent again.")
		}
		if len(d.Attempts) > 0 && d.Latest().Unreadable() {
			f.Kind, f.Headline, f.Lines = Retrying, say("Not sent, because we could not decrypt its stored payload."), nil
			f.add(Cause, "That is our fault, and there is nothing for you to fix. We try again in case it has been restored.")
		}
	} else {
		d.retrying(f, failed[len(failed)-1])
		if d.Latest().FailedWith(attempt.Proxy) {
			f.add(Delay, "Since then it was "+ourFault(d.Latest().Outcome)+". That is our fault, and spends no attempt.")
		}
	}
	d.addNextAttempt(f)
	if head := d.queue.Head; head != nil && head.DeliveryID == d.ID && head.Failures > 0 {
		f.add(AheadOfOthers, "The endpoint takes "+inOrder(head.Key)+", so later ones are waiting behind this: {} so far. "+
			"Skipping gives up its remaining attempts; you can still replay it.", cappedEvents(head.Behind, history.BlockedCap))
		f.nameKey(head.Key)
	}
}

func (d deliveryEvidence) retrying(f *Finding, last history.Attempt) {
	f.Kind, f.Verdict, f.Step, f.Headline = Retrying, Theirs, Wait, say("Retrying. If this was a blip, there is nothing to do.")
	d.addLastResult(f)
	shared := d.record.Incidents.Explaining(d.AsFailure(last))
	if shared != nil && shared.Ours() {
		f.Headline = say("Retrying. This is probably our fault, and there is nothing to do.")
	} else {
		d.weighRetry(f, last)
	}
	f.blame(shared)
}

// weighRetry says whether a retry can succeed where the last attempt did not.
func (d deliveryEvidence) weighRetry(f *Finding, last history.Attempt) {
	since := past.Period{From: last.SentAt, Until: d.now}
	var why string
	switch {
	case last.URL != d.Destination.URL, d.record.URLChanged(since):
		f.add(Cause, "The endpoint's URL has changed since the last attempt.")
		return
	case mayBeCredentials(last.Outcome) && d.record.CredentialsChanged(since):
		f.add(Cause, "The endpoint's secret, headers or credentials have changed since the last attempt.")
		return
	case mayBeTransform(last.Outcome) && d.transformChanged(last):
		f.add(Cause, "The endpoint's transform has changed since the last attempt.")
		return
	case last.HasStatus(http.StatusRequestEntityTooLarge), mayBeTransform(last.Outcome):
		// A success proves nothing here, for that event may have been smaller, or of another shape.
	case d.othersAccepted:
		why = "The endpoint accepted other events between these attempts, and refused this one each time. "
	case d.health.LastSuccessAt != nil && d.health.LastSuccessAt.After(last.SentAt):
		f.add(Cause, "The endpoint has accepted another event since the last attempt.")
		return
	case d.health.PassedTest():
		f.add(Cause, "A test has passed since the last attempt.")
		return
	case d.health.Down() && d.health.FailingFor(d.now) >= longOutage:
		why = d.health.Message + " "
	case !OutcomeAt(d.to.Kind, last.Outcome).NeedsFix:
		f.addAdvice(Cause, "", last.Outcome)
		return
	}
	f.Kind, f.Step, f.Headline = NeedsFix, Fix, say("Retrying, but this needs a fix from you.")
	f.addAdvice(Cause, why, last.Outcome)
}

func (d deliveryEvidence) transformChanged(last history.Attempt) bool {
	present := d.record.At(d.now)
	return present != nil && !equal(last.TransformID, present.TransformID)
}

func equal(a, b *int64) bool { return a == b || a != nil && b != nil && *a == *b }

// ended is for an undelivered event with no automatic attempt to come.
func (d deliveryEvidence) ended(f *Finding) {
	failed := failures(d.Delivery)
	outlook := " No more attempts are coming."
	if d.Replay != nil {
		outlook = " A replay is queued."
	} else if d.queue.RecoveryID != nil && !d.Test {
		outlook = " Its schedule has ended."
	}
	switch {
	case d.State == history.Expired:
		f.Kind, f.Verdict, f.Headline = Expired, Unknown, say("The history of this delivery has expired.")
		f.add(Cause, "Attempts are kept for less time than events, so we no longer know whether it arrived.")
	case d.State == history.Skipped:
		f.Kind, f.Verdict, f.Headline = Skipped, SwitchedOff, say("Never sent, because {}.", plain(d.whySkipped()))
	case len(failed) == 0, d.Latest().Unreadable():
		f.Kind, f.Verdict, f.Headline = Failed, Ours, say("Failed after {}."+outlook, count(len(d.Attempts), "attempt", "attempts"))
		f.add(Cause, "It was "+ourFault(d.Latest().Outcome)+arrival(d.Latest().Outcome))
	default:
		f.Kind, f.Verdict, f.Headline = Failed, Theirs, say("Failed after {}."+outlook, count(len(d.Attempts), "attempt", "attempts"))
		d.addLastResult(f)
		d.addLastCause(f, failed[len(failed)-1])
	}
	d.addCancellation(f)
	if d.Replay != nil {
		f.Kind, f.Step = Replaying, Wait
		return
	}
	d.addHowToResend(f)
}

// addLastCause says where to look, unless the fault is probably ours or what failed has been replaced.
func (d deliveryEvidence) addLastCause(f *Finding, last history.Attempt) {
	shared := d.record.Incidents.Explaining(d.AsFailure(last))
	switch {
	case shared != nil && shared.Ours():
	case d.record.URLChanged(past.Period{From: last.SentAt, Until: d.now}):
		f.add(Cause, "The endpoint's URL has changed since the last attempt.")
	default:
		f.addAdvice(Cause, "", last.Outcome)
	}
	f.blame(shared)
}

func (d deliveryEvidence) whySkipped() string {
	switch {
	case d.cancelled != nil && d.cancelled.action == audit.SkippedInQueue:
		return "it was skipped in its queue"
	case d.cancelled != nil && d.cancelled.action == audit.DeletedEndpoint:
		return "the endpoint was deleted first"
	}
	// An endpoint that was created disabled has no entry for that.
	return "the endpoint was disabled"
}

func (d deliveryEvidence) addCancellation(f *Finding) {
	c := d.cancelled
	if c == nil {
		return
	}
	did := map[audit.Action]string{
		audit.SkippedInQueue: "skipped it", audit.DisabledEndpoint: "disabled the endpoint", audit.DeletedEndpoint: "deleted the endpoint",
	}[c.action]
	effect := "."
	if d.State == history.Failed {
		effect = ", which cancelled its retries."
	}
	f.add(General, "{} "+did+" at {}"+effect, plain(c.actor), second(c.at))
}

func (d deliveryEvidence) addHowToResend(f *Finding) {
	switch status := d.Destination.Status; {
	case d.withdrawing:
		f.Step = Nothing
		f.add(Repair, "We are withdrawing this event, so it cannot be sent again.")
	case d.StaleBy(d.now) && status != endpoint.Deleted:
		f.Step = Nothing
		f.add(Repair, "The event went stale at {}. Only a replay sends it, if it is still of use.", second(*d.StaleAt))
	case status == endpoint.Deleted:
		f.Step = SendElsewhere
		f.add(Repair, "The endpoint was deleted, so it cannot be replayed. You can send it to another endpoint from {}.",
			link(Subject{Kind: id.Event, ID: d.EventID}, "the event's page"))
	case status == endpoint.Paused:
		f.Step = Resume
		f.add(Repair, "The endpoint is paused. {}, then replay.", link(d.destination(), "Resume it"))
	case status == endpoint.Disabled:
		f.Step = Enable
		f.add(Repair, "The endpoint is disabled. {}, then replay.", link(d.destination(), "Enable it"))
	case d.queue.Holds.Of(d.EventType) != nil:
		f.Step = Replay
		f.add(Repair, "Sending is on hold, so it cannot be replayed for now. The end of the hold does not send it: use Replay then.")
	case d.queue.RecoveryID != nil && !d.Test && d.State != history.Expired:
		f.Step = Replay
		f.add(Repair, "{} of the endpoint is running, and sends it if it is in its range. Replay sends it now.",
			link(Subject{Kind: id.Recovery, ID: *d.queue.RecoveryID}, "A recovery"))
	case d.State == history.Failed && f.Verdict == Theirs:
		f.Step = Replay
		f.add(Repair, "Once the endpoint is ready, use Replay to send it.")
	case len(d.Attempts) > 0 && d.Latest().Unreadable():
		f.Step = Replay
		f.add(Repair, "Replay can send it only once we have restored the payload.")
	default:
		f.Step = Replay
		f.add(Repair, "Use Replay to send it.")
	}
}
