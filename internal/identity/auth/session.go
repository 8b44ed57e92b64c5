package auth

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/store"
)

// A session ends after its idle limit without a request, and in any case after its
// lifetime. Sessions of staff and of portal links get the short limits.
const (
	SessionIdle     = 3 * 24 * time.Hour
	SessionLifetime = 14 * 24 * time.Hour

	shortIdle     = 2 * time.Hour
	ShortLifetime = 12 * time.Hour
)

var errWrongLogin = fault.Unauthenticated("the e-mail address or the password is wrong")

// Person is somebody who is logged in, with a Scope for each of their accounts.
type Person struct {
	// UserID is empty for a portal link's session, which has one account and no password.
	UserID      string
	Email, Name string
	// AccountScoped is true for a login made from an invitation link that was copied
	// and not mailed. Its address is not verified, so it can join no other account.
	AccountScoped bool
	// Accounts is for display. Access to one of them goes through Scope.
	Accounts []Scope
	HasTOTP  bool
	// OutOfRecoveryCodes is true if they have a second factor, and have used all of its recovery codes.
	OutOfRecoveryCodes bool
	// Theme is that of their portal link. It is empty if none was chosen.
	Theme string
	// lockedOut holds the accounts that require a second factor, if they have none.
	lockedOut []string
}

// ErrTOTPRequired refuses somebody who must set up a second factor first.
var ErrTOTPRequired = fault.Forbidden("this needs a second factor; set one up first")

// Scope gives the person's access to one account. Somebody else's account is
// not found, exactly as one that does not exist.
func (p Person) Scope(accountID string) (Scope, error) {
	for _, scope := range p.Accounts {
		if scope.account == accountID && slices.Contains(p.lockedOut, accountID) {
			return Scope{}, ErrTOTPRequired
		} else if scope.account == accountID {
			return scope, nil
		}
	}
	return Scope{}, fault.NotFound("account", accountID)
}

// ByLink reports whether they came in by a portal link, and so have one account and no password.
func (p Person) ByLink() bool { return p.Email != "" && p.UserID == "" }

// LacksRequiredTOTP reports whether one of the person's accounts requires a second factor that they lack.
func (p Person) LacksRequiredTOTP() bool { return len(p.lockedOut) > 0 }

// LogIn checks a password and returns the token of a new session. An address may
// have one verified login and several account-scoped ones. The login that is a
// member of accountID, which may be empty, is tried first. If the login has a
// second factor, the error is a CodeNeeded.
func LogIn(ctx context.Context, db *store.DB, accountID, email, password string) (string, error) {
	logins, err := db.ListLogins(ctx, store.ListLoginsParams{Email: input.FoldEmail(email), AccountID: accountID})
	if err != nil {
		return "", fmt.Errorf("listing the address's logins: %w", err)
	}
	if len(logins) == 0 {
		PasswordMatches(nil, password) // takes as long as for somebody who exists
	}
	for _, login := range logins {
		if !PasswordMatches(login.PasswordHash, password) {
			continue
		}
		if login.HasTOTP {
			return "", codeNeeded(login.ID, *login.PasswordHash)
		}
		return Begin(ctx, db.Queries, login.ID, *login.PasswordHash, PasswordOnly)
	}
	return "", errWrongLogin
}

// CodeNeeded says that a password was right, and that the login also needs a code.
type CodeNeeded struct {
	LoginID string
	// PasswordDigest tells whether the password has changed by the time that the code comes.
	PasswordDigest []byte
}

func codeNeeded(loginID, passwordHash string) error { return CodeNeeded{loginID, Hash(passwordHash)} }

func (CodeNeeded) Error() string { return "this login needs a code from its second factor" }

// Proof is what somebody has shown. The database gives a login with a second factor no session for PasswordOnly.
type Proof bool

// AllFactors means their second factor too, if they have one.
const (
	PasswordOnly Proof = false
	AllFactors   Proof = true
)

