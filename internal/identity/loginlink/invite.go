package loginlink

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/mail"
	"github.com/waybill-project/waybill/internal/store"
)

const invitationLifetime = 7 * 24 * time.Hour

// Invite mails an invitation, which replaces any earlier one to that address. The
// link's URL is returned only if it could not be mailed, for the inviter to pass on.
func (l Links) Invite(ctx context.Context, scope auth.Scope, typedEmail, typedRole string) (link Link, err error) {
	if l.NoPasswords {
		return link, fault.Forbidden("passwords are switched off, so nobody can be invited here; manage your team in our app")
	}
	email, emailErr := input.Email("email", typedEmail)
	role, roleErr := auth.ParseRole(typedRole)
	if err := cmp.Or(scope.Require(auth.Invite), emailErr, roleErr); err != nil {
		return link, err
	}
	to := new(scope.Account())
	err = l.DB.Write(ctx, func(q *store.Queries) error {
		if err := account.RequireNotMember(ctx, q, *to, email); err != nil {
			return err
		}
		if err := q.DeleteTokensOf(ctx, store.DeleteTokensOfParams{Purpose: string(Invitation), Email: email, AccountID: to}); err != nil {
			return fmt.Errorf("deleting earlier invitations: %w", err)
		}
		link, err = l.issue(ctx, q, Invitation, invitationLifetime, store.CreateTokenParams{
			Email: email, AccountID: to, Role: new(string(role)), MadeBy: scope.Actor(),
		})
		if err != nil {
			return err
		}
		return audit.Record(ctx, q, scope, audit.Note{Action: audit.Invited, SubjectID: link.ID, SubjectName: email, Detail: "As " + string(role)})
	})
	if err != nil || l.Mailer == nil {
		return link, err
	}
	err = l.Mailer.Send(ctx, mail.Message{
		To: []string{email}, Subject: fmt.Sprintf("Join %s on %s", scope.AccountName(), l.Product),
		Text: fmt.Sprintf("%s has invited you to %s, where you can follow its webhooks with the role %s.\n\n%s\n\n"+
			"The link works once, for seven days. If you did not expect it, you can ignore it.\n", scope.Actor(), scope.AccountName(), role, link.URL),
	})
	if err != nil {
		l.Log.Warn("could not mail an invitation; its link is shown to copy", "error", err)
		return link, nil
	}
	link.URL, link.Mailed = "", true
	if err := l.DB.MarkTokenMailed(ctx, link.ID); err != nil {
		return link, fmt.Errorf("marking the invitation as mailed: %w", err)
	}
	return link, nil
}

// Invitations lists an account's open invitations.
func (l Links) Invitations(ctx context.Context, scope auth.Scope) ([]Link, error) {
	rows, err := l.DB.ListInvitations(ctx, scope.Account())
	if err != nil {
		return nil, fmt.Errorf("listing the account's invitations: %w", err)
	}
	return each.Map(rows, fromRow), nil
}

// Withdraw ends an invitation.
func (l Links) Withdraw(ctx context.Context, scope auth.Scope, invitationID string) error {
	if err := scope.Require(auth.ManageMembers); err != nil {
		return err
	}
	return l.DB.Write(ctx, func(q *store.Queries) error {
		email, err := q.DeleteInvitation(ctx, store.DeleteInvitationParams{AccountID: scope.Account(), ID: invitationID})
		if err != nil {
			return store.Missing(err, "invitation", invitationID)
		}
		return audit.Record(ctx, q, scope, audit.Note{Action: audit.WithdrewInvitation, SubjectID: invitationID, SubjectName: email})
	})
}

// JoinsWithExistingLogin reports whether an invitation can be accepted without
// making a login. The address must have a verified login, and either the visitor
// is logged in as it or the link was mailed. The inviter may hold a copied link,
// so such a link never reveals whether the login exists.
func (l Links) JoinsWithExistingLogin(ctx context.Context, link Link, visitor auth.Person) (bool, error) {
	if visitor.UserID != "" && visitor.Email == link.Email && !visitor.AccountScoped {
		return true, nil
	}
	if !link.Mailed {
		return false, nil
	}
	users, err := l.DB.ListUsersByEmail(ctx, link.Email)
	if err != nil {
		return false, fmt.Errorf("listing the address's logins: %w", err)
	}
	return len(users) > 0 && users[0].ConfinedTo == nil && users[0].PasswordHash != nil, nil
}

// Accepted is the result of accepting an invitation.
type Accepted struct {
	AccountID string
	// Session is the token of a new login's session. It is empty if an existing login joined.
	Session string
	// MustLogIn is true if an existing login joined, and the visitor is not logged in as it.
	MustLogIn bool
}

// Accept uses an invitation. The name and the password matter only if a new
// login is needed; an existing password is never changed.
func (l Links) Accept(ctx context.Context, token string, visitor auth.Person, name, password string) (Accepted, error) {
	link, err := l.Peek(ctx, Invitation, token)
	if err != nil {
		return Accepted{}, err
	}
	existing, err := l.JoinsWithExistingLogin(ctx, link, visitor)
	if err != nil {
		return Accepted{}, err
	}
	person := store.PutUserParams{ID: id.User.New(), Email: link.Email}
	if !existing {
		if person, _, err = (account.NewUser{Email: link.Email, Name: name, Role: string(link.Role), Password: password}).Clean(); err != nil {
			return Accepted{}, err
		}
		if person.PasswordHash == nil {
			return Accepted{}, fault.Invalid("password", "is required")
		}
		if !link.Mailed {
			person.ConfinedTo = &link.AccountID // the address is not verified, so the login is account-scoped
		}
	}
	accepted := Accepted{AccountID: link.AccountID}
	err = l.DB.Write(ctx, func(q *store.Queries) error {
		// A removal locks the account and then deletes invitations. The other order could deadlock with it.
		if _, err := q.LockAccount(ctx, link.AccountID); err != nil {
			return store.Missing(err, "account", link.AccountID)
		}
		if _, err := spend(ctx, q, Invitation, token); err != nil {
			return err
		}
		user, _, err := account.Join(ctx, q, link.AccountID, person, link.Role, link.MadeBy)
		if err != nil {
			return err
		}
		if existing {
			accepted.MustLogIn = visitor.UserID != user.ID
		} else if accepted.Session, err = auth.Begin(ctx, q, user.ID, *person.PasswordHash, auth.PasswordOnly); err != nil {
			return err
		}
		return audit.RecordAs(ctx, q, personActor(link.Email), link.AccountID, audit.Note{Action: audit.Joined, SubjectID: link.ID, Detail: "As " + string(link.Role)})
	})
	return accepted, err
}
