package diagnosis

import (
	"time"

	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/delivery/hold"
)

// OfExpiringPause says that retention is about to delete what waits for a paused endpoint.
func OfExpiringPause(endpointID string, holds hold.Notices, expiresAt, now time.Time) Finding {
	f := Finding{Kind: EventsExpiring, Verdict: SwitchedOff, Step: Resume, Subject: Subject{Kind: id.Endpoint, ID: endpointID}}
	f.Headline = expiring(say("This endpoint is paused, and its held events "), expiresAt, now)
	f.add(General, "We keep events for a limited time, so each goes when it reaches that age. Resume the endpoint, and those that are left are sent{}.", unlessHeld(holds))
	return f
}

// OfExpiringRetries is OfExpiringPause for an endpoint whose retries outlast the retention.
func OfExpiringRetries(endpointID string, expiresAt, now time.Time) Finding {
	f := Finding{Kind: EventsExpiring, Verdict: Theirs, Step: Fix, Subject: Subject{Kind: id.Endpoint, ID: endpointID}}
	f.Headline = expiring(say("Events that this endpoint has yet to accept "), expiresAt, now)
	f.add(General, "We keep events for a limited time, so each goes when it reaches that age, even with retries left. Repair the endpoint, and use Recover.")
	return f
}

// unlessHeld ends a promise that resuming sends an endpoint's events.
func unlessHeld(holds hold.Notices) Part {
	if len(holds) == 0 {
		return plain("")
	}
	return plain(", but for any that we are holding too")
}

// OfExpiringHold is OfExpiringPause for a hold, a suspension or failing downgrades. It is for the operator.
func OfExpiringHold(h hold.Expiring, now time.Time) Finding {
	f := Finding{Kind: EventsExpiring, Verdict: Ours, Step: Resume}
	subject, cure := say("Events behind the hold {} ", code(h.Name)), "Release the hold"
	if h.Suspension {
		subject, cure = say("Events of the suspended account {} ", code(h.Name)), "End the suspension"
	} else if h.Name == "" {
		subject, cure = say("Events that a failing downgrade holds "), "Mend the downgrade"
	}
	f.Headline = expiring(subject, h.ExpiresAt, now)
	f.add(General, cure+" to send them, withdraw them if they are not to be sent, or keep them for longer: raise {}, and any shorter {} of their accounts.",
		code("WAYBILL_EVENT_RETENTION"), code("event_retention_days"))
	return f
}

func expiring(subject Text, at, now time.Time) Text {
	// Once it has begun, the next one may always be a moment away.
	if at.Sub(now) < time.Minute {
		return append(subject, plain("are being deleted unsent."))
	}
	return append(subject, say("will be deleted unsent, starting at {}.", minute(at))...)
}
