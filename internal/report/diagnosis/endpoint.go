package diagnosis

import (
	"cmp"
	"slices"

	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/platform/hide"
	"github.com/waybill-project/waybill/internal/report/health"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/webhook/channel"
)

// Endpoint is an endpoint or a callback host with its findings.
type Endpoint struct {
	health.Report
	Queue history.Queue
	// Findings come the most pressing first. There is always one.
	Findings []Finding
}

func diagnoseEndpoint(r health.Report, queue history.Queue, news ...Finding) Endpoint {
	e := Endpoint{Report: r, Queue: queue}
	blocked := r.State != health.Paused && r.State != health.Disabled && queue.Head != nil && queue.Head.Failures > 0
	if blocked {
		e.Findings = append(e.Findings, e.blockedQueue())
	}
	if queue.AskedToWait && r.Status == endpoint.Active {
		e.Findings = append(e.Findings, e.askedToWait())
	}
	if queue.Unconverted > 0 && r.Status == endpoint.Active {
		e.Findings = append(e.Findings, e.unconverted())
	}
	if r.Dropped != nil {
		e.Findings = append(e.Findings, e.failingFilter())
	}
	if e.needsRecovery(blocked) {
		e.Findings = append(e.Findings, e.undelivered())
	} else if queue.RecoveryID != nil {
		e.Findings = append(e.Findings, e.recovering())
	}
	// "Healthy" would contradict a finding above, and "failing" a test that has passed.
	switch {
	case r.State == health.Paused && queue.ExpiresAt != nil:
		e.Findings = append(e.Findings, OfExpiringPause(r.Endpoint.ID, queue.Holds, *queue.ExpiresAt, r.Now))
	case r.Failures != nil && r.PassedTest() && r.State != health.Paused && r.State != health.Disabled:
		if !e.Has(Undelivered) {
			e.Findings = append(e.Findings, e.testPassed())
		}
	case r.State != health.Healthy || !slices.ContainsFunc(e.Findings, func(f Finding) bool { return f.Kind != Recovering }):
		e.Findings = append(e.Findings, e.condition())
	}
	e.Findings = slices.Concat(e.Findings, e.expiringCertificates(), news)
	slices.SortStableFunc(e.Findings, func(a, b Finding) int { return cmp.Compare(e.urgency(a), e.urgency(b)) })
	return e
}

// Has reports whether one of the findings is of the kind.
func (e Endpoint) Has(kind Kind) bool {
	return slices.ContainsFunc(e.Findings, func(f Finding) bool { return f.Kind == kind })
}

// Message is the health state as a sentence, unless that would call an endpoint
// healthy whose filter has dropped events.
func (e Endpoint) Message() string {
	switch {
	case e.State == health.Healthy && e.Dropped != nil:
		return e.failingFilter().Headline.String()
	case e.State == health.Healthy && e.Backlog != nil && e.Backlog.FilterFailures > 0:
		return e.undelivered().Headline.String()
	}
	return e.Health.Message
}

func (e Endpoint) finding(kind Kind, verdict Verdict, step Step, headline Text) Finding {
	subject := Subject{Kind: id.Endpoint, ID: e.Endpoint.ID, Callback: e.Endpoint.Callback}
	return Finding{Kind: kind, Verdict: verdict, Step: step, Subject: subject, Headline: headline, to: e.Endpoint.Target}
}

// HeadMayPass reports whether the receiver has accepted something since it last failed the head of its queue.
func (e Endpoint) HeadMayPass() bool {
	failure := e.Queue.Head.LastFailure
	return failure == nil || e.PassedTest() || e.Queue.Head.Key == "" && e.LastSuccessAt != nil && e.LastSuccessAt.After(failure.SentAt)
}

func (e Endpoint) blockedQueue() Finding {
	head := e.Queue.Head
	f := e.finding(QueueBlocked, Theirs, Fix, say("Its queue is blocked, with {} waiting behind one that has not been delivered.",
		cappedEvents(head.Behind, history.BlockedCap)))
	rest := "Nothing else is sent"
	if head.Key != "" {
		f.Headline = say("The ordering key {} is blocked, with {} waiting behind one that has not been delivered.", code(head.Key), cappedEvents(head.Behind, history.BlockedCap))
		rest = "Other keys go on, and this one waits"
	}
	f.add(AheadOfOthers, "This endpoint takes "+inOrder(head.Key)+", and {} has failed {}. "+rest+" until it is accepted, skipped or out of attempts.",
		link(Subject{Kind: id.Delivery, ID: head.DeliveryID}, head.EventType+" "+head.EventID), count(head.Failures, "attempt", "attempts"))
	if head.LastFailure != nil {
		f.add(General, "Its last attempt got {}.", badge(head.LastFailure.Outcome))
	}
	if others := e.Queue.Blocked - head.Behind; others > 0 && e.Queue.Blocked < history.BlockedCap {
		f.add(General, "{} of other keys {} waiting too.", count(others, "event", "events"), agree(others, "is", "are"))
	} else if others > 0 {
		f.add(General, "Events of other keys are waiting too.")
	}
	f.blameHead(e.Queue)
	return f
}

