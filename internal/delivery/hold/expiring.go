package hold

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/store"
)

// Expiring is a hold, a suspension or the failing downgrades, whose oldest sends retention will soon delete.
type Expiring struct {
	ID        string
	ExpiresAt time.Time
	// Name is the hold's, or the id of the suspended account. It is empty for the downgrades.
	Name       string
	Suspension bool
}

// ListExpiring returns the holds first, and the soonest first. The caller is the operator or their staff.
func ListExpiring(ctx context.Context, q *store.Queries) ([]Expiring, error) {
	rows, err := q.ListExpiringHolds(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing the holds whose events are about to expire: %w", err)
	}
	all := make([]Expiring, len(rows))
	for i, row := range rows {
		all[i] = Expiring{row.SubjectID, row.ExpiresAt, row.Name, row.Suspension}
	}
	return all, nil
}
