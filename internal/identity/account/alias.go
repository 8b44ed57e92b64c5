package account

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// uidOf is the account's id until a uid is set, unless Svix's API made that id up.
func uidOf(accountID string, stored *string) string {
	switch {
	case stored != nil:
		return *stored
	case id.Application.Names(accountID):
		return ""
	}
	return accountID
}

// Resolve returns the id of the account that has this id, alias or uid. If the key
// reaches no such account, it returns the name as it is.
func Resolve(ctx context.Context, db *store.DB, op auth.Operator, name string) (string, error) {
	row, err := db.ResolveAccount(ctx, name)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return "", fmt.Errorf("looking up the account %.128q: %w", name, err)
	}
	if err != nil || op.CheckPublish(row.ID) != nil {
		return name, nil
	}
	return row.ID, nil
}

// RefuseFormerUID refuses a uid that an account has given up, and keeps as its id. A
// caller who means a new customer by it would otherwise reach the earlier one.
func RefuseFormerUID(ctx context.Context, db *store.DB, uid string) error {
	row, err := db.ResolveAccount(ctx, uid)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return fmt.Errorf("looking up the account %.128q: %w", uid, err)
	}
	if row.ID == uid && row.UID != nil {
		return fault.Conflict("%q was another application's uid, and is still the id of its account; choose another uid, or delete that application", uid)
	}
	return nil
}

// refuseOthersName refuses a new account whose id is another's alias or uid. An id wins, so it would get the other's messages.
func refuseOthersName(ctx context.Context, q *store.Queries, accountID string) error {
	row, err := q.ResolveAccount(ctx, accountID)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil
	case err != nil:
		return fmt.Errorf("looking up the account %.128q: %w", accountID, err)
	case row.ID != accountID:
		return fault.Conflict("%q already names another account under /svix; choose another id, or change that application's uid", accountID)
	}
	return nil
}

// setNames saves a new alias or uid, and reports whether there was one. before is empty for a new account.
func (f Fields) setNames(ctx context.Context, q *store.Queries, op auth.Operator, accountID string, before store.Account) (renamed bool, err error) {
	if f.Alias != nil && *f.Alias != fromRow(before).Alias {
		renamed = true
		err = setName(op, *f.Alias, func() (int64, error) {
			return q.SetAccountAlias(ctx, store.SetAccountAliasParams{ID: accountID, Alias: *f.Alias})
		})
	}
	if err == nil && f.UID != nil && *f.UID != uidOf(accountID, before.UID) {
		renamed = true
		err = setName(op, *f.UID, func() (int64, error) {
			return q.SetAccountUID(ctx, store.SetAccountUIDParams{ID: accountID, UID: *f.UID})
		})
	}
	return renamed, err
}

// setName holds a name to the rules of an id, so that a key with a prefix cannot take one outside it.
func setName(op auth.Operator, name string, save func() (rows int64, err error)) error {
	if name != "" {
		if err := checkID(op, name); err != nil {
			return err
		}
	}
	changed, err := save()
	if err != nil && !store.Violates(err, "accounts_by_alias") && !store.Violates(err, "accounts_by_uid") {
		return fmt.Errorf("saving the account's other name: %w", err)
	}
	if changed == 0 {
		return fault.Conflict("%q already names an account", name)
	}
	return nil
}
