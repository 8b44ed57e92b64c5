package action

import (
	"cmp"
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/store"
)

// ErrNoRest refuses to go on with an action that is running, or that has nothing left.
var ErrNoRest = fault.Conflict("there is no rest to go on with: it is still running, or everything has had its turn")

// HasRest reports whether the action has ended with members that never had their turn, and nobody has gone on with them.
func (a Action) HasRest() bool {
	return a.EndedAt != nil && a.Remaining() > 0 && a.listed && a.RestID == ""
}

// Starter counts the members of a new action, and begins it.
type Starter func(q *store.Queries, rest *Action) error

// Continue goes on with the rest of an action, in a new one with an id of that kind, and returns the id. There is only ever one.
func (a Action) Continue(ctx context.Context, db *store.DB, kind id.Kind, start Starter) (restID string, err error) {
	if a.RestID == "" && !a.HasRest() {
		return "", ErrNoRest
	}
	return ContinuePart(ctx, db, a.AccountID, a.ID, a.ID, kind, start)
}

// ContinuePart is Continue for restOf, which may be one of the action's recoveries. The caller knows that it has a rest.
func ContinuePart(ctx context.Context, db *store.DB, accountID, actionID, restOf string, kind id.Kind, start Starter) (restID string, err error) {
	err = db.Write(ctx, func(q *store.Queries) error {
		a, err := lock(ctx, q, accountID, actionID)
		if err != nil {
			return err
		}
		earlierID, err := q.FindRest(ctx, restOf)
		if err != nil {
			return fmt.Errorf("looking for an action that went on with %s: %w", restOf, err)
		}
		restID = cmp.Or(earlierID, kind.New())
		if earlierID != "" {
			return nil
		}
		return start(q, &Action{
			ID: restID, Kind: a.Kind, AccountID: a.AccountID, RestOf: restOf, Since: a.Since, Until: a.Until, Reach: a.Reach,
			IncludeDelivered: a.IncludeDelivered, Filters: a.Filters, PerSecond: a.PerSecond, Reason: a.Reason,
		})
	})
	return restID, err
}
