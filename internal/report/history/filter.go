package history

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// windowIn narrows a page's window to the period, and returns the period's start.
func windowIn(p input.Period, request keyset.Request) (keyset.Window, time.Time, error) {
	window, err := request.Window()
	if err != nil {
		return window, time.Time{}, err
	}
	since, until, err := p.Parse()
	if err != nil {
		return window, time.Time{}, err
	}
	if until != nil && !until.After(window.Before.Time()) {
		window.Before = keyset.At(until.Add(time.Microsecond-1), "")
	}
	return window, *cmp.Or(since, &time.Time{}), nil
}

// DeliveryFilter narrows a list of deliveries, as typed. Empty fields match all.
type DeliveryFilter struct {
	EndpointID, EventID, State string
	// EventType is a name, or a family such as "order.*".
	EventType string
	// Cause is a status other than 2xx, a failure kind or "refused", that some attempt met.
	Cause string
	input.Period
	// WithoutTests leaves out test events. It works only with the states failed, retrying and skipped.
	WithoutTests bool
}

func (f DeliveryFilter) clean() (_ DeliveryFilter, err error) {
	f.EndpointID, f.EventID = id.Clean(f.EndpointID), id.Clean(f.EventID)
	if f.EventType, err = eventtype.Filter("event_type", f.EventType); err != nil {
		return f, err
	}
	if f.State = strings.TrimSpace(f.State); f.State != "" {
		state, err := input.Choice("state", f.State, States...)
		if err != nil {
			return f, err
		}
		f.State = string(state)
	}
	f.Cause = strings.NewReplacer(" ", "_", "-", "_").Replace(input.Fold(f.Cause))
	if outcome, known := causeOutcome(f.Cause); f.Cause != "" && (!known || outcome.Succeeded()) {
		return f, fault.Invalid("cause", "%.40q is neither a status other than 2xx, such as 502, nor a failure kind, such as read_timeout, nor refused", f.Cause)
	}
	return f, nil
}

// String puts the filter in words, for the audit log.
func (f DeliveryFilter) String() string {
	var parts []string
	for _, part := range [][2]string{
		{"state", f.State}, {"endpoint", f.EndpointID}, {"event", f.EventID}, {"event type", f.EventType},
		{"an attempt got", f.Cause}, {"published from", f.Since}, {"published until", f.Until},
	} {
		if value := strings.TrimSpace(part[1]); value != "" {
			parts = append(parts, fmt.Sprintf("%s %.255s", part[0], value))
		}
	}
	return "Filters: " + cmp.Or(strings.Join(parts, ", "), "none")
}

func causeOutcome(cause string) (attempt.Outcome, bool) {
	if status, err := strconv.Atoi(cause); err == nil && len(cause) == 3 {
		return attempt.Outcome{Status: new(int32(status))}, status >= 100 && status <= 599
	}
	if cause == attempt.Refused {
		return attempt.Outcome{Status: new(int32(http.StatusOK)), Refusal: new(attempt.UnnamedRefusal)}, true
	}
	kind := attempt.FailureKind(cause)
	return attempt.Outcome{FailureKind: &kind}, slices.Contains(attempt.FailureKinds, kind)
}

// Causes lists the statuses other than 2xx, the failure kinds, and "refused", that an account's attempts have had.
func Causes(ctx context.Context, db *store.DB, scope auth.Scope) ([]attempt.Outcome, error) {
	causes, err := db.ListCauses(ctx, scope.Account())
	if err != nil {
		return nil, fmt.Errorf("listing the account's failure causes: %w", err)
	}
	outcomes := make([]attempt.Outcome, len(causes))
	for i, cause := range causes {
		outcomes[i], _ = causeOutcome(cause)
	}
	return outcomes, nil
}
