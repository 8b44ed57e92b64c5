package diagnosis

import (
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/numtext"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/sendqueue"
)

// unreportedAfter is how long past its timeout a request may go without a result.
const unreportedAfter = 30 * time.Second

// inQueue is for a delivery that waits behind another on an ordered endpoint.
func (d deliveryEvidence) inQueue(f *Finding) {
	f.Kind, f.Verdict, f.Step, f.Headline = InQueue, OnItsWay, Wait, say("Waiting in the queue.")
	behind := "The endpoint takes " + inOrder(d.Next.Key) + ", and {} has not been delivered yet. Waiting spends no attempt."
	defer f.nameKey(d.Next.Key)
	head := d.queue.Head
	if head == nil || head.DeliveryID == d.ID {
		f.add(BehindOthers, behind, plain("an earlier one"))
		return
	}
	f.add(BehindOthers, behind, link(Subject{Kind: id.Delivery, ID: head.DeliveryID}, "an earlier one"))
	f.blameHead(d.queue)
}

func inOrder(key string) string {
	if key == "" {
		return "its events in order"
	}
	return "the events of each ordering key in order"
}

func (f *Finding) nameKey(key string) {
	if key != "" {
		f.add(General, "Its key is {}. Other keys do not wait for it.", code(key))
	}
}

// blameHead gives a finding about an ordered queue the verdict of the delivery at its head.
func (f *Finding) blameHead(queue history.Queue) {
	head := queue.Head
	switch n := queue.Holds.Of(head.EventType); {
	case n != nil:
		f.Verdict, f.Step = verdictOf(*n), Wait
		f.add(Cause, "That one is held, because {}.", whyHeld(*n))
	case head.Unconverted:
		f.Verdict, f.Step = Ours, Wait
		f.add(Cause, "We could not convert that one to the endpoint's version, which is our fault.")
	case head.Excuse != nil:
		f.Step = Wait
		f.blame(head.Excuse)
	case head.LastFailure != nil:
		f.Verdict = Theirs
	case head.Failures > 0:
		f.Verdict, f.Step = Ours, Wait
		f.add(Cause, "The attempts at that one failed on our side.")
	}
}

func (d deliveryEvidence) addNextAttempt(f *Finding) {
	due := countdown(d.Next.LeavesAt())
	switch plan := d.Forecast(); {
	case len(plan) > 1:
		f.add(NextAttempt, d.nextName()+" {}. The last attempt is at about {}.", due, minute(plan[len(plan)-1].Expected))
	case len(plan) == 0:
		f.add(NextAttempt, d.nextName()+" could not leave before the event goes stale.")
	case d.Policy.MaxAttempts > 1:
		f.add(NextAttempt, d.nextName()+" {}. It is the last.", due)
	default:
		f.add(NextAttempt, d.nextName()+" {}.", due)
	}
	if d.Next.Sending {
		if d.now.Sub(*d.Next.LeasedAt) > d.Policy.Timeout+unreportedAfter {
			f.Verdict = Ours
			f.add(Delay, "Its request left at {}, and our sender has not reported back. The delay is ours, and it spends no attempt.", second(*d.Next.LeasedAt))
		}
		return
	}
	ready := d.Next.DueAt
	if ended := d.queue.RetryAfterUntil; ended != nil && ended.After(ready) && !d.Test {
		ready = *ended
	}
	switch waited := d.waitedSince(ready); {
	case d.Next.RetryAfterUntil != nil:
		f.add(Delay, "The endpoint asked us to wait, with Retry-After, so its events are held until {}. Waiting spends no attempt.", second(*d.Next.RetryAfterUntil))
	case waited > 0 && limit(d.queue) != "":
		f.add(Delay, "It has waited its turn for {}: "+limit(d.queue)+". Waiting spends no attempt.", span(waited))
	case waited > 0 && d.Replay != nil && d.Replay.Sending:
		f.add(Delay, "It waits for the result of the replay. Waiting spends no attempt.")
	case waited > sendqueue.LateAfter:
		f.Verdict = Ours
		f.add(Delay, "It is {} late. The delay is ours, and it spends no attempt.", span(waited))
	}
}

// waitedSince leaves out the time for which the endpoint was paused.
func (d deliveryEvidence) waitedSince(due time.Time) time.Duration {
	if resumed := d.health.EnabledAt; resumed.After(due) && resumed.After(d.CreatedAt) {
		due = resumed
	}
	return d.now.Sub(due)
}

// limit names what keeps the endpoint's due sends waiting, if that is a setting or a failure of its own.
func limit(queue history.Queue) string {
	switch {
	case queue.AtMaxInFlight && queue.Reduced != nil:
		return "the endpoint answered 429, so it gets only " + numtext.Count(*queue.Reduced, "request", "requests") + " at once for now"
	case queue.AtMaxInFlight:
		return "the endpoint has as many requests in flight as it allows"
	case queue.RateLimit != nil:
		return fmt.Sprintf("the endpoint's rate limit of %s a second holds it", numtext.Number(*queue.RateLimit))
	case queue.TakesTurns:
		return "many endpoints are failing just now, and this one takes turns with them until it next succeeds"
	}
	return ""
}

// addReplay says why a queued replay has not left, and returns that in a few words.
func (d deliveryEvidence) addReplay(f *Finding) (progress string) {
	switch {
	case d.Replay == nil:
		return ""
	case d.Replay.Sending:
	case d.Destination.Status == endpoint.Paused:
		if f.Kind == Replaying {
			f.Step = Resume
		}
		f.add(Delay, "The replay is sent "+d.onceResumed(), link(d.destination(), "resume the endpoint"))
		return "Held until the endpoint is resumed"
	case d.unconverted:
		f.add(Delay, "The replay is sent once we can convert the event to the endpoint's version.")
		return "Held until we have mended its conversion"
	case d.Replay.Held || d.queue.Holds.Of(d.EventType) != nil:
		f.add(Delay, "The replay is sent when the hold on sending ends.")
		return "Held until sending goes on"
	case d.Replay.DueAt.After(d.now):
		f.add(Delay, "The replay is one of many, which leave under a rate limit. Its turn is at {}.", second(d.Replay.DueAt))
		return "Waiting for its turn among many replays"
	case d.Next != nil && d.Next.Sending:
		f.add(Delay, "The replay waits for the result of the attempt in flight.")
		return "Waiting for the attempt in flight"
	case limit(d.queue) != "":
		f.add(Delay, "The replay waits its turn: "+limit(d.queue)+".")
		return "Waiting for its turn among the endpoint's requests"
	case d.waitedSince(d.Replay.DueAt) > sendqueue.LateAfter:
		f.Verdict = Ours
		f.add(Delay, "The replay is {} late. The delay is ours.", span(d.waitedSince(d.Replay.DueAt)))
		return "Late; the delay is ours"
	}
	return "Sending"
}
