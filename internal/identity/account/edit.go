package account

import (
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// Ensure creates an account, unless one has that id or alias. It then returns that
// one as it is. Of any number of calls at once, one creates it.
func Ensure(ctx context.Context, db *store.DB, op auth.Operator, id string, typed Fields) (found Account, created bool, err error) {
	params, err := typed.clean(op, id)
	if err != nil {
		return Account{}, false, err
	}
	err = db.Write(ctx, func(q *store.Queries) error {
		reserved, err := q.ReserveAccount(ctx, id)
		if err != nil {
			return fmt.Errorf("creating the account: %w", err)
		}
		if reserved > 0 {
			found, created, err = typed.save(ctx, q, op, params)
		}
		return err
	})
	if err != nil || created {
		return found, created, err
	}
	if id, err = Resolve(ctx, db, op, id); err != nil {
		return Account{}, false, err
	}
	row, err := db.GetAccount(ctx, id)
	if err = store.Missing(err, "account", id); fault.Is(err, fault.KindNotFound) {
		return Account{}, false, fault.Conflict("%q belongs to an account that is being deleted, or that this key does not reach", id)
	}
	return fromRow(row), false, err
}

// Edit saves the fields that change makes of an account. It holds the account's
// lock meanwhile, so that two edits at once both take effect.
func Edit(ctx context.Context, db *store.DB, op auth.Operator, id string, change func(Account) (Fields, error)) (saved Account, err error) {
	if err := op.CheckAccount(id); err != nil {
		return saved, err
	}
	err = writeLocked(ctx, db, id, func(q *store.Queries) error {
		row, err := q.GetAccount(ctx, id)
		if err != nil {
			return fmt.Errorf("reading the account: %w", err)
		}
		typed, err := change(fromRow(row))
		if err != nil {
			return err
		}
		params, err := typed.clean(op, id)
		if err != nil {
			return err
		}
		saved, _, err = typed.save(ctx, q, op, params)
		return err
	})
	return saved, err
}

// writeLocked is a transaction that begins by locking the account's row.
func writeLocked(ctx context.Context, db *store.DB, id string, write func(*store.Queries) error) error {
	return db.Write(ctx, func(q *store.Queries) error {
		if _, err := q.LockAccount(ctx, id); err != nil {
			return store.Missing(err, "account", id)
		}
		return write(q)
	})
}
