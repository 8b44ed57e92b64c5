// Package history reads what was published and what happened to it. Nothing
// here is stored as a state: it is derived from attempts and owed sends.
package history

import (
	"cmp"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/report/incident"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
	"github.com/waybill-project/waybill/internal/webhook/retry"
	"github.com/waybill-project/waybill/internal/webhook/shape"
)

// State is where a delivery stands. The view delivery_states defines it.
type State string

// The states, in the order in which they are tested.
const (
	Delivered State = "delivered"
	Withdrawn State = "withdrawn"
	Stale     State = "stale"
	Held      State = "held"
	Pending   State = "pending"
	Retrying  State = "retrying"
	Failed    State = "failed"
	Expired   State = "expired"
	Skipped   State = "skipped"
)

// States lists every State.
var States = []State{Delivered, Withdrawn, Stale, Held, Pending, Retrying, Failed, Expired, Skipped}

// Delivery is one event to one destination, with all that happened to it.
type Delivery struct {
	ID, EventID, EventType string
	CreatedAt              time.Time
	Destination            endpoint.Destination
	State                  State
	// Test is true for a test event.
	Test bool
	// RequestedBy is set if a person, and not publishing, made the delivery.
	RequestedBy *string
	// Policy is the retry policy as it stood when the event was published.
	Policy retrypolicy.Version
	// StaleAt is when its event's time runs out. It may be nil.
	StaleAt *time.Time
	// Attempts come oldest first.
	Attempts []Attempt
	// Next is the automatic send that is owed, if any.
	Next *Next
	// Replay is the replay that is owed, if any.
	Replay *Replay
}

// Next is a delivery's automatic send, as it stands in owed_sends.
type Next struct {
	Number int
	DueAt  time.Time
	// Sending is true while the request is in flight.
	Sending bool
	// Blocked is true while it waits behind an earlier event in an ordered queue.
	// DueAt is then meaningless.
	Blocked bool
	// LeasedAt is set while it is Sending.
	LeasedAt *time.Time
	// RetryAfterUntil is set while the endpoint's Retry-After keeps it waiting past DueAt.
	RetryAfterUntil *time.Time
	// Key is its ordering key, if the endpoint orders by key.
	Key string
}

// LeavesAt is the earliest that the send can leave.
func (n Next) LeavesAt() time.Time { return *cmp.Or(n.RetryAfterUntil, &n.DueAt) }

// Replay is a replay that has been asked for and has no result yet.
type Replay struct {
	RequestedBy string
	DueAt       time.Time
	Sending     bool
	// Held is true while the operator's hold has set it aside. DueAt is then meaningless.
	Held bool
}

// Attempt is one request sent.
type Attempt struct {
	ID      string
	Trigger attempt.Trigger
	// Number and Of are nil unless the attempt is automatic.
	Number, Of  *int32
	RequestedBy *string
	URL         string
	SentAt      time.Time
	attempt.Outcome
	// NextAttemptAt is the due time that was set when this attempt failed.
	NextAttemptAt *time.Time
	// TransformID names the transform that made its body. It may be nil.
	TransformID *int64
	// Version is the one that its request named, and DowngradeIDs name what stepped the payload down to it.
	Version      shape.Version
	DowngradeIDs []int64
	// Sample marks an attempt that the demo made up.
	Sample bool
}

// EndedAt is when the attempt got its status or failed. The gap runs from here.
func (a Attempt) EndedAt() time.Time {
	if a.Duration == nil {
		return a.SentAt
	}
	return a.SentAt.Add(*a.Duration)
}

// NextAttemptAt is when the next automatic attempt is due. It is nil when none is
// owed, while it is held, and while the send is blocked.
func (d Delivery) NextAttemptAt() *time.Time {
	if d.Next == nil || d.State == Held || d.Next.Blocked {
		return nil
	}
	return &d.Next.DueAt
}

// Forecast lists the automatic attempts still to come, should each one fail.
func (d Delivery) Forecast() []retry.Planned {
	if d.NextAttemptAt() == nil {
		return nil
	}
	return slices.DeleteFunc(d.Policy.Forecast(d.Next.Number, d.Next.LeavesAt()), func(p retry.Planned) bool { return d.StaleBy(p.Expected) })
}

// StaleBy reports whether its event's time will have run out.
func (d Delivery) StaleBy(t time.Time) bool { return d.StaleAt != nil && !t.Before(*d.StaleAt) }

// Wait is the gap that follows a failed automatic attempt.
type Wait struct {
	Length time.Duration
	// Reason says why it has that length.
	Reason string
}

// WaitAfter describes the gap that was set when an attempt failed. It is nil
// if no automatic attempt followed from it.
func (d Delivery) WaitAfter(a Attempt) *Wait {
	if a.Number == nil || a.NextAttemptAt == nil {
		return nil
	}
	length := a.NextAttemptAt.Sub(a.EndedAt())
	if a.FailedWith(attempt.Interrupted) && !a.Unreadable() {
		return &Wait{length, "the interruption was ours"}
	}
	if a.FailedWith(attempt.Proxy) {
		return &Wait{length, "our proxy failed, so the attempt keeps its number"}
	}
	return &Wait{length, d.Policy.GapReason(int(*a.Number), length, a.RetryAfter)}
}

// Waiting describes the gap before the automatic attempt that is owed. It is
// nil if none is, and before the first.
func (d Delivery) Waiting() *Wait {
	for _, a := range slices.Backward(d.Attempts) {
		if a.Number != nil && d.Next != nil {
			return d.WaitAfter(a)
		}
	}
	return nil
}

// Latest is the attempt sent last, or nil.
func (d Delivery) Latest() *Attempt {
	if len(d.Attempts) == 0 {
		return nil
	}
	return &d.Attempts[len(d.Attempts)-1]
}

// SentTo is the URL that the delivery last went to or, if a send is queued or none was made, its destination's present one.
func (d Delivery) SentTo() string {
	if d.Latest() == nil || d.Next != nil || d.Replay != nil {
		return d.Destination.URL
	}
	return d.Latest().URL
}

// AsFailure gives one of its attempts as an incident may explain it.
func (d Delivery) AsFailure(a Attempt) incident.Failure {
	return incident.Failure{SentAt: a.SentAt, URL: a.URL, EventType: d.EventType, Outcome: a.Outcome}
}

// FirstSuccess is the attempt that delivered the event, or nil.
func (d Delivery) FirstSuccess() *Attempt {
	for i := range d.Attempts {
		if d.Attempts[i].Succeeded() {
			return &d.Attempts[i]
		}
	}
	return nil
}
