package auth

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/store"
)

// StaffRole is what a staff member may do in the console.
type StaffRole string

// An admin also manages staff and operator keys, and reads the whole audit log.
const (
	Support StaffRole = "support"
	Admin   StaffRole = "admin"
)

// Mode is what an impersonation allows.
type Mode string

// ReadMode changes nothing. ReplayMode allows replays, tests and recoveries.
const (
	ReadMode   Mode = "read"
	ReplayMode Mode = "replay"
)

// signOnLasts is how long after a single sign-on an admin may give lasting access.
const signOnLasts = 5 * time.Minute

// Impersonation is a staff member's temporary access to one account's pages.
type Impersonation struct {
	ID, Reason string
	Mode       Mode
	ExpiresAt  time.Time
	// Scope's actor is the staff member.
	Scope Scope
}

// Staff is a staff member who is logged in. The zero value is nobody.
type Staff struct {
	Email, Name string
	// Impersonation is nil unless they have one that has not expired.
	Impersonation *Impersonation
	// SingleSignOn is true if the identity provider logs them in. They then have no password or second factor here.
	SingleSignOn bool
	// TOTPRequired is the rule for all staff.
	HasTOTP, TOTPRequired bool
	// OutOfRecoveryCodes is true if they have a second factor, and have used all of its recovery codes.
	OutOfRecoveryCodes bool
	// MustSignOnAgain is true if it is over signOnLasts since the identity provider vouched for them.
	MustSignOnAgain bool

	id   string
	role StaffRole
}

// CommandLine is whoever can run commands against the database, and so is an admin.
func CommandLine() Staff { return Staff{Name: "the command line", role: Admin} }

// ID is empty for the command line.
func (s Staff) ID() string { return s.id }

// LacksRequiredTOTP reports whether they must set up a second factor. Until then they have no role.
func (s Staff) LacksRequiredTOTP() bool { return s.TOTPRequired && !s.HasTOTP && !s.SingleSignOn }

// Is reports whether the staff member has a role, or a higher one.
func (s Staff) Is(role StaffRole) bool {
	return s.role == Admin || s.role == Support && role == Support
}

// Require refuses anybody who lacks a role.
func (s Staff) Require(role StaffRole) error {
	if !s.Is(role) {
		return fault.Forbidden("this needs the staff role %s", role)
	}
	return nil
}

// RequireToGrant guards what outlives an admin's session: a key, a staff login or a role. Their
// session lasts for hours, in which the identity provider may have taken them out of the group.
func (s Staff) RequireToGrant() error {
	if err := s.Require(Admin); err != nil || !s.MustSignOnAgain {
		return err
	}
	return fault.Conflict("nothing was saved, because your identity provider must first confirm that you are still an admin")
}

// Who describes the staff member for the audit log.
func (s Staff) Who() Actor { return Actor{Name: s.Name, Kind: ByStaff, Email: s.Email} }

// Inspect returns a read-only scope on an account, for the console's own pages.
// It needs no impersonation.
func (s Staff) Inspect(ctx context.Context, db *store.DB, accountID string) (Scope, error) {
	if err := s.Require(Support); err != nil {
		return Scope{}, err
	}
	account, err := db.GetAccount(ctx, accountID)
	if err != nil {
		return Scope{}, store.Missing(err, "account", accountID)
	}
	return Scope{account: account.ID, accountName: account.Name, label: account.Label, actor: s.Who(), role: staffRead}, nil
}

// LogInStaff checks a staff member's password and returns the token of a new session.
// If they have a second factor, the error is a CodeNeeded.
func LogInStaff(ctx context.Context, db *store.DB, email, password string) (string, error) {
	row, err := db.GetStaffByEmail(ctx, input.FoldEmail(email))
	stored := &row.PasswordHash
	if errors.Is(err, pgx.ErrNoRows) || err == nil && row.PasswordHash == "" {
		stored = nil
	} else if err != nil {
		return "", fmt.Errorf("reading the staff member: %w", err)
	}
	if !PasswordMatches(stored, password) {
		return "", errWrongLogin
	}
	if _, err := db.GetSecondFactor(ctx, row.ID); err == nil {
		return "", codeNeeded(row.ID, row.PasswordHash)
	} else if !errors.Is(err, pgx.ErrNoRows) {
		return "", fmt.Errorf("looking for a second factor: %w", err)
	}
	return BeginStaff(ctx, db.Queries, row.ID, row.PasswordHash, PasswordOnly)
}

// BeginStaff is Begin for a staff member. passwordHash is empty for single sign-on.
func BeginStaff(ctx context.Context, q *store.Queries, staffID, passwordHash string, proof Proof) (string, error) {
	token, hash := NewToken()
	made, err := q.CreateStaffSession(ctx, store.CreateStaffSessionParams{
		TokenHash: hash, StaffID: staffID, PasswordHash: passwordHash, TOTPChecked: bool(proof),
		IdleSeconds: shortIdle.Seconds(), LifetimeSeconds: ShortLifetime.Seconds(),
	})
	return begun(token, made, err)
}

// ResumeStaff returns the staff member whose session has this token. Nothing is
// cached, so ending an impersonation or removing them takes effect at once.
func ResumeStaff(ctx context.Context, db *store.DB, token string) (Staff, error) {
	row, err := db.GetStaffSession(ctx, store.GetStaffSessionParams{TokenHash: Hash(token), LatelySeconds: signOnLasts.Seconds()})
	if errors.Is(err, pgx.ErrNoRows) {
		return Staff{}, fault.Unauthenticated("log in to continue")
	} else if err != nil {
		return Staff{}, fmt.Errorf("reading the staff session: %w", err)
	}
	s := Staff{Email: row.Email, Name: row.Name, SingleSignOn: row.SingleSignOn, HasTOTP: row.HasTOTP, TOTPRequired: row.RequireTOTP, id: row.ID}
	s.OutOfRecoveryCodes = row.HasTOTP && row.RecoveryCodes == 0
	s.MustSignOnAgain = row.SingleSignOn && !row.SignedOnLately
	if s.LacksRequiredTOTP() {
		return s, nil
	}
	s.role = StaffRole(row.Role)
	if row.ImpersonationID != nil {
		scope := Scope{account: *row.AccountID, accountName: *row.AccountName, label: *row.AccountLabel, actor: s.Who(), role: staffRead}
		scope.actor.Reason, scope.revealedEventID = *row.Reason, *row.RevealedEventID
		if Mode(*row.Mode) == ReplayMode {
			scope.role = staffReplay
		}
		s.Impersonation = &Impersonation{*row.ImpersonationID, *row.Reason, Mode(*row.Mode), *row.ExpiresAt, scope}
	}
	return s, nil
}
