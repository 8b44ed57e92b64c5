package account

import (
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// Recipients are those whom an account's alerts are mailed to. There may be none.
type Recipients struct {
	Emails []string
	Reason Reason
}

// Reason says why they get the alerts. Each applies only if those before it give nobody.
type Reason string

// The values are those of alert_recipients.reason.
const (
	AsListed  Reason = "listed"
	AsOwners  Reason = "owner"
	AsMembers Reason = "member"
)

// AlertRecipients reads the view that an alert's mail is addressed from.
func AlertRecipients(ctx context.Context, db *store.DB, scope auth.Scope) (Recipients, error) {
	rows, err := db.ListAlertRecipients(ctx, scope.Account())
	if err != nil {
		return Recipients{}, fmt.Errorf("listing who gets the account's alerts: %w", err)
	}
	var r Recipients
	for _, row := range rows {
		r.Emails = append(r.Emails, row.Email)
		r.Reason = Reason(row.Reason)
	}
	return r, nil
}
