package endpoint

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/audit"
	"github.com/waybill-project/waybill/internal/auth"
	"github.com/waybill-project/waybill/internal/fault"
	"github.com/waybill-project/waybill/internal/id"
	"github.com/waybill-project/waybill/internal/input"
	"github.com/waybill-project/waybill/internal/policy"
	"github.com/waybill-project/waybill/internal/signature"
	"github.com/waybill-project/waybill/internal/store"
)

// Create adds an endpoint and returns it with its signing secret. The same
// idempotency key with the same fields returns the endpoint made the first time.
func (r Registry) Create(ctx context.Context, scope auth.Scope, f Fields, idempotencyKey string) (Endpoint, string, error) {
	if err := scope.Require(auth.EditEndpoints); err != nil {
		return Endpoint{}, "", err
	}
	row, err := r.newRow(scope, f, idempotencyKey)
	if err != nil {
		return Endpoint{}, "", err
	}
	err = r.DB.Write(ctx, func(q *store.Queries) (err error) {
		row, err = r.insert(ctx, q, scope, row)
		return err
	})
	if err != nil {
		return Endpoint{}, "", namePolicy(err, f)
	}
	secret, err := r.Box.Open(row.ID, row.SecretSealed)
	return r.fromRow(row), secret, err
}

func (r Registry) newRow(scope auth.Scope, f Fields, idempotencyKey string) (store.Endpoint, error) {
	row := store.Endpoint{
		ID: id.Endpoint.New(), AccountID: scope.Account(),
		EventTypes: []string{}, MaxInFlight: DefaultMaxInFlight, Status: string(Active),
	}
	row.SecretSealed = r.Box.Seal(row.ID, signature.NewSecret())
	if f.URL == nil {
		return row, fault.Invalid("url", "is required")
	}
	if err := r.apply(&row, f); err != nil {
		return row, err
	}
	key, err := input.IdempotencyKey(idempotencyKey)
	if err != nil || key == "" {
		return row, err
	}
	request, err := json.Marshal(f)
	row.IdempotencyKey, row.RequestHash = &key, r.Box.Seal(row.ID, fmt.Sprintf("%x", sha256.Sum256(request)))
	return row, err
}

// insert holds the account's lock, so that neither the limit nor the
// idempotency key can be raced.
func (r Registry) insert(ctx context.Context, q *store.Queries, scope auth.Scope, row store.Endpoint) (store.Endpoint, error) {
	if _, err := q.LockAccount(ctx, row.AccountID); err != nil {
		return row, store.Missing(err, "account", row.AccountID)
	}
	if row.IdempotencyKey != nil {
		first, err := q.GetEndpointByIdempotencyKey(ctx, store.GetEndpointByIdempotencyKeyParams{
			AccountID: row.AccountID, IdempotencyKey: *row.IdempotencyKey,
		})
		if err == nil && !r.sameRequest(first, row) {
			err = fault.Conflict("this Idempotency-Key made endpoint %s, from a different request", first.ID)
		}
		if !errors.Is(err, pgx.ErrNoRows) {
			return first, err
		}
	}
	count, err := q.CountEndpoints(ctx, row.AccountID)
	if err != nil {
		return row, err
	}
	if count >= int64(r.MaxPerAccount) {
		return row, fault.Conflict("this account is at its limit of %d endpoints; delete one first", r.MaxPerAccount)
	}
	if err := audit.Record(ctx, q, scope, note(audit.AddedEndpoint, row, row.URL)); err != nil {
		return row, err
	}
	return q.CreateEndpoint(ctx, store.CreateEndpointParams{
		ID: row.ID, AccountID: row.AccountID, URL: row.URL, URLSealed: row.URLSealed, SecretSealed: row.SecretSealed,
		Description: row.Description, EventTypes: row.EventTypes, RetryPolicy: row.RetryPolicy,
		MaxInFlight: row.MaxInFlight, CaptureBytes: row.CaptureBytes, Status: row.Status, IdempotencyKey: row.IdempotencyKey, RequestHash: row.RequestHash,
		RateLimit: row.RateLimit, Ordered: row.Ordered, Filter: row.Filter, ExtrasSealed: row.ExtrasSealed,
	})
}

