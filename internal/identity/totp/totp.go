// Package totp is the second factor of a password login, a user's or a staff member's:
// codes from an authenticator app (RFC 6238), and recovery codes. Each code works once.
package totp

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/seal"
	"github.com/waybill-project/waybill/internal/identity/access"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// Factors stores and checks second factors.
type Factors struct {
	DB  *store.DB
	Box *seal.Box
	// Product and BaseURL name the portal in an authenticator app.
	Product, BaseURL string
}

type login store.GetPasswordLoginRow

func getLogin(ctx context.Context, q *store.Queries, loginID string) (login, error) {
	row, err := q.GetPasswordLogin(ctx, loginID)
	if errors.Is(err, pgx.ErrNoRows) {
		return login{}, fault.Forbidden("you have no password here, so a second factor is set up where you log in")
	} else if err != nil {
		return login{}, fmt.Errorf("reading the login: %w", err)
	}
	return login(row), nil
}

func (l login) actor() auth.Actor {
	if l.Staff {
		return auth.Actor{Name: l.Name, Kind: auth.ByStaff, Email: l.Email}
	}
	return auth.Actor{Name: l.Email, Kind: auth.ByPerson}
}

// record writes to the audit log of each of a user's accounts, or for staff to the installation's.
func (l login) record(ctx context.Context, q *store.Queries, by auth.Actor, note audit.Note) (err error) {
	accounts := []string{""}
	if !l.Staff {
		if accounts, err = q.ListAccountsOfUser(ctx, l.ID); err != nil {
			return fmt.Errorf("listing the user's accounts: %w", err)
		}
	}
	for _, accountID := range accounts {
		if err := audit.RecordAs(ctx, q, by, accountID, note); err != nil {
			return err
		}
	}
	return nil
}

// endSessions ends all of the login's sessions and links, but for the session that is kept, if any.
func (l login) endSessions(ctx context.Context, q *store.Queries, kept string) error {
	holder := access.User(l.ID, l.Email, l.ConfinedTo)
	if l.Staff {
		holder = access.Staff(l.ID)
	}
	_, err := access.End(ctx, q, holder.Keeping(kept))
	return err
}

func (l login) begin(ctx context.Context, q *store.Queries) (session string, err error) {
	if l.Staff {
		return auth.BeginStaff(ctx, q, l.ID, l.PasswordHash, auth.AllFactors)
	}
	return auth.Begin(ctx, q, l.ID, l.PasswordHash, auth.AllFactors)
}

// ErrStartAgain refuses a login whose password or second factor has changed since its first step.
var ErrStartAgain = fault.Unauthenticated("that login has run out; give your password again")

// LogIn finishes a login whose password was right, and returns the token of its session.
func (f Factors) LogIn(ctx context.Context, pending auth.CodeNeeded, code string) (session string, err error) {
	err = f.DB.Write(ctx, func(q *store.Queries) error {
		l, err := getLogin(ctx, q, pending.LoginID)
		if fault.Is(err, fault.KindForbidden) || err == nil && !bytes.Equal(auth.Hash(l.PasswordHash), pending.PasswordDigest) {
			return ErrStartAgain
		} else if err != nil {
			return err
		}
		if _, err := f.Use(ctx, q, code, l.ID); errors.Is(err, errOff) {
			return ErrStartAgain
		} else if err != nil {
			return err
		}
		session, err = l.begin(ctx, q)
		return err
	})
	return session, err
}

// IDOf returns the id of a login's second factor, or none. Wrong codes are counted
// by it, so that a new second factor starts with no count.
func (f Factors) IDOf(ctx context.Context, loginID string) ([]string, error) {
	factor, err := f.DB.GetSecondFactor(ctx, loginID)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the second factor: %w", err)
	}
	return []string{factor.ID}, nil
}

// IDsOfAddress is IDOf for all of the logins that a reset by mail may touch.
func (f Factors) IDsOfAddress(ctx context.Context, email string) ([]string, error) {
	ids, err := f.DB.ListSecondFactorsOfUsers(ctx, email)
	if err != nil {
		return nil, fmt.Errorf("listing the address's second factors: %w", err)
	}
	return ids, nil
}

// Move hands a user's second factor, if they have one, to the user that they are merged into.
func Move(ctx context.Context, q *store.Queries, fromID, toID string) error {
	factor, err := lock(ctx, q, fromID)
	if errors.Is(err, errOff) {
		return nil
	} else if err != nil {
		return err
	}
	factor.UserID = &toID
	return save(ctx, q, factor)
}

var errOff = fault.Conflict("this login has no second factor any longer")

func lock(ctx context.Context, q *store.Queries, loginID string) (store.SecondFactor, error) {
	factor, err := q.LockSecondFactor(ctx, loginID)
	if errors.Is(err, pgx.ErrNoRows) {
		return factor, errOff
	} else if err != nil {
		return factor, fmt.Errorf("locking the second factor: %w", err)
	}
	return factor, nil
}

func save(ctx context.Context, q *store.Queries, f store.SecondFactor) error {
	err := q.UpdateSecondFactor(ctx, store.UpdateSecondFactorParams{
		ID: f.ID, UserID: f.UserID, SecretSealed: f.SecretSealed, LastStep: f.LastStep, RecoveryHashes: f.RecoveryHashes,
	})
	if err != nil {
		return fmt.Errorf("saving the second factor: %w", err)
	}
	return nil
}
