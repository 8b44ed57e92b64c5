package doctor

import (
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/base/numtext"
	"github.com/waybill-project/waybill/internal/store"
)

// straySample is how many rows are checked at each end of a table.
const straySample = 10_000

// Storage checks that payloads are sealed, and that no row has lost its parent.
func (r *Report) Storage(ctx context.Context, db *store.DB) {
	for _, check := range []func(context.Context, *store.Queries) error{r.sealed, r.parented} {
		if err := db.Read(ctx, func(q *store.Queries) error { return check(ctx, q) }); err != nil {
			r.Check("", fmt.Errorf("checking the stored events: %w", err))
		}
	}
}

func (r *Report) sealed(ctx context.Context, q *store.Queries) error {
	left, err := q.GetUnsealed(ctx)
	if err != nil {
		return err
	}
	if len(left) == 0 {
		r.Check("every payload is encrypted", nil)
		return nil
	}
	progress := numtext.Number(left[0].Done)
	if left[0].Total > left[0].Done {
		progress += " of about " + numtext.Number(left[0].Total)
	}
	r.noteIf(true, "the payloads from before the upgrade are being encrypted, and "+progress+" are done; a worker does this, and backups hold the rest in the clear until it ends")
	return nil
}

func (r *Report) parented(ctx context.Context, q *store.Queries) error {
	stray, err := q.CountStrayRows(ctx, straySample)
	if err != nil {
		return err
	}
	r.require(stray == store.CountStrayRowsRow{}, "the oldest and the newest history has no orphans, and crosses no accounts",
		"some rows have no parent, or one in another account (events: %d, deliveries: %d, attempts: %d, owed_sends: %d); "+
			"this follows from deleting rows by hand, or restoring some tables alone, so delete these too or restore the whole database",
		stray.Events, stray.Deliveries, stray.Attempts, stray.OwedSends)
	return nil
}