// sameRequest compares two digests, which are sealed because a request holds secrets.
func (r Registry) sameRequest(a, b store.Endpoint) bool {
	first, firstErr := r.Box.Open(a.ID, a.RequestHash)
	second, secondErr := r.Box.Open(b.ID, b.RequestHash)
	return firstErr == nil && secondErr == nil && first == second
}

// Update changes an endpoint. It takes the lock that a claim takes, so every
// send leased afterwards obeys the change.
func (r Registry) Update(ctx context.Context, scope auth.Scope, endpointID string, f Fields) (Endpoint, error) {
	var updated store.Endpoint
	err := r.change(ctx, scope, endpointID, func(q *store.Queries, row store.Endpoint) (err error) {
		before := row
		if err := r.apply(&row, f); err != nil {
			return err
		}
		if err := r.logChanges(ctx, q, scope, before, row); err != nil {
			return err
		}
		updated, err = save(ctx, q, row)
		if err == nil && before.Ordered && !row.Ordered {
			err = q.DisbandLine(ctx, row.ID)
		}
		if err != nil || !Status(row.Status).Off() {
			return err
		}
		return cancelAllSends(ctx, q, row.ID)
	})
	return r.fromRow(updated), namePolicy(err, f)
}

func save(ctx context.Context, q *store.Queries, row store.Endpoint) (store.Endpoint, error) {
	return q.UpdateEndpoint(ctx, store.UpdateEndpointParams{
		AccountID: row.AccountID, ID: row.ID, URL: row.URL, URLSealed: row.URLSealed, SecretSealed: row.SecretSealed,
		Description: row.Description, EventTypes: row.EventTypes, RetryPolicy: row.RetryPolicy,
		MaxInFlight: row.MaxInFlight, CaptureBytes: row.CaptureBytes, Status: row.Status,
		RateLimit: row.RateLimit, Ordered: row.Ordered, Filter: row.Filter, ExtrasSealed: row.ExtrasSealed,
	})
}

// Delete removes an endpoint, its secrets and the sends owed to it. Its history stays.
func (r Registry) Delete(ctx context.Context, scope auth.Scope, endpointID string) error {
	return r.change(ctx, scope, endpointID, func(q *store.Queries, row store.Endpoint) error {
		if err := q.DeleteEndpoint(ctx, store.DeleteEndpointParams{AccountID: row.AccountID, ID: row.ID}); err != nil {
			return err
		}
		if err := audit.Record(ctx, q, scope, note(audit.DeletedEndpoint, row, "")); err != nil {
			return err
		}
		return cancelAllSends(ctx, q, row.ID)
	})
}

// Dismiss stops offering the events that are undelivered so far for recovery.
// They keep their state, and can still be recovered by range.
func (r Registry) Dismiss(ctx context.Context, scope auth.Scope, destinationID string) error {
	return r.DB.Write(ctx, func(q *store.Queries) error {
		row, err := Lock(ctx, q, scope, destinationID, auth.EditEndpoints)
		if err != nil {
			return err
		}
		if err := q.DismissUndelivered(ctx, store.DismissUndeliveredParams{AccountID: row.AccountID, ID: row.ID}); err != nil {
			return err
		}
		return audit.Record(ctx, q, scope, note(audit.Dismissed, row, ""))
	})
}

// Lock takes the lock that a claim takes, on an endpoint or a callback host, for
// a caller who may do the action.
func Lock(ctx context.Context, q *store.Queries, scope auth.Scope, destinationID string, action auth.Action) (store.Endpoint, error) {
	row, err := q.LockDestination(ctx, store.LockDestinationParams{AccountID: scope.Account(), ID: destinationID})
	if err != nil {
		return row, store.Missing(err, "endpoint", destinationID)
	}
	return row, scope.Require(action)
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

func namePolicy(err error, f Fields) error {
	if store.Violates(err, "endpoints_retry_policy_fkey") {
		return policy.Unknown(*f.RetryPolicy)
	}
	return err
}
