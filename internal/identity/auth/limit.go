package auth

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
)

// OperatorAccount is the account whose events are Waybill's alerts to the operator.
const OperatorAccount = "_operator"

// Job is the one thing that an operator key is for. The API and the command line call it the key's scope.
type Job string

// A key for Catalog or Audit reaches no secret and no payload.
const (
	Publish Job = "publish"
	Catalog Job = "catalog"
	Audit   Job = "audit"
	// everyJob is how a key without a Job is typed, stored and shown.
	everyJob = "all"
)

// Limit narrows an operator key. The zero value is no limit.
type Limit struct {
	// Only is empty for a key that may do every job.
	Only Job
	// Prefix begins the id of every account that the key reaches.
	Prefix string
}

// StoredLimit reads the columns of api_keys. An account's key has no scope.
func StoredLimit(scope *string, prefix string) Limit {
	if scope == nil || *scope == everyJob {
		return Limit{Prefix: prefix}
	}
	return Limit{Job(*scope), prefix}
}

// Scope is the key's Job, or "all".
func (l Limit) Scope() string { return cmp.Or(string(l.Only), everyJob) }

var validPrefix = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,128}$`)

// ParseLimit reads a scope and a prefix of account ids. Nil is no limit.
// Empty is refused, so that an unset shell variable does not make a full key.
func ParseLimit(scope, prefix *string) (l Limit, err error) {
	if scope != nil {
		chosen, err := input.Choice("scope", *scope, everyJob, string(Publish), string(Catalog), string(Audit))
		if err != nil {
			return l, err
		}
		l = StoredLimit(&chosen, "")
	}
	if prefix != nil {
		if l.Prefix = strings.TrimSuffix(strings.TrimSpace(*prefix), "*"); !validPrefix.MatchString(l.Prefix) {
			return l, fault.Invalid("accounts", `must be one beginning of account ids, such as test_, made of letters, digits, "_", "-" and "."`)
		}
		if l.Only == Catalog || l.Only == Audit {
			return l, fault.Invalid("accounts", "must be left out for the scope %s, which covers the whole installation", l.Only)
		}
	}
	return l, nil
}

// Set reports whether there is any limit.
func (l Limit) Set() bool { return l != Limit{} }

// String says what a key may do, and finishes "This key may …".
func (l Limit) String() string {
	switch {
	case l.Only == Catalog:
		return "only read and change the catalogue of event types"
	case l.Only == Audit:
		return "only read the audit log"
	case l.Only == Publish && l.Prefix != "":
		return "only publish, to accounts that begin with " + l.Prefix
	case l.Only == Publish:
		return "only publish"
	case l.Prefix != "":
		return "only work inside accounts that begin with " + l.Prefix
	}
	return "do everything"
}

// Refusal is the answer to whatever the limit does not allow.
func (l Limit) Refusal() error {
	return fault.Forbidden("this needs an operator key without limits; this key may %s", l)
}

func (l Limit) reaches(accountID string) bool {
	return !l.Set() || l.Only == Audit || accountID != OperatorAccount && strings.HasPrefix(accountID, l.Prefix)
}
