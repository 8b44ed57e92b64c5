// Package diagnosis turns history into findings: what happened, whose problem it
// is, and what to do next. Pages, mail, the API and support replies show these
// findings, and decide nothing themselves.
package diagnosis

import (
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/platform/hide"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
	"github.com/waybill-project/waybill/internal/webhook/cloud"
)

// Finding is one conclusion, in words that are fit for the customer.
type Finding struct {
	Kind    Kind
	Verdict Verdict
	Step    Step
	Subject Subject

	Headline Text
	// Lines give the evidence, and then the step.
	Lines []Line
	// Mends is the part of the endpoint's settings that its step changes, if an operator can hide that.
	Mends hide.Part
	// mayBeFirewall is true if a firewall could be the cause, so that Sources should list our addresses.
	mayBeFirewall bool
	// to is where its endpoint's events go, in whose language it gives advice.
	to cloud.Target
}

// Kind says what happened.
type Kind string

// The findings about a delivery. It has exactly one.
const (
	Delivered Kind = "delivered"
	Sending   Kind = "on_its_way"
	Withdrawn Kind = "withdrawn"
	Stale     Kind = "stale"
	Held      Kind = "held"
	InQueue   Kind = "in_queue"
	Retrying  Kind = "retrying"
	NeedsFix  Kind = "needs_fix"
	// Replaying is a delivery with no automatic attempt left, and a replay queued.
	Replaying Kind = "replaying"
	Failed    Kind = "failed"
	Skipped   Kind = "skipped"
	Expired   Kind = "expired"
)

// The findings about an endpoint. It has one or more.
const (
	// Condition is the endpoint's health state, as a sentence.
	Condition Kind = "health"
	// TestPassed replaces the Condition of a failing endpoint whose test has since passed.
	TestPassed    Kind = "test_passed"
	Undelivered   Kind = "undelivered"
	QueueBlocked  Kind = "queue_blocked"
	FilterFailing Kind = "filter_failing"
	Recovering    Kind = "recovering"
	// AskedToWait is an endpoint whose Retry-After has not passed yet.
	AskedToWait         Kind = "asked_to_wait"
	CertificateExpiring Kind = "certificate_expiring"
	// EventsExpiring replaces the Condition of a paused endpoint whose held events are near the end of their retention.
	EventsExpiring Kind = "events_expiring"
)

// The findings about events, and about an account.
const (
	Unsent    Kind = "unsent"
	QueueLate Kind = "queue_late"
	Quiet     Kind = "quiet"
	Summary   Kind = "summary"
)

// The findings about payloads and their schemas. Only staff see them.
const (
	SchemaMismatch Kind = "schema_mismatch"
	SchemaRejected Kind = "schema_rejected"
)

// Verdict says whose problem it is. It is empty for an endpoint that has none.
type Verdict string

// The verdicts.
const (
	Ours             Verdict = "ours"
	Theirs           Verdict = "theirs"
	SwitchedOff      Verdict = "switched_off"
	NotSubscribed    Verdict = "not_subscribed"
	NothingPublished Verdict = "nothing_published"
	Unknown          Verdict = "unknown"
	// RanOutOfTime is for an event that went stale while it waited its turn.
	RanOutOfTime Verdict = "stale"
	// WithdrawnByUs is for an event that the operator withdrew, which leaves nothing to fix.
	WithdrawnByUs Verdict = "withdrawn"
	OnItsWay      Verdict = "on_its_way"
	AllDelivered  Verdict = "all_delivered"
)

// verdictOrder lists the verdicts, the most pressing first.
var verdictOrder = []Verdict{Ours, Theirs, SwitchedOff, NotSubscribed, NothingPublished, RanOutOfTime, Unknown, WithdrawnByUs, OnItsWay, AllDelivered}

// Step is what the customer should do next.
type Step string

// The steps.
const (
	Nothing Step = "nothing"
	Wait    Step = "wait"
	// Fix is a change to the receiver, or to its URL.
	Fix     Step = "fix"
	Replay  Step = "replay"
	Recover Step = "recover"
	// Watch is for a recovery that is running.
	Watch         Step = "watch"
	Resume        Step = "resume"
	Enable        Step = "enable"
	Edit          Step = "edit"
	SendElsewhere Step = "send_elsewhere"
)

// Subject is a thing that has a page.
type Subject struct {
	Kind id.Kind
	// ID is empty for the account's whole list of that kind.
	ID string
	// Callback is true if the endpoint is a callback host.
	Callback bool
}

// Line is a sentence or two of a finding.
type Line struct {
	Topic Topic
	Text  Text
}

// Topic lets a page style a line, or put a button beside it.
type Topic int

// The topics.
const (
	General Topic = iota
	// LastResult says how the latest attempt ended. A page that lists the attempts leaves it out.
	LastResult
	Cause
	NextAttempt
	Delay
	BehindOthers
	AheadOfOthers
	DisableWarning
	// QuotesPayload is a line with text that may repeat a part of a payload.
	QuotesPayload
	// Repair says how to send a delivery again.
	Repair
	// PolicyToPaste ends with an access policy.
	PolicyToPaste
)

// Hiding returns the finding for a customer who is not offered these parts.
func (f Finding) Hiding(parts hide.Parts) Finding {
	if parts.Has(f.Mends) {
		f.Lines = slices.Clip(f.Lines)
		f.add(General, "Only our support can change the {}, so ask them.", plain(strings.TrimSuffix(string(f.Mends), "s")))
	}
	return f
}

func (f *Finding) add(topic Topic, sentence string, parts ...Part) {
	f.Lines = append(f.Lines, Line{topic, say(sentence, parts...)})
}

// addAfter is add for a sentence that follows another in its line.
func (f *Finding) addAfter(topic Topic, first Text, sentence string, parts ...Part) {
	f.Lines = append(f.Lines, Line{topic, slices.Concat(first, say(" "+sentence, parts...))})
}

// addAdvice adds the advice for an outcome, after the words that lead to it.
func (f *Finding) addAdvice(topic Topic, lead string, o attempt.Outcome) {
	f.add(topic, "{}", plain(lead+Advice(f.to.Kind, o)))
	f.addPolicy(o)
	f.mayBeFirewall = mayBeFirewall(o)
	if mayBeTransform(o) {
		f.Mends = hide.Transforms
	}
}

// Says reports whether the finding has a line on the topic.
func (f Finding) Says(topic Topic) bool {
	return slices.ContainsFunc(f.Lines, func(l Line) bool { return l.Topic == topic })
}

// Brief is the headline with the cause, for a row that leads to the whole finding.
func (f Finding) Brief() string {
	sentences := []string{f.Headline.String()}
	for _, line := range f.Lines {
		if line.Topic == Cause || line.Topic == Delay || line.Topic == BehindOthers || line.Topic == Repair {
			sentences = append(sentences, line.Text.String())
		}
	}
	return strings.Join(sentences, " ")
}

// String is the whole finding as one paragraph, with its times in UTC.
func (f Finding) String() string {
	sentences := []string{f.Headline.String()}
	for _, line := range f.Lines {
		sentences = append(sentences, line.Text.String())
	}
	return strings.Join(sentences, " ")
}
