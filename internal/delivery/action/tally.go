package action

// Tally is what has become of an action's members.
type Tally struct {
	Total int64
	// Worked were delivered, withdrawn, erased or published to. Passed needed nothing by their turn.
	Worked, Failed, Passed int64
}

// Done counts the members that have had their turn.
func (t Tally) Done() int64 { return t.Worked + t.Failed + t.Passed }

// Remaining counts those that have no result yet or, after an early end, never had their turn.
func (t Tally) Remaining() int64 { return t.Total - t.Done() }

// Outcome is what the tally proves about an action.
type Outcome int

// Only AllWorked is a success.
const (
	UnderWay Outcome = iota + 1
	WasCancelled
	// StoppedEarly is of an action with a recovery that ended before its last member.
	StoppedEarly
	NoneWorked
	SomeFailed
	NothingToDo
	AllWorked
)

// Outcome says how the action stands.
func (a Action) Outcome() Outcome {
	switch {
	case a.State == Running:
		return UnderWay
	case a.State == Cancelled:
		return WasCancelled
	case a.Failed > 0 && a.Worked == 0:
		return NoneWorked
	case a.Remaining() > 0:
		return StoppedEarly
	case a.Failed > 0:
		return SomeFailed
	case a.Worked == 0:
		return NothingToDo
	}
	return AllWorked
}

// Standing is the state in which a count found a delivery, or why it left the delivery out.
type Standing string

// FilterFailed is a member that has no delivery yet: a filter failed on its event, and the present filter takes it.
const FilterFailed Standing = "filter_failed"

// The reasons for leaving out.
const (
	Withdrawn Standing = "withdrawn"
	Stale     Standing = "stale"
	// Inactive is of an endpoint that is paused, disabled or deleted.
	Inactive  Standing = "inactive"
	Suspended Standing = "suspended"
	OnHold    Standing = "on_hold"
	// DeliveredSince got a 2xx after the asker saw it.
	DeliveredSince Standing = "delivered_since"
	// Taken is a member of a replay or a recovery that is still running.
	Taken Standing = "taken"
	// These three are events on which a filter failed. The present one refuses them, fails too, or was not tried.
	FilterRefuses    Standing = "filter_refuses"
	FilterStillFails Standing = "filter_still_fails"
	FilterNotTried   Standing = "filter_not_tried"
)

// Standings counts what matched by its standing.
type Standings map[Standing]int64
