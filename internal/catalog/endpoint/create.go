package endpoint

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/numtext"
	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/signature"
)

// Create adds an endpoint and returns it with its secret, as Reveal does. The same
// idempotency key with the same fields returns the endpoint made the first time.
func (r Registry) Create(ctx context.Context, scope auth.Scope, f Fields, idempotencyKey string) (Endpoint, string, error) {
	if err := scope.Require(auth.EditEndpoints); err != nil {
		return Endpoint{}, "", err
	}
	key, err := input.IdempotencyKey(idempotencyKey)
	if err := cmp.Or(err, mayAskForAlerts(scope, f)); err != nil {
		return Endpoint{}, "", err
	}
	digest, err := f.digest()
	if err != nil {
		return Endpoint{}, "", err
	}
	row, refusal := r.newRow(ctx, scope, f)
	if refusal != nil && key == "" {
		return Endpoint{}, "", refusal
	}
	if integration := scope.Integration(); integration != "" {
		row.IntegrationID = &integration
	}
	if key != "" {
		key = keyWithin(scope.Integration(), key)
		row.IdempotencyKey, row.RequestHash = &key, r.Box.Seal(row.ID, digest)
	}
	err = r.DB.Write(ctx, func(q *store.Queries) error {
		// With the account's lock, concurrent creates can neither pass the endpoint limit nor use one key twice.
		if _, err := q.LockAccount(ctx, row.AccountID); err != nil {
			return store.Missing(err, "account", row.AccountID)
		}
		// A repeat keeps its answer, even if the rules of today would refuse it.
		first, err := r.madeEarlier(ctx, q, row)
		if first != nil {
			row = *first
			return nil
		}
		if err := cmp.Or(refusal, err, refuseCutOff(ctx, q, scope)); err != nil {
			return err
		}
		if row.Version, err = firstVersion(ctx, q, scope, f); err != nil {
			return err
		}
		row, err = r.insert(ctx, q, scope, row)
		return err
	})
	if err != nil {
		return Endpoint{}, "", nameViolation(err, f)
	}
	secret, err := r.Box.Open(row.ID, row.SecretSealed)
	if err != nil {
		return Endpoint{}, "", fmt.Errorf("opening the secret of %s: %w", row.ID, err)
	}
	return r.shownTo(scope, row), signature.Shown(secret), nil
}

// keyWithin gives each integration idempotency keys of its own, or a repeat could
// answer with the secret of somebody else's endpoint. No typed key has a line break.
func keyWithin(integration, key string) string {
	if integration == "" {
		return key
	}
	return integration + "\n" + key
}

func (r Registry) newRow(ctx context.Context, scope auth.Scope, f Fields) (store.Endpoint, error) {
	row := store.Endpoint{
		ID: id.Endpoint.New(), AccountID: scope.Account(),
		EventTypes: []string{}, MaxInFlight: DefaultMaxInFlight, Status: string(Active),
	}
	row.Alerts = f.Alerts != nil && *f.Alerts
	row.SecretSealed = r.Box.Seal(row.ID, signature.NewSecret())
	if secret, err := SecretFor(*cmp.Or(f.Signature, new("")), *cmp.Or(f.Secret, new(""))); err == nil { // apply reports the error
		f.Secret = &secret
	}
	f, err := r.withExternalID(ctx, scope, f)
	if err != nil {
		return row, err
	}
	if err := r.apply(&row, f); err != nil {
		return row, err
	}
	return row, r.askSTS(ctx, nil, row)
}

// digest tells a repeated request from a different one under the same
// idempotency key. See Fields for what keeps it stable across releases.
func (f Fields) digest() (string, error) {
	request, err := json.Marshal(f)
	if err != nil {
		return "", fmt.Errorf("encoding the request to hash it: %w", err)
	}
	return fmt.Sprintf("%x", sha256.Sum256(request)), nil
}

// madeEarlier returns the endpoint that the same request made under the row's idempotency key, or nil.
func (r Registry) madeEarlier(ctx context.Context, q *store.Queries, row store.Endpoint) (*store.Endpoint, error) {
	if row.IdempotencyKey == nil {
		return nil, nil
	}
	first, err := q.GetEndpointByIdempotencyKey(ctx, store.GetEndpointByIdempotencyKeyParams{AccountID: row.AccountID, IdempotencyKey: *row.IdempotencyKey})
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("looking up the idempotency key: %w", err)
	case Status(first.Status) == Deleted:
		return nil, ErrDeletedSinceImport
	case !r.sameRequest(first, row):
		return nil, fault.Conflict("this Idempotency-Key made endpoint %s, from a different request", first.ID)
	}
	return &first, nil
}

func (r Registry) insert(ctx context.Context, q *store.Queries, scope auth.Scope, row store.Endpoint) (store.Endpoint, error) {
	if err := retrypolicy.CheckChoice(ctx, q, scope, nil, row.RetryPolicy); err != nil {
		return row, err
	}
	count, err := q.CountEndpoints(ctx, row.AccountID)
	if err != nil {
		return row, fmt.Errorf("counting the account's endpoints: %w", err)
	}
	account, err := q.GetAccount(ctx, row.AccountID)
	if err != nil {
		return row, fmt.Errorf("reading the account's limits: %w", err)
	}
	if limit := cmp.Or(int(account.MaxEndpoints), r.MaxPerAccount); count >= int64(limit) {
		return row, fault.Conflict("this account is at its limit of %s; delete one first", numtext.Count(limit, "endpoint", "endpoints"))
	}
	if err := cmp.Or(withinPlan(account, store.Endpoint{MaxInFlight: DefaultMaxInFlight}, row), r.refuseHidden(scope, account, store.Endpoint{}, row)); err != nil {
		return row, err
	}
	row.MaxInFlight = min(row.MaxInFlight, cmp.Or(account.MaxInFlight, highestMaxInFlight))
	if err := audit.Record(ctx, q, scope, note(audit.AddedEndpoint, row, r.addedDetail(row))); err != nil {
		return row, err
	}
	created, err := q.CreateEndpoint(ctx, store.CreateEndpointParams{
		ID: row.ID, AccountID: row.AccountID, URL: row.URL, URLSealed: row.URLSealed, SecretSealed: row.SecretSealed,
		Description: row.Description, EventTypes: row.EventTypes, RetryPolicy: row.RetryPolicy,
		MaxInFlight: row.MaxInFlight, CaptureBytes: row.CaptureBytes, Status: row.Status, IdempotencyKey: row.IdempotencyKey, RequestHash: row.RequestHash,
		RateLimit: row.RateLimit, Ordered: row.Ordered, ByKey: row.ByKey, Filter: row.Filter, ExtrasSealed: row.ExtrasSealed,
		OAuth2Sealed: row.OAuth2Sealed, TLSSealed: row.TLSSealed, Kind: row.Kind, Resource: row.Resource, AWSSealed: row.AWSSealed,
		Transform: row.Transform, Format: row.Format, TransformID: row.TransformID,
		Channels: row.Channels, ExternalID: row.ExternalID, Metadata: row.Metadata, IntegrationID: row.IntegrationID, Version: row.Version, Alerts: row.Alerts,
	})
	if err != nil {
		return row, fmt.Errorf("inserting the endpoint: %w", err)
	}
	return created, keepTransform(ctx, q, row)
}

// sameRequest compares two digests, which are sealed because a request holds secrets.
func (r Registry) sameRequest(a, b store.Endpoint) bool {
	first, firstErr := r.Box.Open(a.ID, a.RequestHash)
	second, secondErr := r.Box.Open(b.ID, b.RequestHash)
	return firstErr == nil && secondErr == nil && first == second
}
