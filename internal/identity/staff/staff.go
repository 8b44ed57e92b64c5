// Package staff stores the operator's support staff, and their impersonations of accounts.
package staff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/version"
	"github.com/waybill-project/waybill/internal/identity/access"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// Member is one of the staff.
type Member struct {
	ID, Email, Name       string
	Role                  auth.StaffRole
	SingleSignOn, HasTOTP bool
	// SignedOnAt is when the identity provider last gave them their role. It is nil with a password.
	SignedOnAt *time.Time
}

// NewMember is a staff member to add, as typed.
type NewMember struct {
	Email, Name, Role, Password string
}

func parseRole(typed string) (auth.StaffRole, error) {
	return input.Choice("role", typed, auth.Support, auth.Admin)
}

// Add gives somebody a staff login.
func Add(ctx context.Context, db *store.DB, by auth.Staff, typed NewMember) error {
	email, emailErr := input.Email("email", typed.Email)
	name, nameErr := input.Line("name", typed.Name, 255)
	role, roleErr := parseRole(typed.Role)
	if err := cmp.Or(by.RequireToGrant(), emailErr, nameErr, roleErr); err != nil {
		return err
	}
	hash, err := auth.HashPassword(typed.Password)
	if err != nil {
		return err
	}
	return db.Write(ctx, func(q *store.Queries) error {
		row, err := q.CreateStaff(ctx, store.CreateStaffParams{ID: id.Staff.New(), Email: email, Name: name, Role: string(role), PasswordHash: hash})
		if errors.Is(err, pgx.ErrNoRows) {
			return fault.Conflict("%s is on the staff already", email)
		} else if err != nil {
			return fmt.Errorf("saving the staff member: %w", err)
		}
		return audit.RecordAs(ctx, q, by.Who(), "", audit.Note{Action: audit.AddedStaff, SubjectID: row.ID, SubjectName: name, Detail: email + ", as " + row.Role})
	})
}

// List returns all the staff.
func List(ctx context.Context, db *store.DB, by auth.Staff) ([]Member, error) {
	if err := by.Require(auth.Admin); err != nil {
		return nil, err
	}
	rows, err := db.ListStaff(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing the staff: %w", err)
	}
	members := make([]Member, len(rows))
	for i, row := range rows {
		members[i] = Member{row.ID, row.Email, row.Name, auth.StaffRole(row.Role), row.OIDCSubject != nil, row.HasTOTP, row.SignedOnAt}
	}
	return members, nil
}

// SetRole changes a staff member's role. A form passes the version of the role that it showed.
func SetRole(ctx context.Context, db *store.DB, by auth.Staff, staffID, typed string, opened ...version.Version) error {
	role, err := parseRole(typed)
	if err := cmp.Or(by.Require(auth.Admin), err); err != nil {
		return err
	}
	if role == auth.Admin {
		if err := by.RequireToGrant(); err != nil {
			return err
		}
	}
	return change(ctx, db, staffID, role, func(q *store.Queries, was store.Staff) error {
		if was.OIDCSubject != nil {
			return fault.Conflict("%s gets their role from their groups at each login; change it at your identity provider", was.Name)
		}
		if err := auth.RefuseStaleRole(was.Name, was.Role, string(role), opened...); err != nil {
			return err
		}
		if err := q.SetStaffRole(ctx, store.SetStaffRoleParams{ID: staffID, Role: string(role)}); err != nil {
			return fmt.Errorf("saving the staff member's role: %w", err)
		}
		if was.Role == string(role) {
			return nil
		}
		return audit.RecordAs(ctx, q, by.Who(), "", audit.Note{Action: audit.ChangedRole, SubjectID: staffID, SubjectName: was.Name, Detail: was.Role + " → " + string(role)})
	})
}

// Remove deletes a staff member, which ends their sessions and impersonation at once.
func Remove(ctx context.Context, db *store.DB, by auth.Staff, staffID string) error {
	if err := by.Require(auth.Admin); err != nil {
		return err
	}
	return change(ctx, db, staffID, "", func(q *store.Queries, was store.Staff) error { return remove(ctx, q, by.Who(), was, was.Email) })
}

func remove(ctx context.Context, q *store.Queries, by auth.Actor, was store.Staff, detail string) error {
	if err := access.EndImpersonations(ctx, q, was.ID, "They were removed from the staff"); err != nil {
		return err
	}
	if _, err := access.End(ctx, q, access.Staff(was.ID)); err != nil {
		return err
	}
	if err := q.DeleteStaff(ctx, was.ID); err != nil {
		return fmt.Errorf("deleting the staff member: %w", err)
	}
	return audit.RecordAs(ctx, q, by, "", audit.Note{Action: audit.RemovedStaff, SubjectID: was.ID, SubjectName: was.Name, Detail: detail})
}

// change runs fn with every staff row locked. next is the member's new role, or
// empty if they are being removed. It refuses a change that would leave no admin.
func change(ctx context.Context, db *store.DB, staffID string, next auth.StaffRole, fn func(*store.Queries, store.Staff) error) error {
	return db.Write(ctx, func(q *store.Queries) error {
		all, err := q.LockStaff(ctx)
		if err != nil {
			return fmt.Errorf("locking the staff: %w", err)
		}
		i := slices.IndexFunc(all, func(s store.Staff) bool { return s.ID == staffID })
		if i < 0 {
			return fault.NotFound("staff member", staffID)
		}
		another := slices.ContainsFunc(all, func(s store.Staff) bool { return s.ID != staffID && s.Role == string(auth.Admin) })
		if all[i].Role == string(auth.Admin) && next != auth.Admin && !another {
			return fault.Conflict("%s is the last admin; make somebody else an admin first", all[i].Name)
		}
		return fn(q, all[i])
	})
}

// ChangePassword sets a new password, ends the staff member's sessions and impersonation, and returns the token of a new session.
func ChangePassword(ctx context.Context, db *store.DB, s auth.Staff, present, password string) (session string, err error) {
	if s.SingleSignOn {
		return "", fault.Forbidden("you log in by single sign-on, and have no password here")
	}
	row, err := db.GetStaffByEmail(ctx, s.Email)
	if err != nil {
		return "", fmt.Errorf("reading the staff member: %w", err)
	}
	if !auth.PasswordMatches(&row.PasswordHash, present) {
		return "", fault.Invalid("present_password", "is wrong")
	}
	hash, err := auth.HashPassword(password)
	if err != nil {
		return "", err
	}
	err = db.Write(ctx, func(q *store.Queries) (err error) {
		if err := q.SetStaffPassword(ctx, store.SetStaffPasswordParams{ID: row.ID, PasswordHash: hash}); err != nil {
			return fmt.Errorf("saving the password: %w", err)
		}
		if _, err := access.End(ctx, q, access.Staff(row.ID)); err != nil {
			return err
		}
		if session, err = auth.BeginStaff(ctx, q, row.ID, hash, auth.AllFactors); err != nil {
			return err
		}
		return audit.RecordAs(ctx, q, s.Who(), "", audit.Note{Action: audit.ChangedPassword, SubjectID: row.ID})
	})
	return session, err
}
