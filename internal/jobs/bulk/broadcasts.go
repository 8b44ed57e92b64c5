package bulk

import (
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/delivery/action"
	"github.com/waybill-project/waybill/internal/jobs/broadcast"
	"github.com/waybill-project/waybill/internal/store"
)

// broadcasts are those that began in the period of a withdrawal or an erasure, and outlasted it. It covers their later events too.
type broadcasts struct{ sourceIDs, running []string }

func broadcastsOf(ctx context.Context, q *store.Queries, a action.Action) (b broadcasts, err error) {
	rows, err := q.ListBroadcastsOfPeriod(ctx, store.ListBroadcastsOfPeriodParams{Since: *a.Since, Until: a.Until, Patterns: eventtype.LikePatterns(a.EventTypes)})
	if err != nil {
		return b, fmt.Errorf("looking for broadcasts: %w", err)
	}
	for _, row := range rows {
		b.sourceIDs = append(b.sourceIDs, row.SourceID)
		if row.Running {
			b.running = append(b.running, row.ID)
		}
	}
	return b, nil
}

// stopBroadcasts keeps an action's broadcasts from publishing more to its accounts, and adds what they have published since its count.
func stopBroadcasts(ctx context.Context, q *store.Queries, a *action.Action) error {
	if a.Since == nil || a.RestOf != "" {
		return nil
	}
	b, err := broadcastsOf(ctx, q, *a)
	if err != nil || len(b.sourceIDs) == 0 {
		return err
	}
	if len(a.Accounts) == 0 {
		err = broadcast.CancelAll(ctx, q, a.By, b.running...)
	} else {
		err = q.LeaveOutOfBroadcasts(ctx, store.LeaveOutOfBroadcastsParams{IDs: b.running, AccountIDs: a.Accounts})
	}
	if err != nil {
		return fmt.Errorf("stopping broadcasts: %w", err)
	}
	_, err = addEvents(ctx, q, a, store.ListEventsInActionParams{SourceIDs: b.sourceIDs})
	return err
}
