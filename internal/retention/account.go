package retention

import (
	"context"
	"time"

	"github.com/waybill-project/waybill/internal/account"
	"github.com/waybill-project/waybill/internal/audit"
	"github.com/waybill-project/waybill/internal/auth"
	"github.com/waybill-project/waybill/internal/fault"
	"github.com/waybill-project/waybill/internal/store"
)

// patience is how long a caller waits for an account's rows to go.
const patience = 10 * time.Second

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
	err = audit.Operate(ctx, db, op, audit.Note{Action: audit.DeletedAccount, SubjectName: scope.Account()}, func(q *store.Queries) error {
		return closeAccount(ctx, q, accountID)
	})
	if err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return purge(ctx, db, accountID) == nil, nil
}

func closeAccount(ctx context.Context, q *store.Queries, accountID string) error {
	if _, err := q.LockAccount(ctx, accountID); err != nil {
		return store.Missing(err, "account", accountID)
	}
	endpoints, err := q.ListEndpointIDs(ctx, accountID)
	if err == nil {
		_, err = q.LockEndpoints(ctx, endpoints) // in the order that workers use
	}
	if err != nil {
		return err
	}
	members, err := q.CloseAccount(ctx, accountID)
	for i := 0; err == nil && i < len(members); i++ {
		if err = q.LockUser(ctx, members[i]); err == nil {
			err = q.DeleteUserWithoutAccounts(ctx, members[i])
		}
	}
	return err
}

func purge(ctx context.Context, db *store.DB, accountID string) (err error) {
	always := time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
	for more := true; more && err == nil; {
		err = db.Pipeline(ctx, func(q *store.Queries) (err error) {
			// Another process may have finished, and the id may be a new account's by now.
			if closed, err := q.LockClosedAccount(ctx, accountID); closed == 0 {
				more = false
				return err
			}
			if more, err = deleteEvents(ctx, q, accountID, always, true); more || err != nil {
				return err
			}
			if err := q.DeleteEndpointsOf(ctx, accountID); err != nil {
				return err
			}
			return q.DeleteClosedAccount(ctx, accountID)
		})
	}
	return err
}
