package endpoint

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/hide"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/transform"
)

// withinPlan refuses a setting that is being raised past the operator's limit on the account.
// One that was there before the limit stays, and a claim obeys the lower of the two.
func withinPlan(account store.Account, before, row store.Endpoint) error {
	if limit := account.MaxInFlight; limit > 0 && row.MaxInFlight > limit && row.MaxInFlight != before.MaxInFlight {
		return fault.Invalid("max_in_flight", "this account's limit is %d", limit)
	}
	if limit := account.RateLimit; limit > 0 && row.RateLimit != nil && *row.RateLimit > limit && (before.RateLimit == nil || *before.RateLimit != *row.RateLimit) {
		return fault.Invalid("rate_limit_per_second", "this account's limit is %d", limit)
	}
	return nil
}

// refuseHidden refuses a customer's change to a setting that the operator does not offer them. What is set already stays.
func (r Registry) refuseHidden(scope auth.Scope, account store.Account, before, row store.Endpoint) error {
	hidden := slices.Concat(r.Hide, account.Hide)
	for part, changed := range map[hide.Part]bool{
		hide.Transforms:   !row.Alerts && transform.Of(row.Transform, row.Format) != transform.Of(before.Transform, before.Format),
		hide.Filters:      row.Filter != before.Filter,
		hide.Credentials:  !bytes.Equal(row.OAuth2Sealed, before.OAuth2Sealed) || !bytes.Equal(row.TLSSealed, before.TLSSealed),
		hide.Destinations: row.Kind != before.Kind && row.Kind.IsCloud(),
		hide.Ordering:     row.Ordered != before.Ordered || row.ByKey != before.ByKey,
		hide.RetryPolicy:  *cmp.Or(row.RetryPolicy, new("")) != *cmp.Or(before.RetryPolicy, new("")),
	} {
		if changed && hidden.Has(part) && !scope.IsOperator() {
			return hidden.Refuse(part)
		}
	}
	return nil
}

// noteSwitchedOff has the operator told when a customer pauses, disables or deletes an endpoint.
func noteSwitchedOff(ctx context.Context, q *store.Queries, scope auth.Scope, before store.Endpoint, status Status) error {
	if scope.IsOperator() || before.Alerts || status == Active || Status(before.Status) == status || Status(before.Status) == Disabled {
		return nil
	}
	err := q.NoteSwitchedOff(ctx, store.NoteSwitchedOffParams{AccountID: before.AccountID, EndpointID: before.ID, URL: before.URL, Status: string(status), Actor: scope.Actor()})
	if err != nil {
		return fmt.Errorf("noting that endpoint %s was switched off: %w", before.ID, err)
	}
	return nil
}
