package doctor

import (
	"context"
	"errors"
	"time"

	"github.com/waybill-project/waybill/internal/delivery/hold"
	"github.com/waybill-project/waybill/internal/report/diagnosis"
	"github.com/waybill-project/waybill/internal/store"
)

// expiringHolds names the first few. A suspension is only a note, for it may be meant to last.
func (r *Report) expiringHolds(ctx context.Context, db *store.DB) {
	all, err := hold.ListExpiring(ctx, db.Queries)
	if err != nil {
		r.Check("", err)
	}
	for _, h := range all[:min(len(all), 5)] {
		warning := diagnosis.OfExpiringHold(h, time.Now()).String()
		if h.Suspension {
			r.noteIf(true, warning)
		} else {
			r.Check("", errors.New(warning))
		}
	}
}
