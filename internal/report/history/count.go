package history

import (
	"context"

	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// CountCap is where a count of deliveries stops.
const CountCap = 1000

// Count is how many deliveries match a filter. With More, it stopped short at N.
type Count struct {
	N    int
	More bool
}

// CountDeliveries counts up to CountCap. Where few candidates match, it stops sooner:
// once it has a page of them and has read a largestBatch.
func CountDeliveries(ctx context.Context, db *store.DB, scope auth.Scope, filter DeliveryFilter) (count Count, err error) {
	err = readListing(ctx, db, scope, filter, keyset.Request{}, func(l listing) error {
		if l.EventType != "" && l.EventID+l.State+l.Cause == "" {
			n, err := l.q.CountTypeKeys(ctx, store.CountTypeKeysParams{
				AccountID: l.account, EndpointID: l.EndpointID, EventType: l.EventType, BeforeTime: l.window.Before.Time(), Since: l.since, RowLimit: CountCap + 1,
			})
			count = Count{int(n), n > CountCap}
			return err
		}
		return l.scan(ctx, CountCap+1, func(ids []string) (bool, error) {
			matched, err := l.countMatches(ctx, ids, CountCap+1-count.N)
			count.N += matched
			count.More = count.N > CountCap || len(ids) == largestBatch && count.N >= keyset.DefaultLimit
			return count.More, err
		})
	})
	count.N = min(count.N, CountCap)
	return count, err
}

func (l listing) countMatches(ctx context.Context, ids []string, limit int) (int, error) {
	// For these filters the candidates' own query has tested everything.
	if l.EventID == "" && !l.WithoutTests && (l.State == "" || State(l.State) == Failed) {
		return len(ids), nil
	}
	if l.EventID == "" && State(l.State) == Delivered {
		n, err := l.q.CountDelivered(ctx, store.CountDeliveredParams{AccountID: l.account, IDs: ids})
		return int(n), err
	}
	rows, err := l.matchStates(ctx, ids, limit)
	return len(rows), err
}

func (l listing) matchStates(ctx context.Context, ids []string, limit int) ([]store.MatchDeliveryStatesRow, error) {
	return l.q.MatchDeliveryStates(ctx, store.MatchDeliveryStatesParams(l.matching(ids, limit)))
}

// Selection is the newest deliveries that match a filter, as a replay would take them.
type Selection struct {
	// IDs lists those whose endpoint is active, and States counts them by state.
	IDs    []string
	States map[State]int64
	// Inactive counts the others.
	Inactive int
	// More is true if older deliveries match too.
	More bool
}

// SelectDeliveries takes up to limit deliveries from before a cursor, which may be empty.
func SelectDeliveries(ctx context.Context, db *store.DB, scope auth.Scope, filter DeliveryFilter, cursor string, limit int) (Selection, error) {
	var rows []store.MatchDeliveryStatesRow
	err := readListing(ctx, db, scope, filter, keyset.Request{Cursor: cursor}, func(l listing) error {
		return l.scan(ctx, limit+1, func(ids []string) (bool, error) {
			matched, err := l.matchStates(ctx, ids, limit+1-len(rows))
			rows = append(rows, matched...)
			return len(rows) > limit, err
		})
	})
	selection := Selection{States: map[State]int64{}, More: len(rows) > limit}
	for _, row := range rows[:min(len(rows), limit)] {
		if endpoint.Status(row.EndpointStatus) != endpoint.Active {
			selection.Inactive++
			continue
		}
		selection.IDs = append(selection.IDs, row.ID)
		selection.States[State(row.State)]++
	}
	return selection, err
}
