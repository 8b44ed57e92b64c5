package auth

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/fault"
)

// Caller is whoever holds an API key: the operator, or one account.
type Caller struct {
	operator Operator
	// own is the zero value for the operator.
	own Scope
}

// Authenticate checks a key of either kind. Stored keys are read afresh, so
// revoking one takes effect at once.
func (k *Keys) Authenticate(ctx context.Context, key string) (Caller, error) {
	op, refusal := k.Operator(key)
	if refusal == nil || !strings.HasPrefix(key, keyPrefix) {
		return Caller{operator: op}, refusal
	}
	row, err := k.db.FindKey(ctx, hash(key))
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return Caller{}, fault.Unauthenticated("the API key is not valid; it may have been revoked")
	case err != nil:
		return Caller{}, err
	case row.AccountID == nil:
		return Caller{operator: Operator{k}}, nil
	}
	return Caller{own: Scope{*row.AccountID, *row.AccountName, Actor{Name: "the API key " + row.Name, Kind: ByKey}, accountKey}}, nil
}

// Operator returns the caller as the operator, which Operator.Check refuses for
// anybody else.
func (c Caller) Operator() Operator { return c.operator }

// Reaches refuses an account other than the key's own, as one that does not exist.
func (c Caller) Reaches(accountID string) error {
	if c.operator.Check() != nil && (c.own.account == "" || c.own.account != accountID) {
		return fault.NotFound("account", accountID)
	}
	return nil
}

// Scope gives the caller's access to one account.
func (c Caller) Scope(ctx context.Context, accountID string) (Scope, error) {
	if c.operator.Check() == nil {
		return c.operator.Scope(ctx, accountID)
	}
	if err := c.Reaches(accountID); err != nil {
		return Scope{}, err
	}
	return c.own, nil
}

const keyPrefix = "wbk_"

// NewKey makes an API key, and the hash under which Authenticate finds it.
func NewKey() (key string, keyHash []byte) {
	key = keyPrefix + rand.Text()
	return key, hash(key)
}
