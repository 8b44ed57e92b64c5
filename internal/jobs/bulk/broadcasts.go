package bulk

import (
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/jobs/broadcast"
	"github.com/waybill-project/waybill/internal/store"
)

// stopBroadcasts keeps the broadcasts that began in a withdrawal's or an erasure's period from publishing
// more to its accounts. It returns their source ids, for their events may be later than the period.
func (a Action) stopBroadcasts(ctx context.Context, q *store.Queries) (sourceIDs []string, err error) {
	rows, err := q.LockBroadcastsOfPeriod(ctx, store.LockBroadcastsOfPeriodParams{Since: *a.Since, Until: a.Until, Patterns: eventtype.LikePatterns(a.EventTypes)})
	if err != nil {
		return nil, fmt.Errorf("looking for broadcasts: %w", err)
	}
	var ids []string
	for _, row := range rows {
		ids, sourceIDs = append(ids, row.ID), append(sourceIDs, row.SourceID)
	}
	if len(a.Accounts) == 0 {
		return sourceIDs, broadcast.CancelAll(ctx, q, a.By, ids...)
	}
	if err := q.LeaveOutOfBroadcasts(ctx, store.LeaveOutOfBroadcastsParams{IDs: ids, AccountIDs: a.Accounts}); err != nil {
		return nil, fmt.Errorf("leaving the accounts out of broadcasts: %w", err)
	}
	return sourceIDs, nil
}
