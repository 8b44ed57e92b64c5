package account

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/identity/access"
	"github.com/waybill-project/waybill/internal/identity/apikey"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// RemoveUser ends a membership. A user who is left with no account is deleted,
// and so are their sessions.
func RemoveUser(ctx context.Context, db *store.DB, scope auth.Scope, userID string) error {
	if err := scope.Require(auth.ManageMembers); err != nil {
		return err
	}
	return db.Write(ctx, func(q *store.Queries) error { return removeMember(ctx, q, scope, userID) })
}

func removeMember(ctx context.Context, q *store.Queries, scope auth.Scope, userID string) error {
	was, err := prepareRoleChange(ctx, q, scope, userID, "")
	if err != nil {
		return err
	}
	// Without the lock on the user's row, deleting it could cascade to a
	// membership of another account that is being added at this moment.
	if err := q.LockUser(ctx, userID); err != nil {
		return fmt.Errorf("locking the user: %w", err)
	}
	if err := q.RemoveMembership(ctx, store.RemoveMembershipParams{AccountID: scope.Account(), UserID: userID}); err != nil {
		return fmt.Errorf("removing the membership: %w", err)
	}
	if err := q.DeleteUserWithoutAccounts(ctx, userID); err != nil {
		return fmt.Errorf("deleting a user who has no account left: %w", err)
	}
	return audit.Record(ctx, q, scope, audit.Note{Action: audit.RemovedMember, SubjectID: userID, SubjectName: was.Email})
}

// EndVisitor ends what an address has in an account through portal links. A membership stays.
func EndVisitor(ctx context.Context, db *store.DB, scope auth.Scope, typedEmail string) error {
	email, err := input.Email("", typedEmail)
	if err := cmp.Or(scope.Require(auth.ManageMembers), err); err != nil {
		return err
	}
	return writeLocked(ctx, db, scope.Account(), func(q *store.Queries) error {
		return endVisitor(ctx, q, scope, email)
	})
}

// endVisitor needs the account's lock, so that an invitation which they are making is seen.
func endVisitor(ctx context.Context, q *store.Queries, scope auth.Scope, email string) error {
	ended, err := access.End(ctx, q, access.Leaver(scope.Account(), email))
	if err != nil || !ended.Anything {
		return err
	}
	return audit.Record(ctx, q, scope, audit.Note{Action: audit.EndedLinkSessions, SubjectName: email})
}

// LeftBehind is the access that somebody gave, and that goes on without them.
type LeftBehind struct {
	Keys    []apikey.Key
	Invited []User
}

// RemovePerson ends all that an address has in an account, however they come in. It may have nothing.
func RemovePerson(ctx context.Context, db *store.DB, scope auth.Scope, typedEmail string) (LeftBehind, error) {
	email, err := input.Email("email", typedEmail)
	if err := cmp.Or(scope.Require(auth.ManageMembers), err); err != nil {
		return LeftBehind{}, err
	}
	err = writeLocked(ctx, db, scope.Account(), func(q *store.Queries) error {
		userID, err := findMember(ctx, q, scope.Account(), email)
		if err != nil {
			return err
		}
		if userID == "" {
			return endVisitor(ctx, q, scope, email)
		}
		return removeMember(ctx, q, scope, userID)
	})
	if err != nil {
		return LeftBehind{}, err
	}
	return leftBy(ctx, db, scope, email)
}

func leftBy(ctx context.Context, db *store.DB, scope auth.Scope, email string) (LeftBehind, error) {
	keys, err := apikey.OfAccount(db, scope).All(ctx)
	if err != nil {
		return LeftBehind{}, err
	}
	members, err := AllUsers(ctx, db, scope)
	return LeftBehind{
		Keys:    slices.DeleteFunc(keys, func(k apikey.Key) bool { return k.CreatedBy != email }),
		Invited: slices.DeleteFunc(members, func(u User) bool { return u.InvitedBy != email }),
	}, err
}
