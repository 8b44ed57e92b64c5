// Package fleet reads across all accounts, for the staff console.
package fleet

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/delivery/hold"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/health"
	"github.com/waybill-project/waybill/internal/report/incident"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
)

const topRows = 8

// Overview is three days of the whole installation.
type Overview struct {
	Events int64
	Hours  []health.Hour
	// Since begins the rankings below, which go by whole days in UTC.
	Since          time.Time
	Busiest, Worst []Account
	ByType, ByHost []Failures
	Queue          sendqueue.Stats
	Holds          []hold.Hold
	Expiring       []hold.Expiring
	Incidents      incident.Incidents
	// Downgrades are those that are failing. Their causes are not for staff.
	Downgrades []eventtype.Failure
}

// Account is one account's counts.
type Account = store.ListFleetAccountsRow

// Failures counts those of one event type or host.
type Failures = store.ListFleetFailuresRow

// Read reads counts that the slow loop has folded, which are a second or so behind.
func Read(ctx context.Context, db *store.DB, by auth.Staff, now time.Time) (o Overview, err error) {
	if err := by.Require(auth.Support); err != nil {
		return o, err
	}
	if o.Queue, err = sendqueue.ReadStats(ctx, db); err != nil {
		return o, err
	}
	if o.Downgrades, err = eventtype.Failures(ctx, db); err != nil {
		return o, err
	}
	if o.Holds, err = hold.List(ctx, db); err != nil {
		return o, err
	}
	if o.Expiring, err = hold.ListExpiring(ctx, db.Queries); err != nil {
		return o, err
	}
	const day = 24 * time.Hour
	o.Since = now.Truncate(day).Add(day - health.Window)
	err = db.Read(ctx, func(q *store.Queries) (err error) {
		if o.Incidents, err = incident.Recent(ctx, q); err != nil {
			return err
		}
		if err := o.addHours(ctx, q, now); err != nil {
			return fmt.Errorf("reading the fleet's hours: %w", err)
		}
		if err := o.addRankings(ctx, q); err != nil {
			return fmt.Errorf("ranking accounts, types and hosts: %w", err)
		}
		return nil
	})
	return o, err
}

func (o *Overview) addHours(ctx context.Context, q *store.Queries, now time.Time) error {
	o.Hours = health.EmptyHours(now)
	rows, err := q.ListFleetHours(ctx, o.Hours[0].Start)
	for _, row := range rows {
		if i := int(row.Hour.Sub(o.Hours[0].Start).Hours()); i < len(o.Hours) {
			h := &o.Hours[i]
			h.Successes, h.ErrorStatuses, h.NoResponses, o.Events = row.Successes, row.ErrorStatuses, row.NoResponses, o.Events+row.Events
		}
	}
	return err
}

func (o *Overview) addRankings(ctx context.Context, q *store.Queries) error {
	accounts, err := q.ListFleetAccounts(ctx, store.ListFleetAccountsParams{Since: o.Since, RowLimit: topRows})
	if err != nil {
		return err
	}
	for _, a := range accounts {
		if a.Worst {
			o.Worst = append(o.Worst, a)
		} else {
			o.Busiest = append(o.Busiest, a)
		}
	}
	if o.ByType, err = q.ListFleetFailures(ctx, store.ListFleetFailuresParams{Since: o.Since, Kind: "type", RowLimit: topRows}); err != nil {
		return err
	}
	o.ByHost, err = q.ListFleetFailures(ctx, store.ListFleetFailuresParams{Since: o.Since, Kind: "host", RowLimit: topRows})
	return err
}

// FoldCounts moves what the triggers have counted into the tables behind usage, the overview and incidents.
func FoldCounts(ctx context.Context, db *store.DB) error {
	const batch = 2000
	for folded := int64(batch); folded == batch; {
		var err error
		if folded, err = db.FoldCounts(ctx, batch); err != nil {
			return fmt.Errorf("folding counts: %w", err)
		}
	}
	return nil
}
