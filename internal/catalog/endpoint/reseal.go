package endpoint

import (
	"cmp"
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/base/seal"
	"github.com/waybill-project/waybill/internal/store"
)

// Reseal encrypts every stored secret again under the Box's own key, and then
// marks the database as that key's. It is safe beside running processes that
// know both keys, and safe to run again. It returns how many values it wrote.
func Reseal(ctx context.Context, db *store.DB, box *seal.Box) (int, error) {
	r := resealer{box: box}
	for _, batch := range []func(context.Context, *store.Queries, string) (string, error){r.endpoints, r.callbackSecrets, r.callbacks} {
		err := store.Walk(ctx, db.Write, func(q *store.Queries, after string) (string, error) {
			last, err := batch(ctx, q, after)
			return last, cmp.Or(err, r.unopened)
		})
		if err != nil {
			return r.count, fmt.Errorf("encrypting the secrets again: %w", err)
		}
	}
	return r.count, db.SetKeyCheck(ctx, box.Check())
}

// Each of a resealer's batches returns the key of its last row, or "" if there was none.
type resealer struct {
	box      *seal.Box
	count    int
	unopened error
}

func (r *resealer) again(owner string, sealed []byte) []byte {
	if len(sealed) == 0 {
		return sealed
	}
	value, err := r.box.Open(owner, sealed)
	r.count, r.unopened = r.count+1, cmp.Or(r.unopened, err)
	return r.box.Seal(owner, value)
}

func (r *resealer) endpoints(ctx context.Context, q *store.Queries, after string) (last string, err error) {
	rows, err := q.LockSealedEndpoints(ctx, after)
	if err != nil {
		return "", fmt.Errorf("locking endpoints: %w", err)
	}
	for _, e := range rows {
		last = e.ID
		err := q.ResealEndpoint(ctx, store.ResealEndpointParams{
			ID: e.ID, URLSealed: r.again(e.ID, e.URLSealed), SecretSealed: r.again(e.ID, e.SecretSealed), RequestHash: r.again(e.ID, e.RequestHash),
			ExtrasSealed: r.again(e.ID, e.ExtrasSealed), OAuth2Sealed: r.again(e.ID, e.OAuth2Sealed), TLSSealed: r.again(e.ID, e.TLSSealed),
			ImportedSealed: r.again(e.ID, e.ImportedSealed), AWSSealed: r.again(e.ID, e.AWSSealed),
		})
		if err != nil {
			return "", fmt.Errorf("saving endpoint %s: %w", e.ID, err)
		}
	}
	return last, nil
}

func (r *resealer) callbackSecrets(ctx context.Context, q *store.Queries, after string) (last string, err error) {
	rows, err := q.LockCallbackSecrets(ctx, after)
	if err != nil {
		return "", fmt.Errorf("locking callback secrets: %w", err)
	}
	for _, row := range rows {
		last = row.AccountID
		err := q.SetCallbackSecret(ctx, store.SetCallbackSecretParams{
			AccountID: last, SecretSealed: r.again(callbackOwner(last), row.SecretSealed), ExtrasSealed: r.again(callbackOwner(last), row.ExtrasSealed),
		})
		if err != nil {
			return "", fmt.Errorf("saving the callback secret of %s: %w", last, err)
		}
	}
	return last, nil
}

func (r *resealer) callbacks(ctx context.Context, q *store.Queries, after string) (last string, err error) {
	rows, err := q.ListSealedCallbacks(ctx, after)
	if err != nil {
		return "", fmt.Errorf("listing callback URLs: %w", err)
	}
	for _, row := range rows {
		last = row.ID
		if err := q.ResealCallback(ctx, store.ResealCallbackParams{ID: last, CallbackSealed: r.again(row.EndpointID, row.CallbackSealed)}); err != nil {
			return "", fmt.Errorf("saving the callback URL of %s: %w", last, err)
		}
	}
	return last, nil
}
