package diagnosis

import (
	"slices"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/delivery/hold"
	"github.com/waybill-project/waybill/internal/report/incident"
	"github.com/waybill-project/waybill/internal/store"
)

// OfWithdrawal says that an event is never sent again, and why.
func OfWithdrawal(w store.Withdrawal) Finding {
	f := Finding{Kind: Withdrawn, Verdict: WithdrawnByUs, Step: Nothing, Subject: Subject{Kind: id.Event, ID: w.EventID}}
	f.Headline = say("We withdrew this event at {}, and it is never sent again.", second(w.WithdrawnAt))
	f.add(Cause, "The reason: {}", plain(strings.TrimSuffix(w.Reason, ".")+"."))
	if w.ErasedAt != nil {
		f.add(General, "Its payload, and the replies that we had kept, were erased at {}.", second(*w.ErasedAt))
	}
	return f
}

func (d deliveryEvidence) withdrawn(f *Finding) {
	if d.withdrawal == nil { // retention has just removed the event
		f.Kind, f.Verdict, f.Step, f.Headline = Withdrawn, WithdrawnByUs, Nothing, say("We withdrew this event.")
		return
	}
	subject := f.Subject
	*f = OfWithdrawal(*d.withdrawal)
	f.Subject = subject
	if len(d.Receptions()) > 0 {
		f.add(General, "Your server may have received it, and did not accept it.")
	}
}

// OfHold says what the operator is holding in an account.
func OfHold(n hold.Notice) Finding {
	f := Finding{Kind: Held, Verdict: Ours, Step: Wait, Subject: Subject{Kind: id.Delivery}}
	f.Headline = say("We are holding {} for now.", plain(hold.Reach{EventTypes: n.EventTypes}.Events()))
	if n.Suspension {
		f.Verdict, f.Headline = SwitchedOff, say("This account is suspended, so its events are held.")
	}
	if n.Text != "" {
		f.add(Cause, "{}", plain(n.Text))
	}
	f.add(General, "They are sent when that ends, if they are still within the time that we keep events. Waiting spends no attempt. Replays, tests and recoveries of them cannot be started until then.")
	return f
}

func (d deliveryEvidence) heldByUs(f *Finding) {
	f.Kind, f.Verdict, f.Step = Held, Ours, Wait
	switch n := d.queue.Holds.Of(d.EventType); {
	case n == nil:
		f.Verdict, f.Headline = OnItsWay, say("Held until a moment ago, and about to be given its turn.")
	case n.Suspension:
		f.Verdict, f.Headline = SwitchedOff, say("Held, because this account is suspended.")
	default:
		f.Headline = say("Held by us. There is nothing to do.")
		if n.Text != "" {
			f.add(Cause, "{}", plain(n.Text))
		}
	}
	d.addLastResult(f)
	f.add(General, d.nextName()+" is sent after the hold. Waiting spends no attempt.")
}

// blame adds an incident to a finding. If the incident is ours, so is the verdict.
func (f *Finding) blame(i *incident.Incident) (ours bool) {
	if i == nil {
		return false
	}
	if !i.Ours() {
		f.add(General, "Other endpoints on {} began to fail at about the same time, so this looks like an outage of that host.", code(i.Name))
		return false
	}
	what := plain("stopped responding to us")
	if i.Symptom == incident.Rejected {
		what = plain("began to reject our " + i.Name + " events")
	}
	f.Verdict, f.mayBeFirewall = Ours, false
	f.add(Cause, "At about {}, many unrelated endpoints {}. So the fault is probably ours, and not your server's.", minute(i.BeganAt), what)
	return true
}

func (f *Finding) drop(topics ...Topic) {
	f.Lines = slices.DeleteFunc(f.Lines, func(l Line) bool { return slices.Contains(topics, l.Topic) })
}

func (d deliveryEvidence) addIncident(f *Finding) {
	failed := failures(d.Delivery)
	if f.Verdict != Theirs || len(failed) == 0 || f.Kind == InQueue {
		return
	}
	last := failed[len(failed)-1]
	run := incident.Failures{First: failed[0].SentAt, Last: last.SentAt, Outcome: last.Outcome, URL: last.URL, OfType: func(name string) bool { return strings.EqualFold(name, d.EventType) }}
	if since := d.health.FailingSince; since != nil && since.Before(run.First) {
		run.First = *since
	}
	i := d.queue.Incidents.Explaining(run)
	if i != nil && i.Ours() {
		f.drop(Cause)
	}
	if f.blame(i) && d.Next != nil {
		f.Kind, f.Step, f.Headline = Retrying, Wait, say("Retrying. This is probably our fault, and there is nothing to do.")
	}
}

// addIncident rewords the findings that would tell the customer to fix their endpoint, if an incident explains its failures.
func (e Endpoint) addIncident() {
	run := incident.Failures{URL: e.Endpoint.URL, OfType: func(name string) bool { return eventtype.Matches(e.Endpoint.EventTypes, name) }}
	switch {
	case e.Failures != nil:
		run.First, run.Last, run.Outcome = *e.FailingSince, *e.LastFailureAt, e.Failures.Cause
	case e.Backlog != nil && e.LastFailureAt != nil && len(e.Backlog.Reasons) > 0 && e.Backlog.Reasons[0].Last != nil:
		// An event is a little older than its first attempt.
		run.First, run.Last, run.Outcome = e.Backlog.Since.Add(time.Minute), *e.LastFailureAt, *e.Backlog.Reasons[0].Last
	default:
		return
	}
	i := e.Queue.Incidents.Explaining(run)
	for n := range e.Findings {
		f := &e.Findings[n]
		if i == nil || f.Verdict != Theirs || f.Kind == AskedToWait {
			continue
		}
		if f.Kind == Condition && i.Ours() {
			f.Step, f.Headline, f.Lines = Wait, say("Deliveries are failing, and it is probably our fault."), nil
			f.add(General, "Failing since {}, with {}. Nothing is lost, and the endpoint is not disabled for it.", minute(*e.FailingSince), badge(e.Failures.Cause))
		}
		f.blame(i)
	}
}
