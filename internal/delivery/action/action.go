// Package action is the one way to do something to many things: replay or recover deliveries,
// withdraw or erase events, or publish to accounts. An action stores the set that it counted, and
// starts on that set alone. Each member is checked again at its turn, and the action ends with a tally.
package action

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/base/version"
	"github.com/waybill-project/waybill/internal/delivery/hold"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// Kind is what an action does.
type Kind string

// The members of Replay and Recover are deliveries, those of Withdraw and Erase are events, and those of Broadcast are accounts.
const (
	Replay    Kind = "replay"
	Recover   Kind = "recover"
	Withdraw  Kind = "withdraw"
	Erase     Kind = "erase"
	Broadcast Kind = "broadcast"
)

// Resends reports whether each endpoint gets a recovery, which the workers advance. The other kinds have a Runner.
func (k Kind) Resends() bool { return k == Replay || k == Recover }

// State is where an action stands.
type State string

// A Counted action is a preview, and has done nothing.
const (
	Counted   State = "counted"
	Running   State = "running"
	Finished  State = "finished"
	Cancelled State = "cancelled"
)

// Action is one action, or its preview.
type Action struct {
	ID    string
	Kind  Kind
	State State
	// AccountID is empty if the action is the operator's.
	AccountID string

	// Since is nil unless the members were chosen by when they were published.
	Since *time.Time
	Until time.Time
	hold.Reach
	IncludeDelivered bool
	// Filters words the filters of the list that a replay was chosen from.
	Filters   string
	Standings Standings
	// RestOf is the action or the recovery that this one goes on with, and RestID the action that has gone on with this one.
	RestOf, RestID string

	PerSecond int
	Reason    string
	By        auth.Actor
	CreatedAt time.Time
	EndedAt   *time.Time
	Tally
	// LastAccount is that of the last member to have had its turn.
	LastAccount string

	choice version.Version
	listed bool
}

func fromRow(row store.Action) Action {
	a := Action{
		ID: row.ID, Kind: Kind(row.Kind), State: State(row.State), AccountID: *cmp.Or(row.AccountID, new("")),
		Since: row.Since, Until: row.Until, Reach: hold.Reach{EventTypes: row.EventTypes, Accounts: row.Accounts},
		IncludeDelivered: row.IncludeDelivered, Filters: row.Filters, RestOf: *cmp.Or(row.RestOf, new("")),
		PerSecond: int(row.PerSecond), Reason: row.Reason, CreatedAt: row.CreatedAt, EndedAt: row.EndedAt,
		By:    auth.Actor{Name: row.Actor, Email: row.ActorEmail, Kind: auth.ActorKind(row.ActorKind), Reason: row.Reason},
		Tally: Tally{row.Total, row.Worked, row.Failed, row.Passed}, LastAccount: row.LastAccount, choice: version.Version(row.Choice), listed: row.Listed,
	}
	_ = json.Unmarshal(row.Standings, &a.Standings) // Count wrote it
	return a
}

// Get returns a started action of one of the kinds. An empty accountID means the operator. The caller checks the permission.
func Get(ctx context.Context, db *store.DB, accountID, actionID string, kinds ...Kind) (Action, error) {
	page, err := find(ctx, db, accountID, actionID, kinds, keyset.Request{Limit: 1})
	if len(page.Items) == 0 || actionID == "" {
		return Action{}, cmp.Or(err, fault.NotFound("action", actionID))
	}
	return page.Items[0], err
}

// List is Get for a page of them, the newest first.
func List(ctx context.Context, db *store.DB, accountID string, request keyset.Request, kinds ...Kind) (keyset.Page[Action], error) {
	return find(ctx, db, accountID, "", kinds, request)
}

func find(ctx context.Context, db *store.DB, accountID, actionID string, kinds []Kind, request keyset.Request) (keyset.Page[Action], error) {
	return keyset.Fetch(request, func(w keyset.Window) ([]store.ListActionsRow, error) {
		return store.ReadRows(ctx, db, "actions", (*store.Queries).ListActions, store.ListActionsParams{
			AccountID: accountID, ID: actionID, Kinds: names(kinds), BeforeTime: w.Before.Time(), BeforeID: w.Before.ID, RowLimit: w.Rows(),
		})
	}, listed)
}

func listed(row store.ListActionsRow) (Action, keyset.Key) {
	a := fromRow(row.Action)
	a.RestID = row.RestID
	if a.Kind.Resends() && a.EndedAt == nil {
		a.Worked, a.Failed, a.Passed = row.Delivered, row.Failed, row.Passed
		if !row.Open {
			a.EndedAt = &row.LastEndedAt
		}
		if !row.Open && a.State == Running {
			a.State = Finished
		}
	}
	return a, keyset.At(a.CreatedAt, a.ID)
}

func names(kinds []Kind) []string {
	return each.Map(kinds, func(kind Kind) string { return string(kind) })
}

// lock waits for a step that is under way, and keeps the next from starting.
func lock(ctx context.Context, q *store.Queries, accountID, actionID string) (Action, error) {
	row, err := q.LockAction(ctx, store.LockActionParams{ID: actionID, AccountID: accountID})
	return fromRow(row), store.Missing(err, "action", actionID)
}
