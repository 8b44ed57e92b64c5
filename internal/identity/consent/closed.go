package consent

import (
	"context"
	"fmt"
	"slices"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// Withheld stands in the console for a text that may repeat a part of a closed account's payload.
const Withheld = "[withheld until an owner approves]"

// IsClosed reports whether an account wants to be asked, and has not let the staff member in.
func IsClosed(ctx context.Context, db *store.DB, s auth.Staff, accountID string) (bool, error) {
	closed, err := closedAmong(ctx, db, s, accountID)
	return len(closed) > 0, err
}

// Withhold replaces the quotes of closed accounts in a list that spans accounts. quoteOf gives a row's account and its quote.
func Withhold[Row any](ctx context.Context, db *store.DB, s auth.Staff, rows []Row, quoteOf func(*Row) (accountID string, quote *string)) error {
	accountIDs := make([]string, len(rows))
	for i := range rows {
		accountIDs[i], _ = quoteOf(&rows[i])
	}
	closed, err := closedAmong(ctx, db, s, accountIDs...)
	for i := range rows {
		if accountID, quote := quoteOf(&rows[i]); slices.Contains(closed, accountID) {
			*quote = Withheld
		}
	}
	return err
}

func closedAmong(ctx context.Context, db *store.DB, s auth.Staff, accountIDs ...string) ([]string, error) {
	closed, err := db.ListAccountsClosedToStaff(ctx, store.ListAccountsClosedToStaffParams{AccountIDs: accountIDs, StaffID: s.ID()})
	if err != nil {
		return nil, fmt.Errorf("looking for the accounts' consent: %w", err)
	}
	return closed, nil
}
