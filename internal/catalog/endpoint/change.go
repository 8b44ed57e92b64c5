package endpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
)

// Update changes an endpoint. Workers lease under the same row lock, so every
// send leased afterwards obeys the change.
func (r Registry) Update(ctx context.Context, scope auth.Scope, endpointID string, f Fields) (Endpoint, error) {
	f, err := r.tryNewAWS(ctx, scope, endpointID, f)
	if err != nil {
		return Endpoint{}, err
	}
	updated, err := r.update(ctx, scope, endpointID, func(q *store.Queries, row *store.Endpoint) (err error) {
		before := *row
		if row.Version, err = ChooseVersion(ctx, q, scope, row.Version, f.Version); err != nil {
			return err
		}
		if err := r.apply(row, f); err != nil {
			return err
		}
		if err := r.changeScheme(ctx, q, row, f); err != nil {
			return err
		}
		return r.refuseStale(before, *row, f)
	})
	if err != nil {
		return Endpoint{}, nameViolation(err, f)
	}
	if r.Probe != nil {
		r.Probe(updated.ID)
	}
	return r.shownTo(scope, updated), nil
}

// errUnchanged, from an edit, commits its transaction without saving the row.
var errUnchanged = errors.New("the endpoint is unchanged")

// update saves and logs what edit makes of the locked row.
func (r Registry) update(ctx context.Context, scope auth.Scope, endpointID string, edit func(*store.Queries, *store.Endpoint) error) (updated store.Endpoint, err error) {
	var queueAffected bool
	err = r.change(ctx, scope, endpointID, func(q *store.Queries, row store.Endpoint) error {
		before := row
		err := edit(q, &row)
		if errors.Is(err, errUnchanged) {
			return nil
		}
		if err != nil {
			return err
		}
		account, err := q.GetAccount(ctx, row.AccountID)
		if err := cmp.Or(store.Missing(err, "account", row.AccountID), withinPlan(account, before, row), r.refuseHidden(scope, account, before, row)); err != nil {
			return err
		}
		if err := retrypolicy.CheckChoice(ctx, q, scope, before.RetryPolicy, row.RetryPolicy); err != nil {
			return err
		}
		if err := noteSwitchedOff(ctx, q, scope, before, Status(row.Status)); err != nil {
			return err
		}
		if err := r.logChanges(ctx, q, scope, before, row); err != nil {
			return err
		}
		updated, err = save(ctx, q, row)
		queueAffected = Status(row.Status).Off() || before.Ordered && !row.Ordered || row.ByKey && !before.ByKey
		return err
	})
	if err == nil && queueAffected {
		err = sendqueue.Reconcile(context.WithoutCancel(ctx), r.DB, endpointID)
	}
	return updated, err
}

func save(ctx context.Context, q *store.Queries, row store.Endpoint) (store.Endpoint, error) {
	saved, err := q.UpdateEndpoint(ctx, store.UpdateEndpointParams{
		AccountID: row.AccountID, ID: row.ID, URL: row.URL, URLSealed: row.URLSealed, SecretSealed: row.SecretSealed,
		Description: row.Description, EventTypes: row.EventTypes, RetryPolicy: row.RetryPolicy,
		MaxInFlight: row.MaxInFlight, CaptureBytes: row.CaptureBytes, Status: row.Status,
		RateLimit: row.RateLimit, Ordered: row.Ordered, ByKey: row.ByKey, Filter: row.Filter, ExtrasSealed: row.ExtrasSealed,
		OAuth2Sealed: row.OAuth2Sealed, TLSSealed: row.TLSSealed, Resource: row.Resource, AWSSealed: row.AWSSealed,
		Transform: row.Transform, Format: row.Format, TransformID: row.TransformID,
		Channels: row.Channels, ExternalID: row.ExternalID, Metadata: row.Metadata, Version: row.Version,
	})
	if err != nil {
		return saved, fmt.Errorf("saving endpoint %s: %w", row.ID, err)
	}
	return saved, keepTransform(ctx, q, row)
}

// Delete removes an endpoint, its secrets and its queued sends. Its history stays.
func (r Registry) Delete(ctx context.Context, scope auth.Scope, endpointID string) error {
	err := r.change(ctx, scope, endpointID, func(q *store.Queries, row store.Endpoint) error {
		// An import that is run again must not bring back what a customer has deleted.
		keepKey := row.IdempotencyKey != nil && isImportKey(*row.IdempotencyKey) && !scope.IsOperator()
		if err := q.DeleteEndpoint(ctx, store.DeleteEndpointParams{AccountID: row.AccountID, ID: row.ID, KeepKey: keepKey}); err != nil {
			return fmt.Errorf("deleting endpoint %s: %w", row.ID, err)
		}
		if err := noteSwitchedOff(ctx, q, scope, row, Deleted); err != nil {
			return err
		}
		return audit.Record(ctx, q, scope, note(audit.DeletedEndpoint, row, ""))
	})
	if err != nil {
		return err
	}
	return sendqueue.Reconcile(context.WithoutCancel(ctx), r.DB, endpointID)
}

// Dismiss stops offering for recovery the events that were undelivered at the time seen,
// or now if that is zero. They keep their state, and can still be recovered by range.
func (r Registry) Dismiss(ctx context.Context, scope auth.Scope, destinationID string, seen time.Time) error {
	var until *time.Time
	if !seen.IsZero() {
		until = &seen
	}
	return r.DB.Write(ctx, func(q *store.Queries) error {
		row, err := Lock(ctx, q, scope, destinationID, auth.EditEndpoints)
		if err != nil {
			return err
		}
		if err := q.DismissUndelivered(ctx, store.DismissUndeliveredParams{AccountID: row.AccountID, ID: row.ID, Seen: until}); err != nil {
			return fmt.Errorf("dismissing the undelivered events of %s: %w", row.ID, err)
		}
		return audit.Record(ctx, q, scope, note(audit.Dismissed, row, ""))
	})
}

// Lock takes the row lock of one of the account's endpoints or callback hosts, and
// checks that the caller may do the action.
func Lock(ctx context.Context, q *store.Queries, scope auth.Scope, destinationID string, action auth.Action) (store.Endpoint, error) {
	row, err := q.LockDestination(ctx, store.LockDestinationParams{AccountID: scope.Account(), ID: destinationID})
	if err != nil {
		return row, store.Missing(err, "endpoint", destinationID)
	}
	return row, cmp.Or(scope.Require(action), refuseCutOff(ctx, q, scope))
}

func (r Registry) change(ctx context.Context, scope auth.Scope, endpointID string, fn func(*store.Queries, store.Endpoint) error) error {
	return r.DB.Write(ctx, func(q *store.Queries) error {
		row, err := Lock(ctx, q, scope, endpointID, auth.EditEndpoints)
		if row.CallbackHost != nil {
			return fault.NotFound("endpoint", endpointID)
		}
		if err != nil {
			return err
		}
		return fn(q, row)
	})
}

// nameViolation turns the breach of a constraint into a refusal of the field at fault.
func nameViolation(err error, f Fields) error {
	if store.Violates(err, "endpoints_by_external_id") {
		return &fault.Error{Kind: fault.KindConflict, Field: "external_id", Message: fmt.Sprintf("another endpoint of this account has %q", *f.ExternalID)}
	}
	if store.Violates(err, "endpoints_version_fkey") {
		return fault.Invalid("version", "has just been deleted")
	}
	if store.Violates(err, "endpoints_retry_policy_fkey") {
		return retrypolicy.Unknown(*f.RetryPolicy)
	}
	return err
}
