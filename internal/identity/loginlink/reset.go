package loginlink

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/totp"
	"github.com/waybill-project/waybill/internal/platform/mail"
	"github.com/waybill-project/waybill/internal/store"
)

const resetLifetime = time.Hour

// OfferReset mails a reset link to an address that has a login, and does nothing
// for any other. The lookup runs in the background, so that neither the answer nor
// its timing reveals which addresses have one.
func (l Links) OfferReset(ctx context.Context, typedEmail string) error {
	email, err := input.Email("email", typedEmail)
	if err != nil {
		return err
	}
	if l.Mailer == nil {
		return fault.Conflict("this portal cannot send mail; ask an owner of your account to remove you and invite you again")
	}
	go func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		if err := l.mailReset(ctx, email); err != nil {
			l.Log.Warn("could not mail a link to reset a password", "error", err)
		}
	}()
	return nil
}

func (l Links) mailReset(ctx context.Context, email string) error {
	users, err := l.DB.ListUsersByEmail(ctx, email)
	if err != nil {
		return fmt.Errorf("listing the address's logins: %w", err)
	}
	if len(users) == 0 {
		return nil
	}
	link, err := l.issue(ctx, l.DB.Queries, Reset, resetLifetime, store.CreateTokenParams{Email: email})
	if err != nil {
		return err
	}
	return l.Mailer.Send(ctx, mail.Message{
		To: []string{email}, Subject: "Choose a new password for " + l.Product,
		Text: "Somebody asked to reset your password. To choose a new one, open this link.\n\n" + link.URL +
			"\n\nIt works once, for an hour. If it was not you, ignore it; your password stays as it is.\n",
	})
}

// ResetPassword sets a new password, ends every session, and returns the token of
// a new one. Using the mailed link verifies the address, so its account-scoped
// logins are merged into its verified login.
//
// A login with a second factor is changed or merged only if the code is its own. So the
// mailbox alone opens no such login, and somebody who made an account-scoped login for
// another person's address cannot block that person's reset with it.
func (l Links) ResetPassword(ctx context.Context, token, password, code string) (session string, err error) {
	if _, err := l.Peek(ctx, Reset, token); err != nil {
		return "", err
	}
	hash, err := auth.HashPassword(password)
	if err != nil {
		return "", err
	}
	err = l.use(ctx, Reset, token, func(q *store.Queries, link store.Token) error {
		users, err := q.ListUsersByEmail(ctx, link.Email)
		if err != nil {
			return fmt.Errorf("listing the address's logins: %w", err)
		}
		if len(users) == 0 {
			return errLinkGone
		}
		unlocked, err := l.unlock(ctx, q, link.Email, users, code)
		if err != nil {
			return err
		}
		if verified := users[0]; verified.ConfinedTo == nil && unlocked[0].ID != verified.ID {
			session, err = setPassword(ctx, q, unlocked[0], hash, audit.ResetPassword)
			return err
		}
		user, err := q.PutUser(ctx, store.PutUserParams{ID: id.User.New(), Email: link.Email, Name: unlocked[0].Name})
		if err != nil {
			return fmt.Errorf("saving the verified login: %w", err)
		}
		for _, from := range unlocked {
			if err := totp.Move(ctx, q, from.ID, user.ID); err != nil {
				return err
			}
		}
		if err := q.MergeAccountScopedUsers(ctx, store.MergeAccountScopedUsersParams{UserID: user.ID, Email: link.Email}); err != nil {
			return fmt.Errorf("merging the account-scoped logins: %w", err)
		}
		session, err = setPassword(ctx, q, user, hash, audit.ResetPassword)
		return err
	})
	return session, err
}

// unlock returns the logins that a reset may touch, in their order: those without a second
// factor, and the one whose code this is. If the verified login stays locked, it returns only that one.
func (l Links) unlock(ctx context.Context, q *store.Queries, email string, users []store.User, code string) ([]store.User, error) {
	guarded, err := guardedAmong(ctx, q, email, users)
	if err != nil {
		return nil, err
	}
	var opened string
	if needed := codeNeed(users, guarded); needed == CodeRequired || needed == CodeOptional && strings.TrimSpace(code) != "" {
		if opened, err = l.TOTP.Use(ctx, q, code, guarded...); err != nil {
			return nil, err
		}
	}
	verifiedLocked := users[0].ConfinedTo == nil && users[0].ID != opened && slices.Contains(guarded, users[0].ID)
	return slices.DeleteFunc(slices.Clone(users), func(u store.User) bool {
		return u.ID != opened && (verifiedLocked || slices.Contains(guarded, u.ID))
	}), nil
}

// guardedAmong returns the ids of the users who have a second factor.
func guardedAmong(ctx context.Context, q *store.Queries, email string, users []store.User) (guarded []string, err error) {
	all, err := q.ListLoginsWithSecondFactor(ctx, email)
	if err != nil {
		return nil, fmt.Errorf("listing the address's second factors: %w", err)
	}
	for _, u := range users {
		if slices.Contains(all, u.ID) {
			guarded = append(guarded, u.ID)
		}
	}
	return guarded, nil
}

// CodeNeed says whether a reset asks for the code of a second factor.
type CodeNeed int

// With CodeOptional, a reset without a code leaves out the account-scoped logins that have one.
const (
	NoCode CodeNeed = iota
	CodeOptional
	CodeRequired
)

func codeNeed(users []store.User, guarded []string) CodeNeed {
	switch {
	case len(guarded) == 0:
		return NoCode
	case len(guarded) == len(users), users[0].ConfinedTo == nil && guarded[0] == users[0].ID:
		return CodeRequired
	}
	return CodeOptional
}

// ResetCodeNeed is the CodeNeed of a reset link.
func (l Links) ResetCodeNeed(ctx context.Context, link Link) (CodeNeed, error) {
	users, err := l.DB.ListUsersByEmail(ctx, link.Email)
	if err != nil {
		return NoCode, fmt.Errorf("listing the address's logins: %w", err)
	}
	guarded, err := guardedAmong(ctx, l.DB.Queries, link.Email, users)
	return codeNeed(users, guarded), err
}
