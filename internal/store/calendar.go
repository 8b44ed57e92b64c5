package store

import (
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/webhook/shape"
)

// Calendar reads the versions of payloads.
func (q *Queries) Calendar(ctx context.Context) (c shape.Calendar, err error) {
	rows, err := q.ListVersions(ctx)
	if err != nil {
		return c, fmt.Errorf("listing the versions: %w", err)
	}
	for _, row := range rows {
		v := row.EventVersion
		c.Releases, c.Now = append(c.Releases, shape.Release{Version: v.Version, Notes: v.Notes, Draft: v.Draft, SunsetAt: v.SunsetAt, CreatedAt: v.CreatedAt}), row.Now
	}
	return c, nil
}

// PresentDowngrades reads the downgrades that are in force.
func (q *Queries) PresentDowngrades(ctx context.Context) (shape.Downgrades, error) {
	return downgradesOf(q.ListPresentDowngrades(ctx))
}

// Downgrades reads downgrades by their ids, also those that have been replaced.
func (q *Queries) Downgrades(ctx context.Context, ids []int64) (shape.Downgrades, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	return downgradesOf(q.ListDowngrades(ctx, ids))
}

func downgradesOf(rows []Downgrade, err error) (downgrades shape.Downgrades, _ error) {
	if err != nil {
		return nil, fmt.Errorf("reading downgrades: %w", err)
	}
	for _, row := range rows {
		downgrades = append(downgrades, shape.Downgrade{ID: row.ID, Version: row.Version, EventType: row.EventType, Expression: row.Expression})
	}
	return downgrades, nil
}
