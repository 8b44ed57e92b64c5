package endpoint

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/version"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/signature"
)

const (
	callbacksName = "callback URLs"
	hostsAtOnce   = 500
)

func callbackOwner(accountID string) string { return "callbacks of " + accountID }

// asSigner gives an account's callback secret the shape of an endpoint, so that the same code opens and rotates both.
func asSigner(row store.CallbackSecret) store.Endpoint {
	return store.Endpoint{ID: callbackOwner(row.AccountID), SecretSealed: row.SecretSealed, ExtrasSealed: row.ExtrasSealed}
}

// lockCallbackSecrets returns each account's secret, and makes those that are missing. In a
// transaction the rows stay locked, so a new host never gets a secret that is being replaced.
func (r Registry) lockCallbackSecrets(ctx context.Context, q *store.Queries, accountIDs ...string) (map[string]store.Endpoint, error) {
	offer := store.KeepCallbackSecretsParams{AccountIDs: slices.Compact(slices.Sorted(slices.Values(accountIDs)))}
	for _, accountID := range offer.AccountIDs {
		offer.Offered = append(offer.Offered, r.Box.Seal(callbackOwner(accountID), signature.NewSecret()))
	}
	rows, err := q.KeepCallbackSecrets(ctx, offer)
	if err != nil {
		return nil, fmt.Errorf("reading callback secrets: %w", err)
	}
	signers := make(map[string]store.Endpoint, len(rows))
	for _, row := range rows {
		signers[row.AccountID] = asSigner(row)
	}
	return signers, nil
}

// sealForHost copies the callback secret, and the earlier ones that still sign, for a host's row.
func (r Registry) sealForHost(signer store.Endpoint, hostID string) (secretSealed, extrasSealed []byte, err error) {
	secret, err := r.Box.Open(signer.ID, signer.SecretSealed)
	if err != nil {
		return nil, nil, fmt.Errorf("decrypting the secret for %s: %w", signer.ID, err)
	}
	if signer.ExtrasSealed != nil {
		extras, err := r.Box.Open(signer.ID, signer.ExtrasSealed)
		if err != nil {
			return nil, nil, fmt.Errorf("decrypting the earlier secrets for %s: %w", signer.ID, err)
		}
		extrasSealed = r.Box.Seal(hostID, extras)
	}
	return r.Box.Seal(hostID, secret), extrasSealed, nil
}

// RevealCallbackSecret returns the secret that signs an account's callbacks, and logs that it was shown.
func (r Registry) RevealCallbackSecret(ctx context.Context, scope auth.Scope) (string, error) {
	if err := scope.Require(auth.RevealSecrets); err != nil {
		return "", err
	}
	signers, err := r.lockCallbackSecrets(ctx, r.DB.Queries, scope.Account())
	if err != nil {
		return "", err
	}
	if err := audit.RecordShown(ctx, r.DB, scope, audit.Note{Action: audit.RevealedSecret, SubjectName: callbacksName}); err != nil {
		return "", err
	}
	signer := signers[scope.Account()]
	return r.Box.Open(signer.ID, signer.SecretSealed)
}

// CallbackSecret describes the callback secret without revealing it. It is the zero value until one is made.
type CallbackSecret struct {
	// Version is for the form that rotates it.
	Version version.Version
	// OverlapEnds is as an Endpoint's.
	OverlapEnds *time.Time
}

// CallbackSecret reads what a page shows of the account's callback secret.
func (r Registry) CallbackSecret(ctx context.Context, scope auth.Scope) (CallbackSecret, error) {
	row, err := r.DB.GetCallbackSecret(ctx, scope.Account())
	if errors.Is(err, pgx.ErrNoRows) {
		return CallbackSecret{}, nil
	}
	if err != nil {
		return CallbackSecret{}, fmt.Errorf("reading the callback secret: %w", err)
	}
	signer := asSigner(row)
	return CallbackSecret{r.secretVersion(signer), r.fromRow(signer).OverlapEnds}, nil
}

// IsCallbackSecret is false for an old secret, also while that signs beside the new one.
func (r Registry) IsCallbackSecret(ctx context.Context, scope auth.Scope, secret string) (bool, error) {
	present, err := r.CallbackSecret(ctx, scope)
	return present.Version == r.keyedVersion(store.Endpoint{ID: callbackOwner(scope.Account())}, secret), err
}

// RotateCallbackSecret is Rotate for the secret that signs an account's callbacks, on every host at once.
func (r Registry) RotateCallbackSecret(ctx context.Context, scope auth.Scope, typed string, overlap time.Duration, opened ...version.Version) (secret string, err error) {
	if err := scope.Require(auth.EditEndpoints); err != nil {
		return "", err
	}
	if signature.IsKey(typed) {
		return "", fault.Invalid("secret", "callbacks are signed with HMAC alone; ed25519 is for endpoints")
	}
	err = r.DB.Write(ctx, func(q *store.Queries) error {
		signers, err := r.lockCallbackSecrets(ctx, q, scope.Account())
		if err != nil {
			return err
		}
		signer := signers[scope.Account()]
		if secret, err = r.replaceSecret(ctx, q, &signer, typed, overlap, opened...); err != nil {
			return err
		}
		err = q.SetCallbackSecret(ctx, store.SetCallbackSecretParams{AccountID: scope.Account(), SecretSealed: signer.SecretSealed, ExtrasSealed: signer.ExtrasSealed})
		if err != nil {
			return fmt.Errorf("saving the callback secret: %w", err)
		}
		if err := r.copyToHosts(ctx, q, scope.Account(), signer); err != nil {
			return err
		}
		return audit.Record(ctx, q, scope, audit.Note{Action: audit.RotatedCallbackSecret, SubjectName: callbacksName, Detail: overlapDetail(overlap)})
	})
	if err != nil {
		return "", err
	}
	return secret, nil
}

// copyToHosts takes the locks under which workers lease, so every later send has the new secret.
func (r Registry) copyToHosts(ctx context.Context, q *store.Queries, accountID string, signer store.Endpoint) error {
	hostIDs, err := q.LockCallbackHosts(ctx, accountID)
	if err != nil {
		return fmt.Errorf("locking the callback hosts: %w", err)
	}
	for ids := range slices.Chunk(hostIDs, hostsAtOnce) {
		hosts := store.SetSecretsOfCallbackHostsParams{IDs: ids, SecretsSealed: make([][]byte, len(ids)), ExtrasSealed: make([][]byte, len(ids))}
		for i, hostID := range ids {
			if hosts.SecretsSealed[i], hosts.ExtrasSealed[i], err = r.sealForHost(signer, hostID); err != nil {
				return err
			}
		}
		if err := q.SetSecretsOfCallbackHosts(ctx, hosts); err != nil {
			return fmt.Errorf("giving the callback hosts the new secret: %w", err)
		}
	}
	return nil
}
