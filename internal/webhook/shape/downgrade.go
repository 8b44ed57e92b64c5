package shape

import (
	"context"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fair"
	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/webhook/expression"
	"github.com/waybill-project/waybill/internal/webhook/transform"
)

// MaxDowngradeBytes is the longest expression that can be saved.
const MaxDowngradeBytes = 16 << 10

// Downgrade turns a payload of its version into that of the version before. Bodies
// are not stored, so it must give the same bytes for the same payload in every release.
type Downgrade struct {
	ID      int64
	Version Version
	// EventType is in lower case.
	EventType, Expression string
}

// CheckDowngrade checks an expression that the operator typed, and returns it as it should be stored.
func CheckDowngrade(typed string) (string, error) {
	text, err := input.Text("downgrade", typed, MaxDowngradeBytes)
	if err != nil {
		return "", err
	}
	if text == "" {
		return "", fault.Invalid("downgrade", `is required; it turns this version's payload into the one before, as in payload.rename("amount", "total")`)
	}
	if err := expression.Downgrade.Check(text); err != nil {
		return "", fault.Invalid("downgrade", "%v", err)
	}
	return text, nil
}

// Downgrades come the newest version first, which is the order that they run in.
type Downgrades []Downgrade

// Between returns those that take a type's payload from one version down to another.
func (steps Downgrades) Between(eventType string, from, to Version) (between Downgrades) {
	for _, d := range steps {
		if to < d.Version && d.Version <= from && d.EventType == strings.ToLower(eventType) {
			between = append(between, d)
		}
	}
	return between
}

// Failure is a downgrade that gave no payload.
type Failure struct {
	Downgrade
	// Cause is one line, which can quote the payload.
	Cause string
}

// Run steps a payload down. The caller has a turn at the cores, with expression.Memory of the payload.
func (steps Downgrades) Run(payload []byte) ([]byte, *Failure) {
	limit := transform.MaxBodyBytes(len(payload))
	for _, d := range steps {
		var err error
		if payload, err = expression.Downgrade.Body(d.Expression, expression.NewEvent(d.EventType, payload), limit); err != nil {
			return nil, &Failure{d, err.Error()}
		}
	}
	return payload, nil
}

// Apply is Run in an account's turn at the cores. It returns an error only if ctx ends first.
func (steps Downgrades) Apply(ctx context.Context, accountID string, payload []byte) (older []byte, failure *Failure, err error) {
	if len(steps) == 0 {
		return payload, nil, nil
	}
	err = fair.Decode(ctx, accountID, expression.Memory(payload), func() error {
		older, failure = steps.Run(payload)
		return nil
	})
	return older, failure, err
}
