package account

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/base/version"
	"github.com/waybill-project/waybill/internal/identity/access"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// User is a person as a member of one account.
type User struct {
	ID, Email, Name string
	Role            auth.Role
	CreatedAt       time.Time
	HasTOTP         bool
	// InvitedBy is empty for somebody whom the operator added. InviterGone is true once that address has left the account.
	InvitedBy   string
	InviterGone bool
}

// NewUser is a person to add, as typed. Without a password they cannot log in.
type NewUser struct {
	Email, Name, Role, Password string
}

// AddUser lets the operator add a member to an account, without an invitation.
// Somebody who is a member elsewhere keeps their name and their password.
func AddUser(ctx context.Context, db *store.DB, op auth.Operator, accountID string, typed NewUser) (User, error) {
	scope, err := op.Scope(ctx, accountID)
	// A user is one person across accounts, and this can set their password, so no limited key may.
	if err := cmp.Or(err, op.Check()); err != nil {
		return User{}, err
	}
	person, role, err := typed.Clean()
	if err != nil {
		return User{}, err
	}
	var user User
	err = db.Write(ctx, func(q *store.Queries) error {
		var row store.User
		if row, user.CreatedAt, err = Join(ctx, q, scope.Account(), person, role, ""); err != nil {
			return err
		}
		user.ID, user.Email, user.Name, user.Role = row.ID, row.Email, row.Name, role
		return audit.Record(ctx, q, scope, audit.Note{Action: audit.AddedMember, SubjectID: row.ID, SubjectName: row.Email, Detail: "As " + string(role)})
	})
	return user, err
}

// Join creates a user, unless they exist, and adds the membership. It checks no
// permission; the caller must.
func Join(ctx context.Context, q *store.Queries, accountID string, person store.PutUserParams, role auth.Role, invitedBy string) (user store.User, since time.Time, err error) {
	if err := RequireNotMember(ctx, q, accountID, person.Email); err != nil {
		return user, since, err
	}
	if user, err = q.PutUser(ctx, person); err != nil {
		return user, since, fmt.Errorf("saving the user: %w", err)
	}
	if since, err = q.AddMembership(ctx, store.AddMembershipParams{AccountID: accountID, UserID: user.ID, Role: string(role), InvitedBy: invitedBy}); err != nil {
		return user, since, fmt.Errorf("adding the membership: %w", err)
	}
	return user, since, nil
}

// RequireNotMember refuses an address that is already a member. It locks the
// account's row, which serializes changes to the account's members.
func RequireNotMember(ctx context.Context, q *store.Queries, accountID, email string) error {
	if _, err := q.LockAccount(ctx, accountID); err != nil {
		return fmt.Errorf("locking the account: %w", err)
	}
	userID, err := findMember(ctx, q, accountID, email)
	if userID != "" {
		return fault.Conflict("%s is already a member of this account", email)
	}
	return err
}

// findMember returns the id of the member with an address, which is empty if there is none.
func findMember(ctx context.Context, q *store.Queries, accountID, email string) (string, error) {
	userID, err := q.FindMember(ctx, store.FindMemberParams{AccountID: accountID, Email: email})
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return "", fmt.Errorf("looking for the address among the members: %w", err)
	}
	return userID, nil
}

// Clean checks what was typed, and hashes the password.
func (u NewUser) Clean() (person store.PutUserParams, role auth.Role, err error) {
	person.ID = id.User.New()
	if person.Email, err = input.Email("email", u.Email); err != nil {
		return person, role, err
	}
	if person.Name, err = input.Line("name", u.Name, MaxNameBytes); err != nil {
		return person, role, err
	}
	if role, err = auth.ParseRole(u.Role); err != nil || u.Password == "" {
		return person, role, err
	}
	hash, err := auth.HashPassword(u.Password)
	person.PasswordHash = &hash
	return person, role, err
}

// ListUsers pages through an account's members.
func ListUsers(ctx context.Context, db *store.DB, scope auth.Scope, page keyset.Request) (keyset.Page[User], error) {
	return keyset.Fetch(page, func(w keyset.Window) ([]store.ListMembersRow, error) {
		rows, err := db.ListMembers(ctx, store.ListMembersParams{
			AccountID: scope.Account(), BeforeTime: w.Before.Time(), BeforeID: w.Before.ID, RowLimit: w.Rows(),
		})
		if err != nil {
			return nil, fmt.Errorf("listing the account's members: %w", err)
		}
		return rows, nil
	}, func(row store.ListMembersRow) (User, keyset.Key) {
		return User{row.ID, row.Email, row.Name, auth.Role(row.Role), row.CreatedAt, row.HasTOTP, row.InvitedBy, row.InviterGone}, keyset.At(row.CreatedAt, row.ID)
	})
}

// AllUsers returns every member of an account.
func AllUsers(ctx context.Context, db *store.DB, scope auth.Scope) ([]User, error) {
	return keyset.All(func(page keyset.Request) (keyset.Page[User], error) { return ListUsers(ctx, db, scope, page) })
}

// SetRole changes a member's role. A form passes the version of the role that it showed.
func SetRole(ctx context.Context, db *store.DB, scope auth.Scope, userID, typed string, opened ...version.Version) error {
	role, err := auth.ParseRole(typed)
	if err := cmp.Or(scope.Require(auth.ManageMembers), err); err != nil {
		return err
	}
	return db.Write(ctx, func(q *store.Queries) error {
		was, err := prepareRoleChange(ctx, q, scope, userID, role)
		if err != nil || auth.Role(was.Role) == role {
			return err
		}
		if err := scope.RefusePromotion(auth.Role(was.Role), role); err != nil {
			return err
		}
		if err := auth.RefuseStaleRole(was.Email, was.Role, string(role), opened...); err != nil {
			return err
		}
		if err := q.SetMemberRole(ctx, store.SetMemberRoleParams{AccountID: scope.Account(), UserID: userID, Role: string(role)}); err != nil {
			return fmt.Errorf("saving the member's role: %w", err)
		}
		return audit.Record(ctx, q, scope, audit.Note{Action: audit.ChangedRole, SubjectID: userID, SubjectName: was.Email, Detail: was.Role + " → " + string(role)})
	})
}

// prepareRoleChange runs before a member gets the role next, or is removed if that
// is empty. Only the operator, who can add another, may take away the last owner. It ends
// the member's links, invitations and portal-link sessions, which still carry the old role.
func prepareRoleChange(ctx context.Context, q *store.Queries, scope auth.Scope, userID string, next auth.Role) (was store.GetMemberRow, err error) {
	if _, err := q.LockAccount(ctx, scope.Account()); err != nil {
		return was, fmt.Errorf("locking the account: %w", err)
	}
	was, err = q.GetMember(ctx, store.GetMemberParams{AccountID: scope.Account(), UserID: userID})
	switch {
	case err != nil:
		return was, store.Missing(err, "user", userID)
	case auth.Role(was.Role) == next:
		return was, nil
	case auth.Role(was.Role) == auth.Owner && !was.AnotherOwner && !scope.IsOperator():
		return was, fault.Conflict("%s is the last owner; make somebody else an owner first", was.Email)
	}
	_, err = access.End(ctx, q, access.Leaver(scope.Account(), was.Email))
	return was, err
}
