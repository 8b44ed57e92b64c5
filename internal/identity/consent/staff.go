package consent

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/identity/access"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// emergencyLength is how long a broken glass lets an admin in.
const emergencyLength = 30 * time.Minute

// Purpose is why a staff member wants to enter an account, and to do what.
type Purpose struct {
	Reason string
	Mode   auth.Mode
}

// ParsePurpose reads a reason and a mode as typed. An empty mode means read.
func ParsePurpose(reasonField, typedReason, typedMode string) (Purpose, error) {
	reason, reasonErr := ParseReason(reasonField, typedReason)
	mode, modeErr := input.Choice("mode", cmp.Or(strings.TrimSpace(typedMode), string(auth.ReadMode)), auth.ReadMode, auth.ReplayMode)
	return Purpose{reason, mode}, cmp.Or(reasonErr, modeErr)
}

// ParseReason reads a reason that a customer will see.
func ParseReason(field, typed string) (string, error) {
	reason, err := input.Text(field, typed, 500)
	if err == nil && reason == "" {
		err = fault.Invalid(field, "is required; give the ticket, for the customer reads it")
	}
	return reason, err
}

// ErrNeeded refuses a visit to an account that wants to be asked.
var ErrNeeded = fault.Conflict("an owner of this account must approve first")

// Admit locks the account, and returns the approval that a visit runs under. That is nil if the account needs none.
func Admit(ctx context.Context, q *store.Queries, s auth.Staff, accountID string, mode auth.Mode) (*Request, error) {
	a, err := lock(ctx, q, accountID)
	if err != nil || a.setting == Open {
		return nil, err
	}
	r := of(a.requests, s)
	if !r.Admits() {
		return nil, ErrNeeded
	}
	if mode == auth.ReplayMode && r.Mode != auth.ReplayMode {
		return nil, fault.Conflict("your access is read-only; to replay, give it up and ask again")
	}
	return &r, nil
}

// Standing is where a staff member stands with an account.
type Standing struct {
	Setting Setting
	Request Request
	// Owners are those who can answer, as far as we know them. Mailed are they or, failing them, those who get the alerts.
	Owners, Mailed []string
}

// Closed is IsClosed.
func (s Standing) Closed() bool { return s.Setting == Ask && !s.Request.Admits() }

// StandingOf takes a scope from s.Inspect.
func StandingOf(ctx context.Context, db *store.DB, s auth.Staff, scope auth.Scope) (standing Standing, err error) {
	account, err := db.GetAccount(ctx, scope.Account())
	if err != nil {
		return standing, store.Missing(err, "account", scope.Account())
	}
	standing.Setting = Setting(account.SupportAccess)
	if standing.Setting == Open {
		return standing, nil
	}
	requests, err := list(ctx, db.Queries, account.ID)
	if err != nil {
		return standing, err
	}
	standing.Request = of(requests, s)
	standing.Owners, standing.Mailed, err = recipients(ctx, db.Queries, account.ID)
	return standing, err
}

// Ask makes a request, and tells the owners. While one stands, asking for the same again does nothing.
func (d Desk) Ask(ctx context.Context, s auth.Staff, accountID string, p Purpose) error {
	if err := s.Require(auth.Support); err != nil {
		return err
	}
	return write(ctx, d.DB, accountID, func(a lockedAccount) error {
		if last := of(a.requests, s); last.Stands() {
			if p == (Purpose{last.Reason, last.Mode}) {
				return nil
			}
			return fault.Conflict("you have asked already; to ask for something else, give that request up first")
		}
		r, err := a.add(ctx, s, p, Waiting, RequestLifetime, audit.AskedForAccess)
		if err != nil {
			return err
		}
		return d.mailOwners(ctx, a, askedMail(a.name, r))
	})
}

// BreakGlass lets an admin in without consent, and tells the owners. They can end it as they would an approval.
func (d Desk) BreakGlass(ctx context.Context, s auth.Staff, accountID string, p Purpose) error {
	if err := s.Require(auth.Admin); err != nil {
		return err
	}
	return write(ctx, d.DB, accountID, func(a lockedAccount) error {
		// A visit under an earlier approval must not outlast the access that replaces it.
		if err := access.EndImpersonationsOf(ctx, a.q, a.id, s.ID(), ""); err != nil {
			return err
		}
		r, err := a.add(ctx, s, p, Emergency, emergencyLength, audit.BrokeGlass)
		if err != nil {
			return err
		}
		return d.mailOwners(ctx, a, emergencyMail(a.name, r))
	})
}

func (a lockedAccount) add(ctx context.Context, s auth.Staff, p Purpose, state State, lifetime time.Duration, action audit.Action) (Request, error) {
	r := Request{ID: id.AccessRequest.New(), StaffName: s.Name, Reason: p.Reason, Mode: p.Mode, State: state, staffID: s.ID()}
	if a.setting == Open {
		return r, fault.Conflict("this account needs no consent, so you can impersonate it as it is")
	}
	if err := a.save(ctx, &r, lifetime); err != nil {
		return r, err
	}
	actor := s.Who()
	actor.Reason = p.Reason
	return r, audit.RecordAs(ctx, a.q, actor, a.id, audit.Note{Action: action, SubjectID: r.ID, Detail: "To " + r.Allows()})
}

// GiveUp takes back a staff member's request, or the access that it gave. They may have none.
func (d Desk) GiveUp(ctx context.Context, s auth.Staff, accountID string) error {
	if err := s.Require(auth.Support); err != nil {
		return err
	}
	return write(ctx, d.DB, accountID, func(a lockedAccount) error {
		r := of(a.requests, s)
		if !r.Stands() {
			return nil
		}
		if err := access.EndImpersonationsOf(ctx, a.q, a.id, s.ID(), ""); err != nil {
			return err
		}
		if err := a.q.DeleteAccessRequests(ctx, []string{r.ID}); err != nil {
			return fmt.Errorf("deleting the request for access: %w", err)
		}
		return audit.RecordAs(ctx, a.q, s.Who(), a.id, audit.Note{Action: audit.GaveUpAccess, SubjectID: r.ID})
	})
}
