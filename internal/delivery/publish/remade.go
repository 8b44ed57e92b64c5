package publish

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/store"
)

// accountAges holds when some of a group's accounts were made. It is read under their counters' locks.
type accountAges map[string]time.Time

func (a accountAges) load(ctx context.Context, q *store.Queries, requests []*request) error {
	var ids []string
	for _, r := range requests {
		if !r.AccountCreatedAt.IsZero() {
			ids = append(ids, r.account)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	accounts, err := q.ListAccountAges(ctx, ids)
	if err != nil {
		return fmt.Errorf("reading when the accounts were made: %w", err)
	}
	for _, account := range accounts {
		a[account.ID] = account.CreatedAt
	}
	return nil
}

// remade reports whether the account that a request was meant for has been deleted, and its id given to another.
func (a accountAges) remade(r *request) bool {
	return !r.AccountCreatedAt.IsZero() && !a[r.account].Equal(r.AccountCreatedAt)
}
