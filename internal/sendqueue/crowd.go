package sendqueue

import (
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/numtext"
	"github.com/waybill-project/waybill/internal/sendqueue/internal/queries"
	"github.com/waybill-project/waybill/internal/store"
)

// Crowd is a sort of request that a worker can be full of, in slots or in payload bytes.
type Crowd string

// The crowds. An endpoint that has not answered lately may hang, so its requests count as Unanswered.
const (
	Requests   Crowd = "requests"
	Unanswered Crowd = "unanswered"
	Backlog    Crowd = "backlog"
	Hanging    Crowd = "hanging"
	Failing    Crowd = "failing"
)

// Crowds lists them, the widest first.
var Crowds = []Crowd{Requests, Unanswered, Backlog, Hanging, Failing}

// words finishes "a worker is full of", and says what follows from that.
func (c Crowd) words() (what, effect string) {
	switch c {
	case Unanswered:
		return "requests that have had no response yet", "Events for endpoints that have been quiet wait until those end. If it lasts, add a worker."
	case Backlog:
		return "a backlog", "Fresh events go first. More workers clear it sooner."
	case Hanging:
		return "requests to endpoints that hang", "Those take turns, and no other endpoint waits for them."
	case Failing:
		return "requests to endpoints that fail", "Those take turns, and no other endpoint waits for them."
	}
	return "requests", "Every event waits. Add a worker."
}

// Full counts the workers that are full, by what of.
type Full map[Crowd]int64

// Rations reports whether endpoints that fail or hang have to take turns.
func (f Full) Rations() bool { return f[Hanging]+f[Failing] > 0 }

// Fullness is one entry of Full, in words.
type Fullness struct {
	Of Crowd
	// Headline is such as "2 workers are full of a backlog.", and Effect says who waits.
	Headline, Effect string
}

// List returns the entries, the widest crowd first.
func (f Full) List() (list []Fullness) {
	for _, c := range Crowds {
		if what, effect := c.words(); f[c] > 0 {
			list = append(list, Fullness{c, numtext.Count(f[c], "worker is", "workers are") + " full of " + what + ".", effect})
		}
	}
	return list
}

// DelaysFreshEvents reports whether the crowd can keep a healthy endpoint's new event waiting.
func (c Crowd) DelaysFreshEvents() bool { return c == Requests || c == Unanswered }

// ReportFull says what a worker is full of. That stands for five seconds.
func ReportFull(ctx context.Context, db *store.DB, worker string, crowds []Crowd) error {
	return in(db.Queries).ReportFull(ctx, queries.ReportFullParams{Worker: worker, Crowds: each.Map(crowds, func(c Crowd) string { return string(c) })})
}

// ReadFull returns what the workers have lately reported.
func ReadFull(ctx context.Context, q *store.Queries) (Full, error) {
	rows, err := in(q).CountFullWorkers(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading which workers are full: %w", err)
	}
	full := Full{}
	for _, row := range rows {
		full[Crowd(row.Crowd)] = row.Workers
	}
	return full, nil
}
