package sendqueue

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/sendqueue/internal/queries"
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
	// Full says what workers are full of. While endpoints that fail take turns, their wait is not late.
	Full Full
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
		stats = Stats{Queued: counts.Queued, Due: counts.Due, InFlight: counts.InFlight, BehindProxy: counts.BehindProxy, LateEndpoints: map[string]time.Duration{}}
		if stats.Full, err = ReadFull(ctx, q); err != nil {
			return err
		}
		inSnapshot := func(_ context.Context, read func(*store.Queries) error) error { return read(q) }
		_, err = Due(ctx, inSnapshot, 0, func(due []string) error { return stats.addLateness(ctx, q, due) })
		return err
	})
	return stats, err
}

func (s *Stats) addLateness(ctx context.Context, q *store.Queries, endpointIDs []string) error {
	rows, err := in(q).ListLateEndpoints(ctx, endpointIDs)
	if err != nil {
		return fmt.Errorf("listing late endpoints: %w", err)
	}
	for _, row := range rows {
		if row.Failing && s.Full.Rations() {
			continue
		}
		late := store.Seconds(row.LateSeconds)
		s.Late = max(s.Late, late)
		if late > LateAfter {
			s.LateEndpoints[row.ID] = late
		}
	}
	return nil
}

// Due hands found the endpoints with a send that is due, a few thousand at a time, and
// says how long it is until the next send falls due, up to the horizon.
func Due(ctx context.Context, transact store.Transact, horizon time.Duration, found func(endpointIDs []string) error) (next time.Duration, err error) {
	const mostSteps = 200
	next = horizon
	err = store.Walk(ctx, transact, func(q *store.Queries, after string) (last string, err error) {
		waiting, err := in(q).ListWaitingEndpoints(ctx, queries.ListWaitingEndpointsParams{After: after, MostSteps: mostSteps, HorizonSeconds: horizon.Seconds()})
		if err != nil {
			return "", fmt.Errorf("listing endpoints with due sends: %w", err)
		}
		var due []string
		for _, e := range waiting {
			if e.Due {
				due = append(due, e.EndpointID)
			} else if e.More {
				last = e.EndpointID
			}
			next = min(next, store.Seconds(e.NextInSeconds))
		}
		return last, found(due)
	})
	return next, err
}
