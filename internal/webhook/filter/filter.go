// Package filter decides whether an endpoint wants an event, by an expression
// in CEL over the event's type and payload. It does no I/O.
package filter

import (
	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/webhook/expression"
)

// MaxBytes is the longest filter that can be saved.
const MaxBytes = 2048

// Event is what filters look at. It is safe for concurrent use.
type Event = expression.Event

// NewEvent keeps the payload, and indexes it when a filter first reads it.
func NewEvent(eventType string, payload []byte) *Event {
	return expression.NewEvent(eventType, payload)
}

// Memory is about the most that an Event takes while filters read it.
func Memory(payload []byte) int { return expression.Memory(payload) }

// Check checks a filter that someone typed, and returns it as it should be
// stored. An empty one is no filter.
func Check(typed string) (string, error) {
	filter, err := input.Text("filter", typed, MaxBytes)
	if err != nil || filter == "" {
		return "", err
	}
	if err := expression.Filter.Check(filter); err != nil {
		return "", fault.Invalid("filter", "%v", err)
	}
	return filter, nil
}

// Matches reports whether the event passes a filter that Check returned. An
// error is one short line, fit to store and to show to the filter's author.
func Matches(filter string, e *Event) (bool, error) {
	if filter == "" {
		return true, nil
	}
	return expression.Matches(filter, e)
}
