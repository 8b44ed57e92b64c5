package diagnosis

import (
	"strings"

	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/delivery/hold"
	"github.com/waybill-project/waybill/internal/store"
)

// OfWithdrawal says that an event is never sent again, and why.
func OfWithdrawal(w store.Withdrawal) Finding {
	f := Finding{Kind: Withdrawn, Verdict: WithdrawnByUs, Step: Nothing, Subject: Subject{Kind: id.Event, ID: w.EventID}}
	f.Headline = say("We withdrew this event at {}, and it is never sent again.", second(w.WithdrawnAt))
	f.add(Cause, "The reason: {}", plain(strings.TrimSuffix(w.Reason, ".")+"."))
	if w.ErasedAt != nil {
		f.add(General, "Its payload, and the responses that we had kept, were erased at {}.", second(*w.ErasedAt))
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

// verdictOf says whose it is when an event waits for a hold.
func verdictOf(n hold.Notice) Verdict {
	if n.Suspension {
		return SwitchedOff
	}
	return Ours
}

// whyHeld follows the word "because".
func whyHeld(n hold.Notice) Part {
	if n.Suspension {
		return plain("this account is suspended")
	}
	return plain("we are holding " + hold.Reach{EventTypes: n.EventTypes}.Events())
}

// OfHold says what the operator is holding in an account.
func OfHold(n hold.Notice) Finding {
	f := Finding{Kind: Held, Verdict: verdictOf(n), Step: Wait, Subject: Subject{Kind: id.Delivery}}
	f.Headline = say("We are holding {} for now.", plain(hold.Reach{EventTypes: n.EventTypes}.Events()))
	if n.Suspension {
		f.Headline = say("This account is suspended, so its events are held.")
	}
	if n.Text != "" {
		f.add(Cause, "{}", plain(n.Text))
	}
	f.add(General, "Held events are sent when that ends, unless we have withdrawn them or no longer keep them, or they have gone stale. Waiting spends no attempt. Replays, tests and recoveries of them cannot be started until then.")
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
