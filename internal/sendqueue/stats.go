package sendqueue

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/store"
)

// LateAfter is how long a send may be overdue before the delay counts as ours.
const LateAfter = 5 * time.Second

// Stats describes the whole queue, across accounts.
type Stats struct {
	// Queued counts every send. Due counts those whose time has come, even if a
	// pause or a cap holds them.
	Queued, Due, InFlight int64
	// BehindProxy counts the sends whose last try failed at the egress proxy.
	BehindProxy int64
	// Late is the longest wait that no customer's setting or receiver explains.
	Late time.Duration
	// LateEndpoints holds that wait for each endpoint where it is over LateAfter.
	LateEndpoints map[string]time.Duration
}

// OnTime reports whether everything that could leave has left.
func (s Stats) OnTime() bool { return len(s.LateEndpoints) == 0 }

// ReadStats reads the queue's depth and lateness from one snapshot.
func ReadStats(ctx context.Context, db *store.DB) (stats Stats, err error) {
	err = db.Read(ctx, func(q *store.Queries) error {
		counts, err := in(q).CountOwedSends(ctx)
		if err != nil {
			return fmt.Errorf("counting queued sends: %w", err)
		}
		due, _, err := Due(ctx, q, 0)
		if err != nil {
			return err
		}
		rows, err := in(q).ListLateEndpoints(ctx, due)
		if err != nil {
			return fmt.Errorf("listing late endpoints: %w", err)
		}
		stats = Stats{Queued: counts.Queued, Due: counts.Due, InFlight: counts.InFlight, BehindProxy: counts.BehindProxy, LateEndpoints: map[string]time.Duration{}}
		for _, row := range rows {
			late := store.Seconds(row.LateSeconds)
			stats.Late = max(stats.Late, late)
			if late > LateAfter {
				stats.LateEndpoints[row.ID] = late
			}
		}
		return nil
	})
	return stats, err
}

// Due lists the endpoints with a send that is due, and says how long it is until
// the next send falls due, up to the horizon.
func Due(ctx context.Context, q *store.Queries, horizon time.Duration) (endpointIDs []string, next time.Duration, err error) {
	waiting, err := in(q).ListWaitingEndpoints(ctx, horizon.Seconds())
	if err != nil {
		return nil, horizon, fmt.Errorf("listing endpoints with due sends: %w", err)
	}
	next = horizon
	for _, e := range waiting {
		if e.Due {
			endpointIDs = append(endpointIDs, e.EndpointID)
		}
		next = min(next, store.Seconds(e.NextInSeconds))
	}
	return endpointIDs, next, nil
}