func (e Endpoint) askedToWait() Finding {
	f := e.finding(AskedToWait, Theirs, Wait, say("This endpoint asked us to wait, so its events are held until {}.", second(*e.Queue.RetryAfterUntil)))
	f.add(General, "It answered with Retry-After. Waiting spends no attempt. A test or a replay goes at once, and ends the wait if it succeeds.")
	return f
}

func (e Endpoint) failingFilter() Finding {
	f := e.finding(FilterFailing, NotSubscribed, Edit, say("This endpoint's filter is failing, and dropping events."))
	f.Mends = hide.Filters
	f.add(General, "It has failed on {} since {}, and {} not sent.",
		cappedEvents(e.Dropped.Events, health.FilterErrorSample), minute(e.Dropped.Since), agree(e.Dropped.Events, "that was", "those were"))
	f.add(QuotesPayload, "On {}, the error was: {}", link(Subject{Kind: id.Event, ID: e.Dropped.EventID}, "the latest"), code(e.Dropped.Error))
	f.add(General, "Change the filter so that it gives true or false for every event. Recover then sends those that the new one takes.")
	return f
}

func (e Endpoint) testPassed() Finding {
	f := e.finding(TestPassed, "", Wait, say("A test has passed, after deliveries had failed."))
	f.add(General, "Deliveries failed from {} to {}. The test was at {}, and no event has been sent since.",
		minute(*e.FailingSince), minute(*e.LastFailureAt), minute(*e.TestedAt))
	e.addDisableWarning(&f)
	return f
}

// condition describes the health state, with its cause and the one next step.
func (e Endpoint) condition() Finding {
	f := e.finding(Condition, "", Nothing, say("{}", plain(e.Health.Message)))
	switch {
	case e.State == health.Disabled:
		f.Verdict, f.Step = SwitchedOff, Enable
		f.add(General, "New events are skipped, not queued. Once it is enabled, you can recover what it missed.")
		if e.Backlog != nil {
			f.add(General, "So far that is {}.", e.backlogSize())
		}
	case e.State == health.Paused:
		f.Verdict, f.Step = SwitchedOff, Resume
		f.add(General, "Events are held for as long as we keep them, unless they go stale. They are sent when you resume{}.", unlessHeld(e.Queue.Holds))
	case e.Failures != nil:
		e.addFailures(&f)
	case e.State == health.NoTraffic && e.LastSuccessAt == nil && !e.Endpoint.Callback:
		e.addWhyNoTraffic(&f)
	case e.State == health.Degraded:
		f.add(General, "The latest attempt succeeded.")
	case e.State == health.Slow:
		f.Step = Fix
		f.add(General, "A little slower, and its requests will time out. Store the event, answer, then do the work.")
	case e.LastSuccessAt != nil:
		f.add(General, "Its latest delivery succeeded at {}.", second(*e.LastSuccessAt))
		if !e.Published.Untried && channel.FindNearMiss(e.Endpoint.Channels, e.Published.MissedChannels) != nil {
			f.Headline = say("Only the letter case of a channel has kept the latest events from this endpoint.")
			e.addMissedChannels(&f)
		}
	}
	return f
}

func (e Endpoint) addWhyNoTraffic(f *Finding) {
	subscribed := slices.ContainsFunc(e.Published.Types, func(name string) bool { return eventtype.Matches(e.Endpoint.EventTypes, name) })
	switch {
	case e.Endpoint.Alerts:
		f.add(General, "It gets an alert when another endpoint has failed for an hour or for three days, is disabled, or works again. It gets no events.")
	case len(e.Published.Types) == 0 && !e.WholeHistory:
		f.add(General, "No event has been published in the time that we keep them. It will get the next one that matches.")
	case len(e.Published.Types) == 0:
		f.add(General, "No event has been published since it was added. It will get the first one that matches.")
	case !subscribed:
		f.Verdict, f.Step = NotSubscribed, Edit
		f.add(General, "None of the latest events matches its subscriptions, which are {}. Published since it was added: {}.",
			names(e.Endpoint.EventTypes), names(e.Published.Types))
	case e.Published.MissedChannels != nil:
		e.addMissedChannels(f)
	case e.Backlog != nil || e.Dropped != nil || e.Queue.Unconverted > 0:
		// Another finding says why.
	case len(e.Queue.HeldTypes) > 0:
		f.add(General, "Its subscriptions match events that are being published. Those that we are holding are sent when that ends.")
	case e.Published.Untried:
		f.add(General, "The events that match its subscriptions were published before its settings were last saved. An event's page says why it was not sent.")
	case e.Endpoint.Filter != "":
		f.add(General, "Its subscriptions match events that are being published, and its filter has let none through. An event's page says what the filter did.")
	default:
		f.add(General, "Its subscriptions match events that are being published, so the next one will be sent{}.", unlessHeld(e.Queue.Holds))
	}
}

func (e Endpoint) addMissedChannels(f *Finding) {
	f.Verdict, f.Step = NotSubscribed, Edit
	f.add(General, "It takes only events in {} {}. The latest that match its subscriptions are in {}.",
		agree(len(e.Endpoint.Channels), "the channel", "the channels"), names(e.Endpoint.Channels), channels(e.Published.MissedChannels))
	if miss := channel.FindNearMiss(e.Endpoint.Channels, e.Published.MissedChannels); miss != nil {
		f.Lines = append(f.Lines, Line{General, letterCase(*miss)})
	}
}
