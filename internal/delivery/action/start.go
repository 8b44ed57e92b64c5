package action

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/version"
	"github.com/waybill-project/waybill/internal/store"
)

// A preview can be started for previewLife, while it is among the newest of its account or of the operator.
const (
	previewLife  = time.Hour
	previewsKept = 8
)

// ErrRecount refuses to start anything but the set that a preview showed.
var ErrRecount = fault.Conflict("nothing was done, because these options are not the ones that were counted, or the count is too old; check a new count, and start from that")

// Choose gives an action the period in which its members were published, which ends now at the latest.
// It returns what was typed in one spelling, to be part of a choice.
func (a *Action) Choose(ctx context.Context, db *store.DB, typed input.Period) (input.Period, error) {
	since, until, err := typed.Parse()
	if err != nil {
		return typed, err
	}
	if a.Until, err = db.Now(ctx); err != nil {
		return typed, fmt.Errorf("reading the database's clock: %w", err)
	}
	switch {
	case since == nil:
		return typed, fault.Invalid("since", "is required")
	case since.After(a.Until):
		return typed, fault.Invalid("since", "is in the future; check its date and its time zone")
	case until != nil && until.Before(a.Until):
		a.Until = *until
	}
	a.Since = since
	return input.Between(since, until), nil
}

// Count makes a preview. list adds the members under a.ID, and sets a.Total. The preview
// can then be started only with the same choice, which stands for the options that list used.
func (a *Action) Count(ctx context.Context, q *store.Queries, choice version.Version, list func() error) error {
	if err := q.Later().PlanEachStatement(ctx); err != nil {
		return err
	}
	a.State, a.Standings, a.listed = Counted, Standings{}, true
	if err := list(); err != nil {
		return err
	}
	standings, _ := json.Marshal(a.Standings) // numbers always marshal
	return q.Later().CreateAction(ctx, store.CreateActionParams{
		ID: a.ID, Kind: string(a.Kind), AccountID: a.AccountID, Choice: string(choice), Since: a.Since, Until: a.Until, EventTypes: a.EventTypes, Accounts: a.Accounts,
		IncludeDelivered: a.IncludeDelivered, Filters: a.Filters, RestOf: a.RestOf, Standings: standings, Total: a.Total,
	})
}

// Preview runs count in a transaction that also drops the oldest previews, so that looking cannot fill the disk.
func Preview(ctx context.Context, db *store.DB, accountID string, count func(*store.Queries) error) error {
	return db.Write(ctx, func(q *store.Queries) error {
		if err := q.Later().DropOldPreviews(ctx, store.DropOldPreviewsParams{AccountID: accountID, Keep: previewsKept - 1}); err != nil {
			return err
		}
		return count(q)
	})
}

// TakePreview locks a preview that is about to be started. If it has been started already, its State says so.
func TakePreview(ctx context.Context, q *store.Queries, accountID, previewID string, kind Kind, choice version.Version) (Action, error) {
	a, err := lock(ctx, q, accountID, previewID)
	if fault.Is(err, fault.KindNotFound) || err == nil && (a.Kind != kind || a.choice != choice || a.State == Counted && !a.listed) {
		return a, ErrRecount
	}
	return a, err
}

// Begin starts a counted action, with its PerSecond, Reason and By.
func (a *Action) Begin(ctx context.Context, q *store.Queries) error {
	err := q.Later().BeginAction(ctx, store.BeginActionParams{
		ID: a.ID, Total: a.Total, PerSecond: int32(a.PerSecond), Reason: a.Reason, Actor: a.By.Name, ActorEmail: a.By.Email, ActorKind: string(a.By.Kind),
	})
	a.State = Running
	if err != nil || a.Total > 0 {
		return err
	}
	_, err = End(ctx, q, Finished, a.ID)
	return err
}
