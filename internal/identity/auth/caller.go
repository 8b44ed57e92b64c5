package auth

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/store/batch"
)

// Caller is whoever holds an API key: the operator, or one account.
type Caller struct {
	operator Operator
	// own is the scope of an account's key, and the zero value for the operator.
	own Scope
	// keyHash is nil for the key in the settings, which cannot be revoked.
	keyHash []byte
	key     HeldKey
}

// Authenticate checks an operator's or an account's key. Stored keys are not
// cached, so revoking one takes effect at once.
func (k *Keys) Authenticate(key string) (Caller, error) {
	op, refusal := k.Operator(key)
	if refusal == nil || !strings.HasPrefix(key, keyPrefix) && !strings.HasPrefix(key, limitedKeyPrefix) {
		return Caller{operator: op}, refusal
	}
	row, err := storedKey(k.lookups, Hash(key))
	if err != nil {
		return Caller{}, err
	}
	if !row.UsedLately {
		k.uses.note(row.ID)
	}
	c := Caller{keyHash: row.KeyHash, key: HeldKey{ID: row.ID, Name: row.Name, ExpiresAt: row.ExpiresAt}}
	if row.AccountID == nil {
		c.operator = Operator{keys: k, keyID: &row.ID, name: "the operator's key " + row.Name, limit: StoredLimit(row.Scope, row.AccountPrefix)}
		return c, nil
	}
	c.key.AccountID, c.key.Role = *row.AccountID, KeyRole(*row.Role)
	c.own = Scope{account: *row.AccountID, accountName: *row.AccountName, actor: Actor{Name: "the API key " + row.Name, Kind: ByKey}, role: keyRoles[c.key.Role]}
	if row.IntegrationID != nil {
		c.own.integration = *row.IntegrationID
	}
	return c, nil
}

// Key describes the caller's key.
func (c Caller) Key() HeldKey { return c.key }

// Integration is that of the caller's Scope.
func (c Caller) Integration() string { return c.own.integration }

// Recheck returns a function that refuses the caller once their key has been revoked, or has expired.
func (k *Keys) Recheck(c Caller) func() error {
	return func() error {
		if c.keyHash == nil {
			return nil
		}
		_, err := storedKey(k.rechecks, c.keyHash)
		return err
	}
}

func storedKey(lookups *batch.Committer[*lookup], hash []byte) (*store.FindKeysRow, error) {
	l := lookup{hash: hash}
	if err := lookups.Do(&l, "", 1); err != nil {
		return nil, err
	}
	if l.found == nil {
		return nil, fault.Unauthenticated("the API key is not valid; it may have been revoked")
	}
	if l.found.Expired {
		return nil, fault.Unauthenticated("the API key expired at " + l.found.ExpiresAt.UTC().Format(time.RFC3339) + "; make a new one")
	}
	return l.found, nil
}

type lookup struct {
	hash  []byte
	found *store.FindKeysRow
}

func (k *Keys) find(ctx context.Context, lookups []*lookup) error {
	hashes := each.Map(lookups, func(l *lookup) []byte { return l.hash })
	rows, err := k.db.FindKeys(ctx, hashes)
	if err != nil {
		return fmt.Errorf("looking up API keys: %w", err)
	}
	for _, l := range lookups {
		if i := slices.IndexFunc(rows, func(row store.FindKeysRow) bool { return bytes.Equal(row.KeyHash, l.hash) }); i >= 0 {
			l.found = &rows[i]
		}
	}
	return nil
}

// Operator returns the caller as the operator. For an account's key that is the
// zero Operator, which Operator.Check refuses.
func (c Caller) Operator() Operator { return c.operator }

// CheckAccount answers "not found" for an account that the key may not use, so
// that a key cannot find out which accounts exist.
func (c Caller) CheckAccount(accountID string) error {
	if c.operator.CheckHeld() == nil {
		return c.operator.checkReach(accountID)
	}
	if c.own.account == "" || c.own.account != accountID {
		return fault.NotFound("account", accountID)
	}
	return nil
}

// Scope gives the caller's access to one account.
func (c Caller) Scope(ctx context.Context, accountID string) (Scope, error) {
	if c.operator.CheckHeld() == nil {
		return c.operator.Scope(ctx, accountID)
	}
	if err := c.CheckAccount(accountID); err != nil {
		return Scope{}, err
	}
	return c.own, nil
}

// AuditScope is Scope for reading the account's audit log, and for nothing else. A key with the scope audit gets one too.
func (c Caller) AuditScope(ctx context.Context, accountID string) (Scope, error) {
	if c.operator.limit.Only == Audit {
		return c.operator.scopeAs(ctx, accountID, Viewer)
	}
	return c.Scope(ctx, accountID)
}
