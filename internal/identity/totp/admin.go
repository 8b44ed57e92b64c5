package totp

import (
	"cmp"
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

var errOwnFirst = fault.Conflict("set up your own second factor first")

func requirementNote(required bool, ofWhom string) audit.Note {
	if required {
		return audit.Note{Action: audit.RequiredTOTP, SubjectName: ofWhom}
	}
	return audit.Note{Action: audit.WaivedTOTP, SubjectName: ofWhom}
}

// RequireOfMembers sets whether an account's members need a second factor. by holds the scope.
func RequireOfMembers(ctx context.Context, db *store.DB, scope auth.Scope, by auth.Person, required bool) error {
	if err := scope.Require(auth.ManageMembers); err != nil {
		return err
	}
	if required && by.UserID != "" && !by.HasTOTP {
		return errOwnFirst
	}
	return db.Write(ctx, func(q *store.Queries) error {
		if changed, err := q.SetAccountRequiresTOTP(ctx, store.SetAccountRequiresTOTPParams{ID: scope.Account(), Required: required}); err != nil {
			return fmt.Errorf("saving the account's rule: %w", err)
		} else if changed == 0 {
			return nil
		}
		return audit.Record(ctx, q, scope, requirementNote(required, "all members"))
	})
}

// RequireOfStaff sets whether staff with a password need a second factor.
func RequireOfStaff(ctx context.Context, db *store.DB, by auth.Staff, required bool) error {
	if err := by.Require(auth.Admin); err != nil {
		return err
	}
	if required && !by.SingleSignOn && !by.HasTOTP {
		return errOwnFirst
	}
	return db.Write(ctx, func(q *store.Queries) error {
		if changed, err := q.SetStaffRequireTOTP(ctx, required); err != nil {
			return fmt.Errorf("saving the staff's rule: %w", err)
		} else if changed == 0 {
			return nil
		}
		return audit.RecordAs(ctx, q, by.Who(), "", requirementNote(required, "all staff"))
	})
}

// Reset clears the second factors of an address's logins, ends their sessions, and returns how many there were.
func Reset(ctx context.Context, db *store.DB, by auth.Staff, typedEmail string) (cleared int, err error) {
	email, err := input.Email("email", typedEmail)
	if err := cmp.Or(by.Require(auth.Admin), err); err != nil {
		return 0, err
	}
	err = db.Write(ctx, func(q *store.Queries) error {
		ids, err := q.ListLoginsWithSecondFactor(ctx, email)
		if err != nil {
			return fmt.Errorf("listing the address's second factors: %w", err)
		}
		if cleared = len(ids); cleared == 0 {
			return fault.Conflict("%s has no login with a second factor", email)
		}
		for _, loginID := range ids {
			l, err := getLogin(ctx, q, loginID)
			if err != nil {
				return err
			}
			if err := l.removeFactor(ctx, q); err != nil {
				return err
			}
			if err := l.record(ctx, q, by.Who(), audit.Note{Action: audit.ResetTOTP, SubjectID: loginID, SubjectName: email}); err != nil {
				return err
			}
		}
		return nil
	})
	return cleared, err
}

// Reseal encrypts every secret again under the Box's own key, and returns how many there are.
func (f Factors) Reseal(ctx context.Context) (count int, err error) {
	err = store.Walk(ctx, f.DB.Write, func(q *store.Queries, after string) (last string, err error) {
		factors, err := q.LockSecondFactors(ctx, after)
		if err != nil {
			return "", fmt.Errorf("locking second factors: %w", err)
		}
		for _, factor := range factors {
			secret, err := f.Box.Open(factor.ID, factor.SecretSealed)
			if err != nil {
				return "", err
			}
			factor.SecretSealed = f.Box.Seal(factor.ID, secret)
			if err := save(ctx, q, factor); err != nil {
				return "", err
			}
			count, last = count+1, factor.ID
		}
		return last, nil
	})
	return count, err
}
