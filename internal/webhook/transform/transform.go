// Package transform makes the body that an endpoint is sent in place of the payload.
//
// Bodies are not stored. A past attempt's is made again from its event, so a
// Transform must give the same bytes for the same event in every release.
package transform

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/fair"
	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/webhook/expression"
)

// MaxExpressionBytes is the longest expression that can be saved.
const MaxExpressionBytes = 4096

// Transform has an Expression in CEL or a Format. With neither, the body is the payload.
type Transform struct {
	Expression string
	Format     Format
}

// Of reads a Transform as it is stored.
func Of(expression, format string) Transform { return Transform{expression, Format(format)} }

// Check checks what someone typed, and returns it as it should be stored.
func Check(typedExpression, typedFormat string) (t Transform, err error) {
	if t.Expression, err = input.Text("transform", typedExpression, MaxExpressionBytes); err != nil {
		return Transform{}, err
	}
	if strings.TrimSpace(typedFormat) != "" {
		if t.Format, err = input.Choice("format", typedFormat, Formats...); err != nil {
			return Transform{}, err
		}
	}
	if t.Expression == "" {
		return t, nil
	}
	if t.Format != "" {
		return Transform{}, fault.Invalid("transform", "cannot be used together with the format %s; empty one of the two", t.Format)
	}
	if err := expression.Transform.Check(t.Expression); err != nil {
		return Transform{}, fault.Invalid("transform", "%v", err)
	}
	return t, nil
}

// IsSet reports whether the body differs from the payload.
func (t Transform) IsSet() bool { return t != Transform{} }

// ID is a hash of the Transform, or nil if it is not set.
func (t Transform) ID() *int64 {
	if !t.IsSet() {
		return nil
	}
	sum := sha256.Sum256([]byte(string(t.Format) + "\n" + t.Expression))
	return new(int64(binary.BigEndian.Uint64(sum[:])>>1 | 1))
}

// ContentType is empty where it is the usual one.
func (t Transform) ContentType() string {
	if t.Format == CloudEvents {
		return "application/cloudevents+json"
	}
	return ""
}

// Event is what a body is made from. Its ID is that of the webhook-id header.
type Event struct {
	AccountID, ID, Type string
	CreatedAt           time.Time
	Payload             []byte
	// Alert is true if the payload is an Alert.
	Alert bool
}

// MaxBodyBytes is the largest body that may be made from a payload of the given size.
func MaxBodyBytes(payloadBytes int) int { return 2*payloadBytes + 32<<10 }

// Body is the result of a Transform on one event.
type Body struct {
	Bytes []byte
	// Error says why there are no Bytes, in one line that is fit to store and to show.
	Error string
}

// Apply makes an event's body, in its account's turn at the cores. It returns an
// error only if ctx ends first.
func (t Transform) Apply(ctx context.Context, e Event) (body Body, err error) {
	switch {
	case t.Expression != "":
		err = fair.Decode(ctx, e.AccountID, expression.Memory(e.Payload), func() error {
			event := expression.NewEvent(e.Type, e.Payload)
			event.ID, event.CreatedAt = e.ID, e.CreatedAt
			var failure error
			if body.Bytes, failure = expression.Transform.Body(t.Expression, event, MaxBodyBytes(len(e.Payload))); failure != nil {
				body.Error = failure.Error()
			}
			return nil
		})
	case t.Format != "":
		err = fair.Scan(ctx, e.AccountID, len(e.Payload), func() error {
			body = t.Format.apply(e)
			return nil
		})
	default:
		body.Bytes = e.Payload
	}
	return body, err
}
