package history

import (
	"context"

	"github.com/waybill-project/waybill/internal/base/keyset"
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
		if l.types != nil && l.EventID+l.State+l.Cause == "" {
			n, err := l.q.CountTypeKeys(ctx, store.CountTypeKeysParams{
				AccountID: l.account, EndpointID: l.EndpointID, Types: l.types, BeforeTime: l.window.Before.Time(), Since: l.since, RowLimit: CountCap + 1,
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
	rows, err := l.matchIDs(ctx, ids, limit)
	return len(rows), err
}

func (l listing) matchIDs(ctx context.Context, ids []string, limit int) ([]string, error) {
	return l.q.MatchDeliveryIDs(ctx, store.MatchDeliveryIDsParams(l.matching(ids, limit)))
}

// Matches returns a function that hands the ids of all deliveries that match a filter to add, in batches and the newest first.
func Matches(scope auth.Scope, filter DeliveryFilter) func(context.Context, *store.Queries, func(ids []string) error) error {
	return func(ctx context.Context, q *store.Queries, add func(ids []string) error) error {
		l, err := newListing(ctx, q, scope, filter, keyset.Request{})
		if err != nil {
			return err
		}
		return l.scan(ctx, largestBatch, func(candidates []string) (bool, error) {
			matched, err := l.matchIDs(ctx, candidates, len(candidates))
			if err != nil || len(matched) == 0 {
				return false, err
			}
			return false, add(matched)
		})
	}
}
