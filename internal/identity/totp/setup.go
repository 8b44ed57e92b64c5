package totp

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/pquerna/otp/totp"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// Status is a login's second factor, or the one that it is offered.
type Status struct {
	On                bool
	RecoveryCodesLeft int
	// Secret and URL go into an authenticator app. They are empty once it is on.
	Secret, URL string
}

// Status describes a login's second factor. The secret that it offers follows from the
// session's token, so it stays the same when the page is loaded again, and needs no storing.
func (f Factors) Status(ctx context.Context, loginID, session string) (Status, error) {
	l, err := getLogin(ctx, f.DB.Queries, loginID)
	if err != nil {
		return Status{}, err
	}
	if factor, err := f.DB.GetSecondFactor(ctx, loginID); err == nil {
		return Status{On: true, RecoveryCodesLeft: len(factor.RecoveryHashes)}, nil
	} else if !errors.Is(err, pgx.ErrNoRows) {
		return Status{}, fmt.Errorf("reading the second factor: %w", err)
	}
	issuer, name := f.label(l)
	key, err := totp.Generate(totp.GenerateOpts{Issuer: issuer, AccountName: name, Secret: f.Box.Derive("totp " + session)[:20]})
	if err != nil {
		return Status{}, fmt.Errorf("making the second factor's secret: %w", err)
	}
	return Status{Secret: key.Secret(), URL: key.URL()}, nil
}

// label differs for each login of an address, at any installation, because some apps overwrite an entry with the same one.
func (f Factors) label(l login) (issuer, name string) {
	issuer, name = strings.ReplaceAll(f.Product, ":", ""), l.Email // a colon separates the two
	if l.Staff {
		issuer += " staff"
	}
	if l.ConfinedTo != nil {
		name += " (" + *l.ConfinedTo + ")"
	}
	_, host, _ := strings.Cut(f.BaseURL, "://")
	return issuer + " (" + strings.ReplaceAll(host, ":", " ") + ")", name
}

var (
	errOnAlready     = fault.Conflict("the second factor is on already")
	errWrongPassword = fault.Invalid("present_password", "is wrong")
)

// TurnOn stores the secret that Status offered, ends the login's other sessions, and returns its recovery codes.
func (f Factors) TurnOn(ctx context.Context, loginID, session, password, code string) (recoveryCodes []string, err error) {
	offer, err := f.Status(ctx, loginID, session)
	if err != nil {
		return nil, err
	}
	l, err := getLogin(ctx, f.DB.Queries, loginID)
	if err != nil {
		return nil, err
	}
	now, err := f.DB.Now(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the database's clock: %w", err)
	}
	step, ok := stepOf(tidy(code), offer.Secret, now)
	switch {
	case offer.On:
		return nil, errOnAlready
	case !auth.PasswordMatches(&l.PasswordHash, password):
		return nil, errWrongPassword
	case !ok:
		return nil, errWrongCode
	}
	factor := store.CreateSecondFactorParams{ID: id.SecondFactor.New(), UserID: &l.ID, LastStep: step}
	if l.Staff {
		factor.UserID, factor.StaffID = nil, &l.ID
	}
	factor.SecretSealed = f.Box.Seal(factor.ID, offer.Secret)
	recoveryCodes, factor.RecoveryHashes = newRecoveryCodes()
	err = f.DB.Write(ctx, func(q *store.Queries) error {
		if made, err := q.CreateSecondFactor(ctx, factor); err != nil {
			return fmt.Errorf("saving the second factor: %w", err)
		} else if made == 0 {
			return errOnAlready
		}
		if err := l.endSessions(ctx, q, session); err != nil {
			return err
		}
		return l.record(ctx, q, l.actor(), audit.Note{Action: audit.TurnedOnTOTP, SubjectID: l.ID})
	})
	if err != nil {
		return nil, err
	}
	return recoveryCodes, nil
}
