package account

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// Resolve returns the id of the account that has this id or alias. If the key
// reaches no such account, it returns the name as it is.
func Resolve(ctx context.Context, db *store.DB, op auth.Operator, name string) (string, error) {
	id, err := db.ResolveAccount(ctx, name)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return "", fmt.Errorf("looking up the account %.128q: %w", name, err)
	}
	if err != nil || op.CheckPublish(id) != nil {
		return name, nil
	}
	return id, nil
}

// setAlias holds an alias to the rules of an id, so that a key with a prefix cannot take a name outside it.
func setAlias(ctx context.Context, q *store.Queries, op auth.Operator, id, alias string) error {
	if alias != "" {
		if err := checkID(op, alias); err != nil {
			return err
		}
	}
	changed, err := q.SetAccountAlias(ctx, store.SetAccountAliasParams{ID: id, Alias: alias})
	if err != nil && !store.Violates(err, "accounts_by_alias") {
		return fmt.Errorf("saving the account's alias: %w", err)
	}
	if changed == 0 {
		return fault.Conflict("%q already names an account", alias)
	}
	return nil
}
