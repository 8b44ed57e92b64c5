package triage

import (
	"context"
	"time"

	"github.com/waybill-project/waybill/internal/store"
)

// LateAfter is how long a send may be overdue before the delay counts as ours.
const LateAfter = 5 * time.Second

// Queue is how our own sending is doing.
type Queue struct {
	// Due counts sends whose time has come, those held by a pause or a cap among them.
	Owed, Due, InFlight int64
	// Late is the longest wait that nothing of a customer's explains.
	Late time.Duration
	// LateEndpoints holds that wait for each endpoint where it counts as ours.
	LateEndpoints map[string]time.Duration
}

// OnTime reports whether everything that could leave has left.
func (q Queue) OnTime() bool { return len(q.LateEndpoints) == 0 }

// ReadQueue looks at the whole queue, across accounts.
func ReadQueue(ctx context.Context, db *store.DB) (queue Queue, err error) {
	err = db.Read(ctx, func(q *store.Queries) error {
		counts, err := q.CountOwedSends(ctx)
		if err != nil {
			return err
		}
		queue = Queue{Owed: counts.Owed, Due: counts.Due, InFlight: counts.InFlight, LateEndpoints: map[string]time.Duration{}}
		rows, err := q.ListLateEndpoints(ctx)
		for _, row := range rows {
			late := time.Duration(row.LateSeconds * float64(time.Second))
			if queue.Late = max(queue.Late, late); late > LateAfter {
				queue.LateEndpoints[row.ID] = late
			}
		}
		return err
	})
	return queue, err
}
