package account

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/numtext"
	"github.com/waybill-project/waybill/internal/base/version"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// Limits are the operator's on one account. Zero is no limit.
type Limits struct {
	// MaxEndpoints replaces the installation's own limit.
	MaxEndpoints int32
	// MaxInFlight and RateLimit hold for each endpoint and callback host, whatever its own settings say.
	MaxInFlight, RateLimit int32
}

// Plan is what only the operator may set.
type Plan struct {
	// Suspended holds all of the account's sends.
	Suspended bool
	Limits
	// RetentionDays shortens the installation's retention, unless it is zero.
	RetentionDays int32
}

// Version is for a form that shows the plan.
func (p Plan) Version() version.Version {
	return version.Of(labelled("suspended", p.Suspended), labelled("endpoints", p.MaxEndpoints), labelled("in flight", p.MaxInFlight), labelled("rate", p.RateLimit),
		labelled("retention", p.RetentionDays))
}

func labelled[T bool | int32](label string, value T) string { return fmt.Sprint(label, "=", value) }

// Merged is the plan for a form that was opened at an earlier version: what was
// changed in the form, and for the rest what has been saved since.
func (c PlanChange) Merged(saved Plan, opened version.Version) Plan {
	typed := c.applyTo(saved)
	return Plan{edited(opened, "suspended", typed.Suspended, saved.Suspended), Limits{
		edited(opened, "endpoints", typed.MaxEndpoints, saved.MaxEndpoints),
		edited(opened, "in flight", typed.MaxInFlight, saved.MaxInFlight),
		edited(opened, "rate", typed.RateLimit, saved.RateLimit),
	}, edited(opened, "retention", typed.RetentionDays, saved.RetentionDays)}
}

func edited[T bool | int32](opened version.Version, label string, typed, saved T) T {
	if opened.Has(labelled(label, typed)) {
		return saved
	}
	return typed
}

func planOf(row store.Account) Plan {
	return Plan{row.Suspended, Limits{row.MaxEndpoints, row.MaxInFlight, row.RateLimit}, row.EventRetentionDays}
}

// PlanChange leaves alone what is nil.
type PlanChange struct {
	Suspended                            *bool
	MaxEndpoints, MaxInFlight, RateLimit *int32
	RetentionDays                        *int32
	// LongestRetention is the installation's, which RetentionDays may not pass.
	LongestRetention time.Duration
}

func (c PlanChange) applyTo(p Plan) Plan {
	return Plan{*cmp.Or(c.Suspended, &p.Suspended), Limits{
		*cmp.Or(c.MaxEndpoints, &p.MaxEndpoints), *cmp.Or(c.MaxInFlight, &p.MaxInFlight), *cmp.Or(c.RateLimit, &p.RateLimit),
	}, *cmp.Or(c.RetentionDays, &p.RetentionDays)}
}

func (c PlanChange) check(by auth.Authority) error {
	if c == (PlanChange{LongestRetention: c.LongestRetention}) {
		return nil
	}
	l := c.applyTo(Plan{})
	within := func(field string, value, highest int32) error {
		if value < 0 || value > highest {
			return fault.Invalid(field, "must be a whole number between 1 and %d, or empty for no limit", highest)
		}
		return nil
	}
	return cmp.Or(by.Check(), within("max_endpoints", l.MaxEndpoints, 10_000), within("max_in_flight", l.MaxInFlight, 256), within("rate_limit_per_second", l.RateLimit, 10_000))
}

// SetPlan suspends an account or sets its limits. A form passes the version of the plan that it showed.
func SetPlan(ctx context.Context, db *store.DB, by auth.Authority, accountID string, change PlanChange, opened ...version.Version) error {
	if err := cmp.Or(by.Check(), change.check(by)); err != nil {
		return err
	}
	if accountID == OperatorID {
		return fault.Conflict("%s holds your alerts, and has no plan", accountID)
	}
	return writeLocked(ctx, db, accountID, func(q *store.Queries) error {
		_, err := change.apply(ctx, q, by, accountID, opened...)
		return err
	})
}

// apply returns the account as it then is. The caller holds its lock.
func (c PlanChange) apply(ctx context.Context, q *store.Queries, by auth.Authority, accountID string, opened ...version.Version) (Account, error) {
	row, err := q.GetAccount(ctx, accountID)
	if err != nil {
		return Account{}, fmt.Errorf("reading the account: %w", err)
	}
	a, was := fromRow(row), planOf(row)
	a.Plan = c.applyTo(was)
	if a.Plan == was {
		return a, nil
	}
	if version.Undoes(a.Version(), was.Version(), opened...) {
		return a, fault.Stale("", "the plan was changed after you opened the page, so nothing was saved")
	}
	err = q.SetPlan(ctx, store.SetPlanParams{ID: accountID, Suspended: a.Suspended, MaxEndpoints: a.MaxEndpoints, MaxInFlight: a.MaxInFlight, RateLimit: a.RateLimit})
	if err != nil {
		return a, fmt.Errorf("saving the account's plan: %w", err)
	}
	if a.RetentionDays != was.RetentionDays {
		if err := a.saveRetention(ctx, q, by, accountID, c.LongestRetention); err != nil {
			return a, err
		}
	}
	if a.Limits != was.Limits {
		if err := audit.RecordAs(ctx, q, by.Who(), accountID, audit.Note{Action: audit.ChangedLimits, Detail: a.Describe()}); err != nil {
			return a, err
		}
	}
	switch {
	case a.Suspended == was.Suspended:
		return a, nil
	case a.Suspended:
		return a, audit.RecordAs(ctx, q, by.Who(), accountID, audit.Note{Action: audit.SuspendedAccount})
	}
	return a, audit.RecordAs(ctx, q, by.Who(), accountID, audit.Note{Action: audit.ResumedAccount})
}

// Describe puts the limits in words.
func (l Limits) Describe() string {
	var parts []string
	if l.MaxEndpoints > 0 {
		parts = append(parts, numtext.Count(l.MaxEndpoints, "endpoint", "endpoints"))
	}
	if l.MaxInFlight > 0 {
		parts = append(parts, numtext.Count(l.MaxInFlight, "request", "requests")+" at once to each endpoint")
	}
	if l.RateLimit > 0 {
		parts = append(parts, numtext.Count(l.RateLimit, "request", "requests")+" a second to each endpoint")
	}
	if len(parts) == 0 {
		return "No limits"
	}
	return "Up to " + strings.Join(parts, ", and ")
}
