// Package bulk has the operator's actions across accounts: to withdraw, erase and recover.
package bulk

import (
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/delivery/action"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

var (
	kinds        = []action.Kind{action.Withdraw, action.Recover, action.Erase}
	auditActions = map[action.Kind]audit.Action{action.Withdraw: audit.WithdrewEvents, action.Recover: audit.RecoveredAcross, action.Erase: audit.ErasedEvents}
)

// note is the action's entry in an account's activity. The erasure of a subject has no period, and does not keep the subject.
func note(a action.Action) audit.Note {
	if a.Since == nil {
		return audit.Note{Action: auditActions[a.Kind], SubjectID: a.ID, SubjectName: "the events about one subject"}
	}
	const layout = "2 Jan 2006 15:04:05"
	return audit.Note{
		Action: auditActions[a.Kind], SubjectID: a.ID, SubjectName: a.Events(),
		Detail: fmt.Sprintf("Published from %s until %s UTC", a.Since.UTC().Format(layout), a.Until.UTC().Format(layout)),
	}
}

// Get returns one action.
func Get(ctx context.Context, db *store.DB, by auth.Authority, actionID string) (action.Action, error) {
	if err := by.Check(); err != nil {
		return action.Action{}, err
	}
	return action.Get(ctx, db, "", actionID, kinds...)
}

// List pages through the actions, the newest first.
func List(ctx context.Context, db *store.DB, by auth.Authority, page keyset.Request) (keyset.Page[action.Action], error) {
	if err := by.Check(); err != nil {
		return keyset.Page[action.Action]{}, err
	}
	return action.List(ctx, db, "", page, kinds...)
}

// Cancel stops an action. What it has done stays done, and the events that a withdrawal has not reached are sent again.
func Cancel(ctx context.Context, db *store.DB, by auth.Authority, actionID string) (action.Action, error) {
	a, err := Get(ctx, db, by, actionID)
	if err != nil {
		return a, err
	}
	if err := a.Cancel(ctx, db, by.Who(), audit.Note{Action: audit.CancelledBulkAction, SubjectID: a.ID, SubjectName: string(a.Kind) + " " + a.Events()}); err != nil {
		return a, err
	}
	return Get(ctx, db, by, actionID)
}

// Continue starts an action on the members that an ended one did not reach. Asking again returns the same one.
func Continue(ctx context.Context, db *store.DB, by auth.Authority, actionID string) (action.Action, error) {
	a, err := Get(ctx, db, by, actionID)
	if err != nil {
		return a, err
	}
	restID, err := a.Continue(ctx, db, id.BulkAction, func(q *store.Queries, rest *action.Action) (err error) {
		rest.By = by.Who()
		if rest.Kind == action.Recover {
			err = resend.CountRest(ctx, q, rest)
		} else {
			err = rest.Count(ctx, q, "", func() error {
				_, err := addEvents(ctx, q, rest, store.ListEventsInActionParams{RestOf: a.ID, Remaining: a.Remaining()})
				return err
			})
		}
		if err != nil {
			return err
		}
		return begin(ctx, q, rest)
	})
	if err != nil {
		return a, err
	}
	return Get(ctx, db, by, restID)
}
