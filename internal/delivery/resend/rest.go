package resend

import (
	"cmp"
	"context"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/delivery/action"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// CountRest lists what an action, or the recovery in its RestOf, left without a result. It refuses if none of that can be sent now.
func CountRest(ctx context.Context, q *store.Queries, rest *action.Action) error {
	err := rest.Count(ctx, q, "", func() error {
		_, err := Add(ctx, q, rest, Offer{RestOf: rest.RestOf})
		return err
	})
	switch left := rest.Standings; {
	case err != nil || rest.Total > 0:
		return err
	case left[action.Inactive] > 0:
		return fault.Conflict("the endpoint is paused, disabled or deleted, so the rest cannot be sent; switch it on first")
	case left[action.OnHold]+left[action.Suspended] > 0:
		return fault.Conflict("sending is held, so the rest cannot be sent until the hold ends")
	}
	return fault.Conflict("none of the rest needs a send any longer: each is delivered, withdrawn, or being sent by another replay or recovery")
}

// ContinueRecovery sends what a recovery that ended early did not, and returns the recovery that does so.
// Asking again returns the same one.
func ContinueRecovery(ctx context.Context, db *store.DB, wake func(endpointIDs ...string), scope auth.Scope, recoveryID string) (Recovery, error) {
	r, err := GetRecovery(ctx, db, scope, recoveryID)
	if err := cmp.Or(err, scope.Require(auth.Replay)); err != nil {
		return r, err
	}
	if r.RestID != "" {
		return GetRecovery(ctx, db, scope, r.RestID)
	}
	if !r.HasRest {
		return r, action.ErrNoRest
	}
	restID, err := action.ContinuePart(ctx, db, r.owner, r.ActionID, r.ID, id.Action, func(q *store.Queries, rest *action.Action) error {
		// The rest is the account's own, even if the operator began with it.
		rest.AccountID, rest.Accounts, rest.Reason, rest.By = scope.Account(), nil, "", scope.Who()
		if err := CountRest(ctx, q, rest); err != nil {
			return err
		}
		if rest.Kind == action.Recover {
			return beginRecovery(ctx, q, rest, r.Destination.ID, "")
		}
		_, err := beginReplay(ctx, q, scope, rest)
		return err
	})
	if err != nil {
		return r, err
	}
	wake(r.Destination.ID)
	return findOne(ctx, db, scope, store.ListRecoveriesParams{ActionID: restID})
}

// ContinueReplay is ContinueRecovery for all endpoints of a replay. It returns the id of the replay that goes on.
func ContinueReplay(ctx context.Context, db *store.DB, wake func(endpointIDs ...string), scope auth.Scope, replayID string) (restID string, err error) {
	a, err := action.Get(ctx, db, scope.Account(), replayID, action.Replay)
	if err := cmp.Or(err, scope.Require(auth.Replay)); err != nil {
		return "", err
	}
	var shares []Share
	restID, err = a.Continue(ctx, db, id.Action, func(q *store.Queries, rest *action.Action) error {
		if err := CountRest(ctx, q, rest); err != nil {
			return err
		}
		shares, err = beginReplay(ctx, q, scope, rest)
		return err
	})
	if err == nil {
		wake(endpointsOf(shares)...)
	}
	return restID, err
}
