package endpoint

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/signature"
)

// An endpoint's signature scheme is that of its secret, so a change of scheme is a rotation.

// EarlierKey is the public half of a key that was replaced, and signs too until a time.
type EarlierKey struct {
	PublicKey string
	Until     time.Time
}

// EarlierKeysAt lists the replaced keys that still sign at a time, oldest first.
func (e Endpoint) EarlierKeysAt(now time.Time) (keys []EarlierKey) {
	for _, key := range e.earlierKeys {
		if key.Until.After(now) {
			keys = append(keys, key)
		}
	}
	return keys
}

// Signature is the scheme of its present secret.
func (e Endpoint) Signature() signature.Scheme {
	if e.PublicKey != "" {
		return signature.Ed25519
	}
	return signature.HMAC
}

func (r Registry) scheme(row store.Endpoint) signature.Scheme {
	return signature.SchemeOf(r.opened(row.ID, row.SecretSealed))
}

// SecretFor returns what to give Rotate for a scheme and a secret as typed. Either may be empty.
func SecretFor(typedScheme, typedSecret string) (string, error) {
	scheme, err := signature.ParseScheme(typedScheme, typedSecret)
	if scheme == "" || strings.TrimSpace(typedSecret) != "" {
		return typedSecret, err
	}
	return scheme.New(), nil
}

// applySecret puts a secret that was typed in place of the row's.
func (r Registry) applySecret(row *store.Endpoint, f Fields) error {
	typed, stored := strings.TrimSpace(*cmp.Or(f.Secret, new(""))), r.opened(row.ID, row.SecretSealed)
	scheme, err := signature.ParseScheme(*cmp.Or(f.Signature, new("")), typed)
	// What Reveal gave may come back, even if it would be refused as a new secret.
	cameBack := typed == signature.Shown(stored) && (scheme == "" || scheme == signature.SchemeOf(stored))
	if err != nil || typed == "" || cameBack {
		return err
	}
	secret, err := r.parseSecret(*row, typed, f.Legacy)
	if err == nil && secret != stored {
		row.SecretSealed = r.Box.Seal(row.ID, secret)
	}
	return err
}

// changeScheme rotates an endpoint to the scheme that an edit names, unless it has that one by now.
func (r Registry) changeScheme(ctx context.Context, q *store.Queries, row *store.Endpoint, f Fields) error {
	scheme, err := signature.ParseScheme(*cmp.Or(f.Signature, new("")), "")
	if err != nil || scheme == "" || scheme == r.scheme(*row) {
		return err
	}
	_, err = r.replaceSecret(ctx, q, row, scheme.New(), DefaultOverlap)
	return err
}

func schemeChange(was, now signature.Scheme) []string {
	if was == now {
		return nil
	}
	return []string{fmt.Sprintf("Signature: %s → %s", was.Name(), now.Name())}
}
