package totp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// Proof is what somebody who is logged in gives to change their second factor: a code or, once no
// recovery code is left, their password. With their phone lost they would otherwise have nothing
// to give, and their session has passed the second factor already.
type Proof struct{ Code, Password string }

// TurnOff removes a second factor. It ends every session, and returns
// the token of a new one, which is offered another secret.
func (f Factors) TurnOff(ctx context.Context, loginID string, proof Proof) (session string, err error) {
	err = f.withProof(ctx, loginID, proof, audit.TurnedOffTOTP, func(q *store.Queries, l login) (err error) {
		if err := l.removeFactor(ctx, q); err != nil {
			return err
		}
		session, err = l.begin(ctx, q)
		return err
	})
	return session, err
}

// HasRecoveryCodes reports whether every one of the codes would still work. It spends none.
func (f Factors) HasRecoveryCodes(ctx context.Context, loginID string, codes []string) (bool, error) {
	factor, err := f.DB.GetSecondFactor(ctx, loginID)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return false, fmt.Errorf("reading the second factor: %w", err)
	}
	gone := func(code string) bool {
		return !slices.ContainsFunc(factor.RecoveryHashes, func(hash []byte) bool { return bytes.Equal(hash, auth.Hash(tidy(code))) })
	}
	return !slices.ContainsFunc(codes, gone), nil
}

// RenewRecoveryCodes replaces a login's recovery codes.
func (f Factors) RenewRecoveryCodes(ctx context.Context, loginID string, proof Proof) ([]string, error) {
	codes, hashes := newRecoveryCodes()
	err := f.withProof(ctx, loginID, proof, audit.MadeRecoveryCodes, func(q *store.Queries, l login) error {
		factor, err := lock(ctx, q, l.ID)
		if err != nil {
			return err
		}
		factor.RecoveryHashes = hashes
		return save(ctx, q, factor)
	})
	if err != nil {
		return nil, err
	}
	return codes, nil
}

func (f Factors) withProof(ctx context.Context, loginID string, proof Proof, action audit.Action, change func(*store.Queries, login) error) error {
	l, err := getLogin(ctx, f.DB.Queries, loginID)
	if err != nil {
		return err
	}
	// Hashing is slow, so it comes before the transaction.
	if proof.Password != "" && !auth.PasswordMatches(&l.PasswordHash, proof.Password) {
		return errWrongPassword
	}
	return f.DB.Write(ctx, func(q *store.Queries) error {
		if err := f.accept(ctx, q, l, proof); err != nil {
			return err
		}
		if err := change(q, l); err != nil {
			return err
		}
		return l.record(ctx, q, l.actor(), audit.Note{Action: action, SubjectID: l.ID})
	})
}

// accept spends the code or, if a password was given, checks that one is enough. It then ignores the code.
func (f Factors) accept(ctx context.Context, q *store.Queries, l login, proof Proof) error {
	if proof.Password == "" {
		_, err := f.Use(ctx, q, proof.Code, l.ID)
		return err
	}
	factor, err := lock(ctx, q, l.ID)
	if err == nil && len(factor.RecoveryHashes) > 0 {
		return errNoCode
	}
	return err
}

// removeFactor deletes the login's second factor, and ends its sessions.
func (l login) removeFactor(ctx context.Context, q *store.Queries) error {
	if err := q.DeleteSecondFactor(ctx, l.ID); err != nil {
		return fmt.Errorf("deleting the second factor: %w", err)
	}
	return l.endSessions(ctx, q, "")
}
