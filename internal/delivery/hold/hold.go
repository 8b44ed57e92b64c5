// Package hold lets the operator stop sending, for everything or for some event types
// or accounts. Publishing goes on, and no attempt is spent. The claim in sendqueue and the feed enforce it.
package hold

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
)

const (
	maxHolds = 100
	// CountCap is where the count of a hold's sends stops.
	CountCap = 100_000
)

var validName = regexp.MustCompile(`^[a-z0-9][a-z0-9_.-]{0,63}$`)

// Spec is a hold as typed. Staff read the reason, and customers the notice.
type Spec struct {
	Reason, Notice string
	Reach
	// TypesAsTyped takes the event types even if they look mistyped, as one that is yet to be published may.
	TypesAsTyped bool
}

// Hold is one that is in force.
type Hold struct {
	Name string
	Spec
	CreatedBy string
	CreatedAt time.Time
	// Sends counts those that fell due and were kept back. Only List sets it.
	Sends int64
	// UnknownTypes are those of its types that match nothing in the catalogue, and no event of the last week.
	UnknownTypes []string
}

func fromRow(row store.Hold) Hold {
	return Hold{Name: row.Name, Spec: Spec{Reason: row.Reason, Notice: row.Notice, Reach: Reach{row.EventTypes, row.Accounts}}, CreatedBy: row.CreatedBy, CreatedAt: row.CreatedAt}
}

// Put places a hold or replaces the one of that name, and reports whether it is new.
// It holds for every send that is leased after it returns.
func Put(ctx context.Context, db *store.DB, by auth.Authority, name string, typed Spec) (h Hold, created bool, err error) {
	return put(ctx, db, by, name, typed, true)
}

// Place is Put that refuses to replace a hold.
func Place(ctx context.Context, db *store.DB, by auth.Authority, name string, typed Spec) (Hold, error) {
	h, _, err := put(ctx, db, by, name, typed, false)
	return h, err
}

func put(ctx context.Context, db *store.DB, by auth.Authority, name string, typed Spec, mayReplace bool) (h Hold, created bool, err error) {
	reason, reasonErr := input.Line("reason", typed.Reason, 500)
	notice, noticeErr := input.Text("notice", typed.Notice, 500)
	if err := cmp.Or(by.Check(), reasonErr, noticeErr); err != nil {
		return h, false, err
	}
	if name = strings.Join(strings.Fields(input.Fold(name)), "-"); !validName.MatchString(name) {
		return h, false, fault.Invalid("name", `must be up to 64 letters, digits, "_", "-" and "."`)
	}
	reach, err := typed.Clean(ctx, db.Queries, typed.TypesAsTyped)
	if err != nil {
		return h, false, err
	}
	known, err := readKnownTypes(ctx, db.Queries)
	if err != nil {
		return h, false, err
	}
	params := store.CreateHoldParams{
		ID: id.Hold.New(), Name: name, Reason: reason, Notice: notice, EventTypes: reach.EventTypes, Accounts: reach.Accounts,
		ScopeAccounts: reach.Accounts, Patterns: eventtype.LikePatterns(reach.EventTypes), CreatedBy: by.Who().Name,
	}
	if len(reach.Accounts) == 0 {
		params.ScopeAccounts = []string{""}
	}
	err = db.Write(ctx, func(q *store.Queries) error {
		if _, err := q.LockInstallation(ctx); err != nil {
			return fmt.Errorf("locking the installation: %w", err)
		}
		all, err := q.ListHolds(ctx)
		if err != nil {
			return fmt.Errorf("listing holds: %w", err)
		}
		i := slices.IndexFunc(all, func(row store.Hold) bool { return row.Name == name })
		switch created = i < 0; {
		case created && len(all) >= maxHolds:
			return fault.Conflict("there are %d holds, which is the limit; release one first", maxHolds)
		case !created && !mayReplace:
			return fault.Invalid("name", "is that of a hold in force; release that one, or choose another name")
		case !created:
			h = fromRow(all[i])
			if sameReach := h.String() == reach.String(); sameReach && h.Reason == reason && h.Notice == notice {
				return nil
			} else if params.CreatedAt = &h.CreatedAt; sameReach {
				params.ID = all[i].ID
			}
			if _, err := q.DeleteHold(ctx, name); err != nil {
				return fmt.Errorf("replacing the hold: %w", err)
			}
		}
		row, err := q.CreateHold(ctx, params)
		if err != nil {
			return fmt.Errorf("saving the hold: %w", err)
		}
		h = fromRow(row)
		return record(ctx, q, by.Who(), audit.PlacedHold, row)
	})
	h.UnknownTypes = known.unknown(h.EventTypes)
	return h, created, err
}

// Release ends a hold. The slow loop then sends what it kept back, at a limited rate.
func Release(ctx context.Context, db *store.DB, by auth.Authority, name string) error {
	if err := by.Check(); err != nil {
		return err
	}
	return db.Write(ctx, func(q *store.Queries) error {
		row, err := q.DeleteHold(ctx, input.Fold(name))
		if err != nil {
			return store.Missing(err, "hold", name)
		}
		row.Notice = ""
		return record(ctx, q, by.Who(), audit.ReleasedHold, row)
	})
}

// record gives the installation's log the reason, and each account's the notice.
func record(ctx context.Context, q *store.Queries, actor auth.Actor, action audit.Action, row store.Hold) (err error) {
	h := fromRow(row)
	if len(h.Accounts) == 0 {
		if h.Accounts, err = q.ListAccountsWithEndpoints(ctx); err != nil {
			return fmt.Errorf("listing the accounts with endpoints: %w", err)
		}
	}
	gone, err := q.ListUnknownAccounts(ctx, row.Accounts)
	if err != nil {
		return fmt.Errorf("looking up the accounts: %w", err)
	}
	touched := slices.DeleteFunc(slices.Clone(h.Accounts), func(accountID string) bool { return slices.Contains(gone, accountID) })
	if err := audit.RecordInAccounts(ctx, q, actor, touched, audit.Note{Action: action, SubjectID: row.ID, SubjectName: h.Events(), Detail: h.Notice}); err != nil {
		return err
	}
	actor.Reason = h.Reason
	return audit.RecordAs(ctx, q, actor, "", audit.Note{Action: action, SubjectID: row.ID, SubjectName: fromRow(row).String(), Detail: "The hold " + h.Name})
}

// List returns every hold, the newest first. The caller is the operator or their staff.
func List(ctx context.Context, db *store.DB) (holds []Hold, err error) {
	rows, err := db.ListHolds(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing holds: %w", err)
	}
	if len(rows) == 0 {
		return nil, nil
	}
	counts, err := sendqueue.CountHeld(ctx, db.Queries, CountCap)
	if err != nil {
		return nil, err
	}
	known, err := readKnownTypes(ctx, db.Queries)
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		h := fromRow(row)
		h.Sends, h.UnknownTypes = counts[row.ID], known.unknown(h.EventTypes)
		holds = append(holds, h)
	}
	return holds, nil
}
