package totp

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/pquerna/otp/hotp"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

const (
	stepSeconds = 30
	// RecoveryCodes is how many a login gets.
	RecoveryCodes      = 10
	recoveryCodeLength = 16
)

var (
	errNoCode    = fault.Invalid("code", "is required")
	errWrongCode = fault.Invalid("code", "that code is wrong; check that your device's clock is right")
	errUsedCode  = fault.Invalid("code", "that code has been used; wait for the next one")
)

// tidy drops the spaces and dashes of a code as typed. Recovery codes are base 32, and so have no lower case.
func tidy(typed string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.Is(unicode.Pd, r) {
			return -1
		}
		return unicode.ToUpper(r)
	}, typed)
}

// IsRecoveryCode reports whether a code that has been accepted was a recovery code, and not the app's.
func IsRecoveryCode(typed string) bool { return len(tidy(typed)) == recoveryCodeLength }

// stepOf finds the step that a code belongs to. A device's clock may be one step off.
func stepOf(code, secret string, now time.Time) (step int64, ok bool) {
	present := now.Unix() / stepSeconds
	for step := present + 1; step >= present-1; step-- {
		if hotp.Validate(code, uint64(step), secret) {
			return step, true
		}
	}
	return 0, false
}

// newRecoveryCodes have 80 random bits each, so a fast hash is enough.
func newRecoveryCodes() (codes []string, hashes [][]byte) {
	for range RecoveryCodes {
		c := strings.ToLower(rand.Text())
		code := c[:4] + "-" + c[4:8] + "-" + c[8:12] + "-" + c[12:recoveryCodeLength]
		codes, hashes = append(codes, code), append(hashes, auth.Hash(tidy(code)))
	}
	return codes, hashes
}

// Use spends a code, from the app or a recovery code, of one of the logins, and returns that login's id.
func (f Factors) Use(ctx context.Context, q *store.Queries, typed string, loginIDs ...string) (loginID string, err error) {
	code := tidy(typed)
	if code == "" {
		return "", errNoCode
	}
	for _, loginID := range loginIDs {
		if err := f.use(ctx, q, loginID, code); !errors.Is(err, errWrongCode) {
			return loginID, err
		}
	}
	return "", errWrongCode
}

func (f Factors) use(ctx context.Context, q *store.Queries, loginID, code string) error {
	factor, err := lock(ctx, q, loginID)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(factor.RecoveryHashes, func(hash []byte) bool { return bytes.Equal(hash, auth.Hash(code)) }); i >= 0 {
		l, err := getLogin(ctx, q, loginID)
		if err != nil {
			return err
		}
		factor.RecoveryHashes = slices.Delete(factor.RecoveryHashes, i, i+1)
		if err := save(ctx, q, factor); err != nil {
			return err
		}
		return l.record(ctx, q, l.actor(), audit.Note{Action: audit.UsedRecoveryCode, SubjectID: l.ID, Detail: fmt.Sprintf("%d left", len(factor.RecoveryHashes))})
	}
	secret, err := f.Box.Open(factor.ID, factor.SecretSealed)
	if err != nil {
		return err
	}
	now, err := q.Now(ctx)
	if err != nil {
		return fmt.Errorf("reading the database's clock: %w", err)
	}
	step, ok := stepOf(code, secret, now)
	switch {
	case !ok:
		return errWrongCode
	case step <= factor.LastStep:
		return errUsedCode
	}
	factor.LastStep = step
	return save(ctx, q, factor)
}
