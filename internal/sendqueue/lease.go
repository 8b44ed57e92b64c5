package sendqueue

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/sendqueue/internal/queries"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/credential"
)

// leaseGrace is how much longer than the request's timeout a lease lasts.
const leaseGrace = 5 * time.Second

// InlineBytes is the largest payload that comes with its lease. A larger one is
// read apart, once for all of its event's sends.
const InlineBytes = 16 << 10

// Offer is what one endpoint may lease now: up to Share more sends, and no more
// than Ceiling in flight.
type Offer struct {
	EndpointID     string
	Share, Ceiling int
	// MaxBytes is the largest payload that the worker has room to load.
	MaxBytes int
	// Order is zero unless the endpoint is ordered.
	Order Advanced
}

// Leased is a send that may be made now. Its payload is left out if it is over InlineBytes.
type Leased = queries.LeaseDueSendsRow

// Lease leases due sends within the offers. The caller holds the endpoints' locks, already
// has the payloads of the loaded events, and passes the result to Sort.
func Lease(ctx context.Context, q *store.Queries, offers []Offer, loadedEventIDs []string) ([]Leased, error) {
	if len(offers) == 0 {
		return nil, nil
	}
	params := queries.LeaseDueSendsParams{
		LeaseToken: rand.Int64(), GraceMs: leaseGrace.Milliseconds(), TokenMs: credential.TokenTimeout.Milliseconds(),
		InlineBytes: InlineBytes, LoadedEventIDs: loadedEventIDs,
	}
	for _, o := range offers {
		params.EndpointIDs, params.Horizons = append(params.EndpointIDs, o.EndpointID), append(params.Horizons, o.Order.Horizon)
		params.Heads = append(params.Heads, o.Order.Leasable...)
		params.Shares, params.Ceilings = append(params.Shares, int32(o.Share)), append(params.Ceilings, int32(o.Ceiling))
		params.MaxBytes = append(params.MaxBytes, int32(o.MaxBytes))
	}
	rows, err := in(q).LeaseDueSends(ctx, params)
	if err != nil {
		return nil, fmt.Errorf("leasing due sends: %w", err)
	}
	return rows, nil
}

// Unsent is the leased sends that must not leave: those that a 2xx, a withdrawal or their deadline has
// made needless, those under the operator's hold, and those for which there is no room.
type Unsent struct{ needless, held, refused []Send }

// Sort offers admit each leased send that may leave, and returns the rest.
func Sort(leased []Leased, admit func(*Leased) bool) (u Unsent) {
	for i := range leased {
		switch row := &leased[i]; {
		case row.Needless:
			u.needless = append(u.needless, row.OwedSend)
		case row.HoldID != "":
			u.held = append(u.held, row.OwedSend)
		case !admit(row):
			u.refused = append(u.refused, row.OwedSend)
		}
	}
	return u
}

// Settle removes the needless sends, sets the held ones aside, and frees the rest. It returns
// the first two kinds. The caller holds their endpoints' locks.
func (u Unsent) Settle(ctx context.Context, q *store.Queries) (dropped []Send, err error) {
	if len(u.needless) > 0 {
		if err := in(q.Later()).DeleteNeedlessSends(ctx, idsOf(u.needless)); err != nil {
			return nil, fmt.Errorf("removing the sends of delivered events: %w", err)
		}
		timed := slices.DeleteFunc(slices.Clone(u.needless), func(s Send) bool { return s.StaleAt == nil })
		if err := RefreshUndelivered(ctx, q, column(timed, func(s *Send) string { return s.DeliveryID })...); err != nil {
			return nil, err
		}
	}
	if freed := slices.Concat(u.held, u.refused); len(freed) > 0 {
		if err := in(q.Later()).ReturnLeases(ctx, idsOf(freed)); err != nil {
			return nil, fmt.Errorf("returning leases: %w", err)
		}
	}
	if len(u.held) > 0 {
		err = setAside(ctx, q, u.held)
	}
	return slices.Concat(u.needless, u.held), err
}

func idsOf(sends []Send) []int64 {
	return column(sends, func(s *Send) int64 { return s.ID })
}

// Expired is a send whose lease ran out without a result.
type Expired = queries.ListExpiredLeasesRow

// ListExpired returns up to limit of them. reachableFor is how long the caller
// has been able to reach Postgres without a break.
func ListExpired(ctx context.Context, q *store.Queries, reachableFor time.Duration, limit int32) ([]Expired, error) {
	expired, err := in(q).ListExpiredLeases(ctx, queries.ListExpiredLeasesParams{ReachableSeconds: reachableFor.Seconds(), RowLimit: limit})
	if err != nil {
		return nil, fmt.Errorf("listing expired leases: %w", err)
	}
	return expired, nil
}

// RateUse is how many requests count against an endpoint's rate limit.
type RateUse struct {
	Used int
	// FreesIn is how long it is until the first of them stops counting.
	FreesIn time.Duration
}

// ReadRateUse returns the use of each endpoint that has any.
func ReadRateUse(ctx context.Context, q *store.Queries, endpointIDs ...string) (map[string]RateUse, error) {
	if len(endpointIDs) == 0 {
		return nil, nil
	}
	rows, err := in(q).ListRateUse(ctx, endpointIDs)
	if err != nil {
		return nil, fmt.Errorf("reading the use of rate limits: %w", err)
	}
	uses := make(map[string]RateUse, len(rows))
	for _, row := range rows {
		uses[row.EndpointID] = RateUse{int(row.Used), store.Seconds(row.FreesInSeconds)}
	}
	return uses, nil
}
