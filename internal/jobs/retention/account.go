package retention

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
)

// purgeWait is how long a caller waits for an account's rows to go.
const purgeWait = 10 * time.Second

// DeleteAccount ends all access to an account and all sending for it at once,
// and removes its data. It reports whether that is finished; if not, Prune
// finishes it.
func DeleteAccount(ctx context.Context, db *store.DB, op auth.Operator, accountID string) (finished bool, err error) {
	scope, err := op.Scope(ctx, accountID)
	if err != nil {
		return false, err
	}
	if accountID == account.OperatorID {
		return false, fault.Conflict("%s holds your alerts, and cannot be deleted", accountID)
	}
	// The outbox reads this entry, to keep earlier rows from a later account with the same id.
	err = audit.Operate(ctx, db, op, audit.Note{Action: audit.DeletedAccount, SubjectID: accountID, SubjectName: scope.Account()}, func(q *store.Queries) error {
		return closeAccount(ctx, q, accountID)
	})
	if err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, purgeWait)
	defer cancel()
	return purge(ctx, db, accountID) == nil, nil
}

func closeAccount(ctx context.Context, q *store.Queries, accountID string) error {
	if _, err := q.LockAccount(ctx, accountID); err != nil {
		return store.Missing(err, "account", accountID)
	}
	endpoints, err := q.ListEndpointIDs(ctx, accountID)
	if err != nil {
		return fmt.Errorf("listing its endpoints: %w", err)
	}
	// Lock them in the order that workers use, before CloseAccount updates them in any order.
	if _, err := sendqueue.Lock(ctx, q, endpoints...); err != nil {
		return err
	}
	members, err := q.CloseAccount(ctx, accountID)
	if err != nil {
		return fmt.Errorf("closing the account: %w", err)
	}
	for _, userID := range members {
		if err := q.LockUser(ctx, userID); err != nil {
			return fmt.Errorf("locking user %s: %w", userID, err)
		}
		if err := q.DeleteUserWithoutAccounts(ctx, userID); err != nil {
			return fmt.Errorf("deleting user %s: %w", userID, err)
		}
	}
	return nil
}

// purge deletes a closed account's data, a batch to a transaction, and then the account.
func purge(ctx context.Context, db *store.DB, accountID string) error {
	return store.Repeat(ctx, db.Pipeline, func(q *store.Queries) (bool, error) { return purgeBatch(ctx, q, accountID) })
}

func purgeBatch(ctx context.Context, q *store.Queries, accountID string) (more bool, err error) {
	closed, err := q.LockClosedAccount(ctx, accountID)
	if err != nil {
		return false, fmt.Errorf("locking the closed account: %w", err)
	}
	// Another process may have finished, and the id may be a new account's by now.
	if closed == 0 {
		return false, nil
	}
	endOfTime := time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
	if more, err := deleteEvents(ctx, q, accountID, endOfTime, true); more || err != nil {
		return more, err
	}
	if deleted, err := q.DeleteActionMembersOf(ctx, accountID); deleted > 0 || err != nil {
		return true, err
	}
	if err := q.DeleteEndpointsOf(ctx, accountID); err != nil {
		return false, fmt.Errorf("deleting its endpoints: %w", err)
	}
	if err := q.DeleteClosedAccount(ctx, accountID); err != nil {
		return false, fmt.Errorf("deleting the account: %w", err)
	}
	return false, nil
}
