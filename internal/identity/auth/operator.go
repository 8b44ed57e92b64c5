package auth

import (
	"context"
	"crypto/subtle"
	"fmt"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/store/batch"
)

// Keys checks API keys.
type Keys struct {
	db *store.DB
	// operatorHash is nil when no operator key is set, and then matches nothing.
	operatorHash []byte
	// lookups lets requests that arrive together share one query, with nothing cached.
	lookups *batch.Committer[*lookup]
	// rechecks is the same for requests that are open, so that thousands of polls delay no new request.
	rechecks *batch.Committer[*lookup]
	uses     *lastUses
}

// NewKeys accepts operatorKey, unless it is empty.
func NewKeys(db *store.DB, operatorKey string) *Keys {
	keys := &Keys{db: db, uses: &lastUses{db: db}}
	keys.lookups, keys.rechecks = batch.New(keys.find), batch.New(keys.find)
	if operatorKey != "" {
		keys.operatorHash = Hash(operatorKey)
	}
	return keys
}

// Operator is proof that the caller holds an operator key. The zero value is none.
type Operator struct {
	keys  *Keys
	keyID *string
	name  string
	limit Limit
}

// Operator checks a key against the one in the settings.
func (k *Keys) Operator(key string) (Operator, error) {
	switch {
	case k.operatorHash == nil:
		return Operator{}, fault.Unauthenticated("the API key is not valid; set WAYBILL_API_KEY, or make one with `waybill admin create-key`")
	case subtle.ConstantTimeCompare(Hash(key), k.operatorHash) != 1:
		return Operator{}, fault.Unauthenticated("the API key is not valid")
	}
	return Operator{keys: k, name: "the API"}, nil
}

// CommandLineOperator is whoever can run commands against the database.
func CommandLineOperator(db *store.DB) Operator {
	return Operator{keys: NewKeys(db, ""), name: CommandLine().Name}
}

// KeyID is nil for the key in the settings, and for the command line.
func (o Operator) KeyID() *string { return o.keyID }

// Limit is the key's limit, if it has one.
func (o Operator) Limit() Limit { return o.limit }

// Check refuses the zero Operator and a limited key. Whatever acts across accounts calls it first.
func (o Operator) Check() error {
	if o.limit.Set() {
		return o.limit.Refusal()
	}
	return o.CheckHeld()
}

// CheckCatalog is Check, but also passes a key with the scope catalog.
func (o Operator) CheckCatalog() error { return o.checkJob(Catalog) }

// CheckAudit is Check, but also passes a key with the scope audit.
func (o Operator) CheckAudit() error { return o.checkJob(Audit) }

func (o Operator) checkJob(job Job) error {
	if o.limit.Only == job {
		return nil
	}
	return o.Check()
}

// checkReach answers "not found" for an account outside the key's prefix.
func (o Operator) checkReach(accountID string) error {
	if !o.limit.reaches(accountID) {
		return &fault.Error{Kind: fault.KindNotFound, Message: fmt.Sprintf("this key does not reach the account %.128q; it may %s", accountID, o.limit)}
	}
	return o.CheckHeld()
}

// CheckPublish refuses a key that may not publish to the account.
func (o Operator) CheckPublish(accountID string) error {
	if o.limit.Only != "" && o.limit.Only != Publish {
		return o.limit.Refusal()
	}
	return o.checkReach(accountID)
}

// CheckAccount refuses a key that may not manage the account, which need not exist.
func (o Operator) CheckAccount(accountID string) error {
	if o.limit.Only != "" {
		return o.limit.Refusal()
	}
	return o.checkReach(accountID)
}

// CheckHeld refuses only the zero Operator.
func (o Operator) CheckHeld() error {
	if o.keys == nil {
		return fault.Forbidden("this needs an operator key; an account's key reaches its events, deliveries and endpoints alone")
	}
	return nil
}

// Who describes the operator's key for the audit log.
func (o Operator) Who() Actor { return Actor{Name: o.name, Kind: ByKey} }

// Scope gives the operator access to one account, which must exist.
func (o Operator) Scope(ctx context.Context, accountID string) (Scope, error) {
	if err := o.CheckAccount(accountID); err != nil {
		return Scope{}, err
	}
	return o.scopeAs(ctx, accountID, operator)
}

func (o Operator) scopeAs(ctx context.Context, accountID string, role Role) (Scope, error) {
	account, err := o.keys.db.GetAccount(ctx, accountID)
	if err != nil {
		return Scope{}, store.Missing(err, "account", accountID)
	}
	return Scope{account: account.ID, accountName: account.Name, label: account.Label, actor: o.Who(), role: role}, nil
}
