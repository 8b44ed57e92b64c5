package hold

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/store"
)

const maxAccounts = 1000

// Reach is the events that a hold or a bulk action covers. An empty list means all.
type Reach struct{ EventTypes, Accounts []string }

// Clean checks what was typed. A mistyped account or type is refused, since it would silently be left out.
// With typesAsTyped, the types are taken even if they look mistyped.
func (r Reach) Clean(ctx context.Context, q *store.Queries, typesAsTyped bool) (clean Reach, err error) {
	if clean.EventTypes, err = cleanTypes(ctx, q, r.EventTypes, typesAsTyped); err != nil {
		return clean, err
	}
	var accounts []string
	for _, entry := range r.Accounts {
		words := strings.Fields(entry) // no id has a space
		if len(words) == 0 {
			words = []string{entry} // dropping it could leave an empty list, which means every account
		}
		accounts = append(accounts, words...)
	}
	if len(accounts) > maxAccounts {
		return clean, fault.Invalid("accounts", "has %d entries; the limit is %d", len(accounts), maxAccounts)
	}
	clean.Accounts = []string{}
	for _, typed := range accounts {
		accountID, err := input.Line("accounts", typed, 128)
		if err != nil {
			return clean, fault.Invalid("accounts", "%.128q is not an account's id", typed)
		}
		clean.Accounts = append(clean.Accounts, accountID)
	}
	slices.Sort(clean.Accounts)
	clean.Accounts = slices.Compact(clean.Accounts)
	unknown, err := q.ListUnknownAccounts(ctx, clean.Accounts)
	if err != nil {
		return clean, fmt.Errorf("looking up the accounts: %w", err)
	}
	if len(unknown) > 0 {
		return clean, fault.Invalid("accounts", "there is no customer's account %q", unknown[0])
	}
	return clean, nil
}

// Events words the types, and names no account, so that a customer may read it.
func (r Reach) Events() string {
	if len(r.EventTypes) == 0 {
		return "all events"
	}
	return strings.Join(r.EventTypes, ", ") + " events"
}

// String words the whole reach.
func (r Reach) String() string {
	if len(r.Accounts) == 0 {
		return r.Events() + " in every account"
	}
	return r.Events() + " in " + strings.Join(r.Accounts, ", ")
}
