package auth

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/fault"
	"github.com/waybill-project/waybill/internal/input"
	"github.com/waybill-project/waybill/internal/store"
)

// SessionLifetime is how long a login lasts.
const SessionLifetime = 14 * 24 * time.Hour

// Person is a logged-in user, with a Scope for each of their accounts.
type Person struct {
	Email, Name string
	Accounts    []Scope
}

// Scope gives the person's access to one account. Somebody else's account is
// not found, exactly as one that does not exist.
func (p Person) Scope(accountID string) (Scope, error) {
	for _, scope := range p.Accounts {
		if scope.account == accountID {
			return scope, nil
		}
	}
	return Scope{}, fault.NotFound("account", accountID)
}

// LogIn checks a password and returns the token of a new session.
func LogIn(ctx context.Context, db *store.DB, email, password string) (string, error) {
	user, err := db.GetLogin(ctx, input.Fold(email))
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return "", err
	}
	if !passwordMatches(user.PasswordHash, password) {
		return "", fault.Unauthenticated("the e-mail address or the password is wrong")
	}
	token := rand.Text()
	return token, db.CreateSession(ctx, store.CreateSessionParams{
		TokenHash: hash(token), UserID: user.ID, LifetimeSeconds: SessionLifetime.Seconds(),
	})
}

// Resume returns the person whose session has this token. Memberships are read
// afresh, so removing one takes effect at once.
func Resume(ctx context.Context, db *store.DB, token string) (Person, error) {
	rows, err := db.GetSession(ctx, hash(token))
	if err != nil {
		return Person{}, err
	}
	if len(rows) == 0 {
		return Person{}, fault.Unauthenticated("log in to continue")
	}
	person := Person{Email: rows[0].Email, Name: rows[0].Name}
	for _, row := range rows {
		person.Accounts = append(person.Accounts, Scope{row.AccountID, row.AccountName, Actor{Name: row.Email, Kind: ByPerson}, Role(row.Role)})
	}
	return person, nil
}

// LogOut ends a session.
func LogOut(ctx context.Context, db *store.DB, token string) error {
	return db.DeleteSession(ctx, hash(token))
}
