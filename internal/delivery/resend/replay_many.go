package resend

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/base/numtext"
	"github.com/waybill-project/waybill/internal/delivery/action"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// maxRunningReplays bounds an account's replays of many deliveries, for their rates add up at an endpoint.
const maxRunningReplays = 10

func newReplay(scope auth.Scope, filters string) action.Action {
	return action.Action{ID: id.Action.New(), Kind: action.Replay, AccountID: scope.Account(), Until: time.Now(), Filters: filters}
}

// ReplaySelected replays deliveries that were ticked, and returns the replay's id. Those among
// seenUndelivered that have a 2xx by now are left out, and so are ids that are not the account's.
func ReplaySelected(ctx context.Context, db *store.DB, wake func(endpointIDs ...string), scope auth.Scope, deliveryIDs, seenUndelivered []string) (string, error) {
	if err := scope.Require(auth.Replay); err != nil {
		return "", err
	}
	if max(len(deliveryIDs), len(seenUndelivered)) > keyset.MaxLimit {
		return "", fault.Invalid("", "a selection is limited to %d deliveries; for more, replay all that match a filter", keyset.MaxLimit)
	}
	a := newReplay(scope, "")
	var shares []Share
	err := db.Write(ctx, func(q *store.Queries) error {
		err := a.Count(ctx, q, "", func() error {
			_, err := Add(ctx, q, &a, Offer{IDs: deliveryIDs, SeenUndelivered: seenUndelivered, Picked: true})
			return err
		})
		if err != nil {
			return err
		}
		shares, err = beginReplay(ctx, q, scope, &a)
		return err
	})
	if err != nil {
		return "", err
	}
	wake(endpointsOf(shares)...)
	return a.ID, nil
}

// Matches hands the ids of a list's deliveries to add, in batches, the newest first.
type Matches func(ctx context.Context, q *store.Queries, add func(deliveryIDs []string) error) error

// PreviewReplay counts a replay of all that match the filters, which it takes in words for the audit log.
func PreviewReplay(ctx context.Context, db *store.DB, scope auth.Scope, filters string, matches Matches) (action.Action, error) {
	a := newReplay(scope, filters)
	if err := scope.Require(auth.Replay); err != nil {
		return a, err
	}
	err := action.Preview(ctx, db, a.AccountID, func(q *store.Queries) error {
		return a.Count(ctx, q, "", func() error {
			return matches(ctx, q, func(deliveryIDs []string) error {
				_, err := Add(ctx, q, &a, Offer{IDs: deliveryIDs})
				return err
			})
		})
	})
	return a, err
}

// StartReplay starts a preview. Starting it again does nothing.
func StartReplay(ctx context.Context, db *store.DB, wake func(endpointIDs ...string), scope auth.Scope, previewID string) error {
	if err := scope.Require(auth.Replay); err != nil {
		return err
	}
	var shares []Share
	err := db.Write(ctx, func(q *store.Queries) error {
		a, err := action.TakePreview(ctx, q, scope.Account(), previewID, action.Replay, "")
		if err != nil || a.State != action.Counted {
			return err
		}
		shares, err = beginReplay(ctx, q, scope, &a)
		return err
	})
	if err == nil {
		wake(endpointsOf(shares)...)
	}
	return err
}

func beginReplay(ctx context.Context, q *store.Queries, scope auth.Scope, a *action.Action) ([]Share, error) {
	running, err := q.CountRunningReplays(ctx, a.AccountID)
	if err != nil {
		return nil, fmt.Errorf("counting the running replays: %w", err)
	}
	if running >= maxRunningReplays {
		return nil, fault.Conflict("%d replays are still going out, which is the limit; wait for one, or cancel it", running)
	}
	a.PerSecond, a.By = DefaultPerSecond, scope.Who()
	shares, err := Begin(ctx, q, a)
	if err != nil || a.Total == 0 {
		return nil, err
	}
	return shares, audit.Record(ctx, q, scope, audit.Note{Action: audit.Replayed, SubjectID: a.ID, SubjectName: deliveries(a.Total), Detail: a.Filters})
}

func deliveries(n int64) string { return numtext.Count(n, "delivery", "deliveries") }

// ReplayReport is a replay of many deliveries, with each endpoint's share.
type ReplayReport struct {
	action.Action
	Recoveries keyset.Page[Recovery]
}

// ReportReplay returns a replay, with a page of its recoveries.
func ReportReplay(ctx context.Context, db *store.DB, scope auth.Scope, replayID string, request keyset.Request) (report ReplayReport, err error) {
	if report.Action, err = action.Get(ctx, db, scope.Account(), replayID, action.Replay); err != nil {
		return report, err
	}
	report.Recoveries, err = find(ctx, db, scope, store.ListRecoveriesParams{ActionID: replayID}, request)
	return report, err
}

// CancelReplay ends a replay. Requests in flight finish, and are counted.
func CancelReplay(ctx context.Context, db *store.DB, scope auth.Scope, replayID string) error {
	a, err := action.Get(ctx, db, scope.Account(), replayID, action.Replay)
	if err := cmp.Or(err, scope.Require(auth.Replay)); err != nil {
		return err
	}
	return a.Cancel(ctx, db, scope.Who(), audit.Note{Action: audit.CancelledReplay, SubjectID: a.ID, SubjectName: deliveries(a.Total)})
}