// Begin starts a session for a user whose password has just been checked or set.
func Begin(ctx context.Context, q *store.Queries, userID, passwordHash string, proof Proof) (string, error) {
	token, hash := NewToken()
	made, err := q.CreateUserSession(ctx, store.CreateUserSessionParams{
		TokenHash: hash, UserID: userID, PasswordHash: passwordHash, TOTPChecked: bool(proof),
		IdleSeconds: SessionIdle.Seconds(), LifetimeSeconds: SessionLifetime.Seconds(),
	})
	return begun(token, made, err)
}

// begun takes the result of a query that creates a session only for the password that was checked.
func begun(token string, made int64, err error) (string, error) {
	if err != nil {
		return "", fmt.Errorf("creating the session: %w", err)
	}
	if made == 0 { // the password has changed since it was checked
		return "", errWrongLogin
	}
	return token, nil
}

// BeginFromLink starts the session of a portal link that has just been used. hash is Hash or EmbedHash.
func BeginFromLink(ctx context.Context, q *store.Queries, link store.Token, hash func(string) []byte) (string, error) {
	token, _ := NewToken()
	err := q.CreateLinkSession(ctx, store.CreateLinkSessionParams{
		TokenHash: hash(token), AccountID: link.AccountID, Email: &link.Email, Role: link.Role, Theme: link.Theme, KeyID: link.KeyID,
		IdleSeconds: shortIdle.Seconds(), LifetimeSeconds: ShortLifetime.Seconds(),
	})
	if err != nil {
		return "", fmt.Errorf("creating the portal link's session: %w", err)
	}
	return token, nil
}

// Resume returns the person whose session has this token. Memberships are read
// afresh, so removing one takes effect at once.
func Resume(ctx context.Context, db *store.DB, token string) (Person, error) {
	return resume(ctx, db, Hash(token), false)
}

// ResumeInFrame is Resume for the session of an embed link.
func ResumeInFrame(ctx context.Context, db *store.DB, token string) (Person, error) {
	return resume(ctx, db, EmbedHash(token), true)
}

func resume(ctx context.Context, db *store.DB, tokenHash []byte, framed bool) (Person, error) {
	rows, err := db.GetSession(ctx, tokenHash)
	if err != nil {
		return Person{}, fmt.Errorf("reading the session: %w", err)
	}
	if len(rows) == 0 {
		return Person{}, fault.Unauthenticated("log in to continue")
	}
	first := rows[0]
	person := Person{
		UserID: *cmp.Or(first.UserID, new("")), Email: first.Email, Name: first.Name, AccountScoped: first.AccountScoped, HasTOTP: first.HasTOTP, Theme: first.Theme,
		OutOfRecoveryCodes: first.HasTOTP && first.RecoveryCodes == 0,
	}
	for _, row := range rows {
		if row.RequireTOTP && row.UserID != nil && !row.HasTOTP {
			person.lockedOut = append(person.lockedOut, row.AccountID)
		}
		person.Accounts = append(person.Accounts, Scope{
			account: row.AccountID, accountName: row.AccountName, label: row.AccountLabel,
			actor: Actor{Name: row.Email, Kind: ByPerson}, role: Role(row.Role), framed: framed,
		})
	}
	return person, nil
}

// IsOpen reports whether the session whose token has this hash has not ended.
func IsOpen(ctx context.Context, db *store.DB, tokenHash []byte) (bool, error) {
	open, err := db.SessionIsOpen(ctx, tokenHash)
	if err != nil {
		return false, fmt.Errorf("looking for the session: %w", err)
	}
	return open, nil
}

// Touch restarts a session's idle timer.
func Touch(ctx context.Context, db *store.DB, tokenHash []byte) error {
	if err := db.TouchSession(ctx, tokenHash); err != nil {
		return fmt.Errorf("restarting the session's idle timer: %w", err)
	}
	return nil
}

// LogOut ends a session.
func LogOut(ctx context.Context, db *store.DB, token string) error {
	if err := db.DeleteSession(ctx, Hash(token)); err != nil {
		return fmt.Errorf("deleting the session: %w", err)
	}
	return nil
}
