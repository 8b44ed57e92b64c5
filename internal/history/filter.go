package history

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/attempt"
	"github.com/waybill-project/waybill/internal/auth"
	"github.com/waybill-project/waybill/internal/fault"
	"github.com/waybill-project/waybill/internal/id"
	"github.com/waybill-project/waybill/internal/input"
	"github.com/waybill-project/waybill/internal/keyset"
	"github.com/waybill-project/waybill/internal/store"
)

// Period bounds a list by when its events were published, as typed. Since is
// included and Until is not; either may be empty.
type Period struct {
	Since, Until string
}

// Between is the Period with these bounds. Either may be nil.
func Between(since, until *time.Time) (p Period) {
	if since != nil {
		p.Since = since.UTC().Format(time.RFC3339Nano)
	}
	if until != nil {
		p.Until = until.UTC().Format(time.RFC3339Nano)
	}
	return p
}

// Parse reads the bounds. An empty one is nil.
func (p Period) Parse() (since, until *time.Time, err error) {
	if since, err = input.Time("since", p.Since); err == nil {
		until, err = input.Time("until", p.Until)
	}
	if since != nil && until != nil && until.Before(*since) {
		err = fault.Invalid("until", "is before the start of the range")
	}
	return since, until, err
}

// window narrows a page's window to the period, and returns the period's start.
func (p Period) window(request keyset.Request) (keyset.Window, time.Time, error) {
	window, err := request.Window()
	if err != nil {
		return window, time.Time{}, err
	}
	since, until, err := p.Parse()
	if until != nil && !until.After(window.Before.Time()) {
		window.Before = keyset.At(until.Add(time.Microsecond-1), "")
	}
	return window, *cmp.Or(since, &time.Time{}), err
}

// DeliveryFilter narrows a list of deliveries, as typed. Empty fields match all.
type DeliveryFilter struct {
	EndpointID, EventID, EventType, State string
	// Cause is a status other than 2xx, or a failure kind, that some attempt met.
	Cause string
	Period
	// WithoutTests holds only together with the states failed, retrying and skipped.
	WithoutTests bool
}

func (f DeliveryFilter) clean() (_ DeliveryFilter, err error) {
	f.EndpointID, f.EventID, f.EventType = id.Clean(f.EndpointID), id.Clean(f.EventID), strings.TrimSpace(f.EventType)
	if f.State = strings.TrimSpace(f.State); f.State != "" {
		state, err := input.Choice("state", f.State, States...)
		if f.State = string(state); err != nil {
			return f, err
		}
	}
	f.Cause = strings.NewReplacer(" ", "_", "-", "_").Replace(input.Fold(f.Cause))
	if outcome, known := causeOutcome(f.Cause); f.Cause != "" && (!known || outcome.Succeeded()) {
		return f, fault.Invalid("cause", "%.40q is neither a status other than 2xx, such as 502, nor a failure kind, such as read_timeout", f.Cause)
	}
	return f, nil
}

func causeOutcome(cause string) (attempt.Outcome, bool) {
	if status, err := strconv.Atoi(cause); err == nil && len(cause) == 3 {
		return attempt.Outcome{Status: new(int32(status))}, status >= 100 && status <= 599
	}
	kind := attempt.FailureKind(cause)
	return attempt.Outcome{FailureKind: &kind}, slices.Contains(attempt.FailureKinds, kind)
}

// Causes lists the statuses other than 2xx and the failure kinds that an account has met.
func Causes(ctx context.Context, db *store.DB, scope auth.Scope) ([]attempt.Outcome, error) {
	causes, err := db.ListCauses(ctx, scope.Account())
	outcomes := make([]attempt.Outcome, len(causes))
	for i, cause := range causes {
		outcomes[i], _ = causeOutcome(cause)
	}
	return outcomes, err
}
