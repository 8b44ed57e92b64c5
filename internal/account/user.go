package account

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/auth"
	"github.com/waybill-project/waybill/internal/fault"
	"github.com/waybill-project/waybill/internal/id"
	"github.com/waybill-project/waybill/internal/input"
	"github.com/waybill-project/waybill/internal/keyset"
	"github.com/waybill-project/waybill/internal/store"
)

// User is a person as a member of one account.
type User struct {
	ID, Email, Name string
	Role            auth.Role
	CreatedAt       time.Time
}

// NewUser is a person to add, as typed. Without a password they cannot log in.
type NewUser struct {
	Email, Name, Role, Password string
}

// AddUser makes a person a member of an account, on the operator's word.
// Somebody who is a member elsewhere keeps their name and their password.
func AddUser(ctx context.Context, db *store.DB, op auth.Operator, accountID string, typed NewUser) (User, error) {
	scope, err := op.Scope(ctx, accountID)
	if err != nil {
		return User{}, err
	}
	person, role, err := typed.clean()
	if err != nil {
		return User{}, err
	}
	var user User
	err = db.Write(ctx, func(q *store.Queries) error {
		row, err := q.PutUser(ctx, person)
		if err != nil {
			return err
		}
		since, err := q.AddMembership(ctx, store.AddMembershipParams{AccountID: scope.Account(), UserID: row.ID, Role: string(role)})
		if errors.Is(err, pgx.ErrNoRows) {
			return fault.Conflict("%s is already a member of this account", row.Email)
		}
		user = User{row.ID, row.Email, row.Name, role, since}
		return err
	})
	return user, err
}

func (u NewUser) clean() (person store.PutUserParams, role auth.Role, err error) {
	person.ID = id.User.New()
	if person.Email, err = input.Email("email", u.Email); err != nil {
		return person, role, err
	}
	if person.Name, err = input.Line("name", u.Name, maxNameBytes); err != nil {
		return person, role, err
	}
	if role, err = input.Choice("role", u.Role, auth.Owner, auth.Member, auth.Viewer); err != nil || u.Password == "" {
		return person, role, err
	}
	hash, err := auth.HashPassword(u.Password)
	person.PasswordHash = &hash
	return person, role, err
}

// ListUsers pages through an account's members.
func ListUsers(ctx context.Context, db *store.DB, scope auth.Scope, page keyset.Request) (keyset.Page[User], error) {
	if err := scope.Require(auth.ManageMembers); err != nil {
		return keyset.Page[User]{}, err
	}
	return keyset.Fetch(page, func(w keyset.Window) ([]store.ListMembersRow, error) {
		return db.ListMembers(ctx, store.ListMembersParams{
			AccountID: scope.Account(), BeforeTime: w.Before.Time(), BeforeID: w.Before.ID, RowLimit: w.Rows(),
		})
	}, func(row store.ListMembersRow) (User, keyset.Key) {
		return User{row.ID, row.Email, row.Name, auth.Role(row.Role), row.CreatedAt}, keyset.At(row.CreatedAt, row.ID)
	})
}

// RemoveUser ends a membership. A person left with no account is forgotten,
// and their sessions with them.
func RemoveUser(ctx context.Context, db *store.DB, scope auth.Scope, userID string) error {
	if err := scope.Require(auth.ManageMembers); err != nil {
		return err
	}
	return db.Write(ctx, func(q *store.Queries) error {
		// Without the lock, deleting the person could cascade to a membership
		// of another account that is being added at this moment.
		if err := q.LockUser(ctx, userID); err != nil {
			return err
		}
		removed, err := q.RemoveMembership(ctx, store.RemoveMembershipParams{AccountID: scope.Account(), UserID: userID})
		if err != nil {
			return err
		}
		if removed == 0 {
			return fault.NotFound("user", userID)
		}
		return q.DeleteUserWithoutAccounts(ctx, userID)
	})
}
