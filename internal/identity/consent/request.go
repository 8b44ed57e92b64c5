package consent

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/timetext"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// State is how a request stands.
type State string

// Emergency is access that an admin took without consent. Ended is access that an owner took back.
const (
	Waiting   State = "waiting"
	Approved  State = "approved"
	Emergency State = "emergency"
	Refused   State = "refused"
	Ended     State = "ended"
)

// RequestLifetime is how long a request waits for its answer, and how long the console shows a refusal.
const RequestLifetime = 3 * 24 * time.Hour

// Request is a staff member's latest, in one account. The zero value is none.
type Request struct {
	ID, StaffName, Reason string
	Mode                  auth.Mode
	State                 State
	// AnsweredBy is the owner who approved, refused or ended it.
	AnsweredBy string
	// ExpiresAt is when it stops waiting, or when its access ends.
	ExpiresAt time.Time

	staffID, staffEmail string
}

// Admits reports whether the staff member may enter.
func (r Request) Admits() bool { return r.State == Approved || r.State == Emergency }

// Stands reports whether it waits or admits.
func (r Request) Stands() bool { return r.State == Waiting || r.Admits() }

// Allows says what the mode lets staff do, and finishes "They may …".
func (r Request) Allows() string {
	if r.Mode == auth.ReplayMode {
		return "read the account's pages and payloads, and replay, test and recover"
	}
	return "read the account's pages and payloads"
}

func list(ctx context.Context, q *store.Queries, accountID string) ([]Request, error) {
	rows, err := q.ListAccessRequests(ctx, accountID)
	if err != nil {
		return nil, fmt.Errorf("listing the account's requests for access: %w", err)
	}
	return each.Map(rows, func(r store.ListAccessRequestsRow) Request {
		return Request{r.ID, r.StaffName, r.Reason, auth.Mode(r.Mode), State(r.State), r.AnsweredBy, r.ExpiresAt, r.StaffID, r.StaffEmail}
	}), nil
}

func of(requests []Request, s auth.Staff) Request {
	if i := slices.IndexFunc(requests, func(r Request) bool { return r.staffID == s.ID() }); i >= 0 {
		return requests[i]
	}
	return Request{}
}

// ForOwner lists the requests that the caller can answer or end. It is empty for anybody but an owner.
func ForOwner(ctx context.Context, db *store.DB, scope auth.Scope) ([]Request, error) {
	if !scope.May(auth.Consent) {
		return nil, nil
	}
	requests, err := list(ctx, db.Queries, scope.Account())
	return slices.DeleteFunc(requests, func(r Request) bool { return !r.Stands() }), err
}

// lockedAccount is an account inside a transaction that holds its lock.
type lockedAccount struct {
	q        *store.Queries
	id, name string
	setting  Setting
	requests []Request
}

// lock also closes the requests that have expired, so that none is replaced without its record.
func lock(ctx context.Context, q *store.Queries, accountID string) (a lockedAccount, err error) {
	row, err := q.LockSupportAccess(ctx, accountID)
	if err != nil {
		return a, store.Missing(err, "account", accountID)
	}
	a = lockedAccount{q: q, id: accountID, name: row.Name, setting: Setting(row.SupportAccess)}
	if err := a.closeExpired(ctx); err != nil {
		return a, err
	}
	a.requests, err = list(ctx, q, accountID)
	return a, err
}

func write(ctx context.Context, db *store.DB, accountID string, change func(lockedAccount) error) error {
	return db.Write(ctx, func(q *store.Queries) error {
		a, err := lock(ctx, q, accountID)
		if err != nil {
			return err
		}
		return change(a)
	})
}

// save stores a request for a lifetime, in place of the staff member's last one, and sets its ExpiresAt.
func (a lockedAccount) save(ctx context.Context, r *Request, lifetime time.Duration) (err error) {
	r.ExpiresAt, err = a.q.PutAccessRequest(ctx, store.PutAccessRequestParams{
		ID: r.ID, AccountID: a.id, StaffID: r.staffID, Mode: string(r.Mode), Reason: r.Reason, State: string(r.State), AnsweredBy: r.AnsweredBy, LifetimeSeconds: lifetime.Seconds(),
	})
	if err != nil {
		return fmt.Errorf("saving the request for access: %w", err)
	}
	return nil
}

func (a lockedAccount) closeExpired(ctx context.Context) error {
	expired, err := a.q.TakeExpiredRequests(ctx, a.id)
	if err != nil {
		return fmt.Errorf("deleting expired requests for access: %w", err)
	}
	for _, r := range expired {
		if State(r.State) != Waiting {
			continue
		}
		note := audit.Note{Action: audit.RequestExpired, SubjectID: r.ID, SubjectName: r.StaffName, Detail: "It expired at " + timetext.Minute(r.ExpiresAt)}
		if err := audit.RecordAs(ctx, a.q, audit.System, a.id, note); err != nil {
			return err
		}
	}
	return nil
}

// CloseExpired deletes expired requests, and logs those that nobody answered.
// Access does not depend on it: every reader already ignores an expired row.
func CloseExpired(ctx context.Context, db *store.DB) error {
	accounts, err := db.ListAccountsWithExpiredRequests(ctx)
	if err != nil {
		return fmt.Errorf("looking for expired requests for access: %w", err)
	}
	for _, accountID := range accounts {
		err := write(ctx, db, accountID, func(lockedAccount) error { return nil })
		if err != nil && !fault.Is(err, fault.KindNotFound) {
			return err
		}
	}
	return nil
}
