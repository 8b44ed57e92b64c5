package doctor

import (
	"context"
	"fmt"
	"strings"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/numtext"
	"github.com/waybill-project/waybill/internal/store"
)

// Alerts names the accounts whose endpoints could fail with nobody mailed.
func (r *Report) Alerts(ctx context.Context, db *store.DB) {
	var rows []store.ListAccountsWithNobodyToAlertRow
	err := db.Read(ctx, func(q *store.Queries) (err error) {
		rows, err = q.ListAccountsWithNobodyToAlert(ctx)
		return err
	})
	if err != nil {
		r.Check("", fmt.Errorf("reading who gets each account's alerts: %w", err))
		return
	}
	if len(rows) == 0 {
		r.Check("every account with an endpoint has somebody to alert", nil)
		return
	}
	names := each.Map(rows, func(row store.ListAccountsWithNobodyToAlertRow) string { return row.ID })
	list := strings.Join(names, ", ")
	if more := int(rows[0].Total) - len(rows); more > 0 {
		list += " and " + numtext.Number(more) + " more"
	}
	r.noteIf(true, "nobody is mailed when an endpoint fails in these accounts: "+list+"; set their alert_emails with PUT /api/v1/accounts/ID")
}
