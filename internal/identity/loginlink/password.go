package loginlink

import (
	"context"
	"fmt"
	"slices"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/identity/access"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// ChangePassword ends every session of a person, and returns the token of a new one.
func (l Links) ChangePassword(ctx context.Context, person auth.Person, present, password string) (session string, err error) {
	if person.UserID == "" {
		return "", fault.Forbidden("you came in through a portal link, and have no password here")
	}
	user, err := l.DB.GetUser(ctx, person.UserID)
	if err != nil {
		return "", fmt.Errorf("reading the user: %w", err)
	}
	if !auth.PasswordMatches(user.PasswordHash, present) {
		return "", fault.Invalid("present_password", "is wrong")
	}
	hash, err := auth.HashPassword(password)
	if err != nil {
		return "", err
	}
	err = l.DB.Write(ctx, func(q *store.Queries) (err error) {
		session, err = setPassword(ctx, q, user, hash, audit.ChangedPassword)
		return err
	})
	return session, err
}

// setPassword is for somebody who has passed their second factor, if they have one.
func setPassword(ctx context.Context, q *store.Queries, user store.User, hash string, action audit.Action) (string, error) {
	if err := q.SetPassword(ctx, store.SetPasswordParams{ID: user.ID, PasswordHash: hash}); err != nil {
		return "", fmt.Errorf("saving the password: %w", err)
	}
	// An account-scoped login has not verified the address, so it may not cancel the address's reset links.
	if user.ConfinedTo == nil {
		if err := q.DeleteTokensOf(ctx, store.DeleteTokensOfParams{Purpose: string(Reset), Email: user.Email}); err != nil {
			return "", fmt.Errorf("deleting unused reset links: %w", err)
		}
	}
	if err := endSessions(ctx, q, user, action); err != nil {
		return "", err
	}
	return auth.Begin(ctx, q, user.ID, hash, auth.AllFactors)
}

// endSessions ends all of a user's sessions and links, and records the action in the audit log of each account concerned.
func endSessions(ctx context.Context, q *store.Queries, user store.User, action audit.Action) error {
	member, err := q.ListAccountsOfUser(ctx, user.ID)
	if err != nil {
		return fmt.Errorf("listing the user's accounts: %w", err)
	}
	ended, err := access.End(ctx, q, access.User(user.ID, user.Email, user.ConfinedTo))
	if err != nil {
		return err
	}
	for _, accountID := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(member, ended.Accounts)))) {
		if err := audit.RecordAs(ctx, q, personActor(user.Email), accountID, audit.Note{Action: action, SubjectID: user.ID}); err != nil {
			return err
		}
	}
	return nil
}

// LogOutEverywhere ends every session of a person. For a portal link's session,
// those are the address's other link sessions in the same account.
func (l Links) LogOutEverywhere(ctx context.Context, person auth.Person) error {
	return l.DB.Write(ctx, func(q *store.Queries) error {
		if person.UserID != "" {
			user, err := q.GetUser(ctx, person.UserID)
			if err != nil {
				return store.Missing(err, "user", person.UserID)
			}
			return endSessions(ctx, q, user, audit.LoggedOutEverywhere)
		}
		scope := person.Accounts[0]
		if _, err := access.End(ctx, q, access.Visitor(scope.Account(), person.Email)); err != nil {
			return err
		}
		return audit.Record(ctx, q, scope, audit.Note{Action: audit.LoggedOutEverywhere})
	})
}
