package consent

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/timetext"
	"github.com/waybill-project/waybill/internal/identity/access"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
)

const longestApproval = 7 * 24 * time.Hour

// Approve lets the staff member who asked enter for a length of time, in the mode that they asked for.
func (d Desk) Approve(ctx context.Context, scope auth.Scope, requestID, typedLength string) error {
	length, err := input.Duration("length", typedLength, time.Minute, longestApproval)
	if err == nil && length < time.Minute {
		err = fault.Invalid("length", "must be a minute or more")
	}
	if err := cmp.Or(scope.Require(auth.Consent), err); err != nil {
		return err
	}
	return d.answer(ctx, scope, requestID, func(a lockedAccount, r Request) error {
		if r.State != Waiting {
			return errAnswered(r)
		}
		r.State, r.AnsweredBy = Approved, scope.Actor()
		if err := a.save(ctx, &r, length); err != nil {
			return err
		}
		if err := a.recordAnswer(ctx, scope, r, audit.ApprovedAccess, "To "+r.Allows()+", until "+timetext.Minute(r.ExpiresAt)); err != nil {
			return err
		}
		return d.mailStaff(ctx, a, r, "approved", "You may enter until "+timetext.Minute(r.ExpiresAt)+".")
	})
}

// Refuse says no to a request that waits, and ends the access and the visit of one that admits.
// So a refusal holds even if another owner has just approved.
func (d Desk) Refuse(ctx context.Context, scope auth.Scope, requestID string) error {
	if err := scope.Require(auth.Consent); err != nil {
		return err
	}
	return d.answer(ctx, scope, requestID, func(a lockedAccount, r Request) error {
		if !r.Stands() {
			return nil
		}
		state, action := Refused, audit.RefusedAccess
		if r.Admits() {
			state, action = Ended, audit.EndedAccess
		}
		r.State, r.AnsweredBy = state, scope.Actor()
		if err := a.save(ctx, &r, RequestLifetime); err != nil {
			return err
		}
		if err := a.recordAnswer(ctx, scope, r, action, ""); err != nil {
			return err
		}
		if state == Ended {
			return access.EndImpersonationsOf(ctx, a.q, a.id, r.staffID, "An owner ended their access")
		}
		return d.mailStaff(ctx, a, r, "refused", "You can still read the account's verdicts.")
	})
}

func (d Desk) answer(ctx context.Context, scope auth.Scope, requestID string, give func(lockedAccount, Request) error) error {
	return write(ctx, d.DB, scope.Account(), func(a lockedAccount) error {
		i := slices.IndexFunc(a.requests, func(r Request) bool { return r.ID == requestID })
		if i < 0 {
			return fault.Conflict("that request has expired, or was given up or replaced, so nothing was changed")
		}
		return give(a, a.requests[i])
	})
}

func errAnswered(r Request) error {
	if r.State == Emergency {
		return fault.Conflict("%s has emergency access, which needs no approval", r.StaffName)
	}
	return fault.Conflict("that request was already %s by %s, so nothing was changed", r.State, r.AnsweredBy)
}

func (a lockedAccount) recordAnswer(ctx context.Context, scope auth.Scope, r Request, action audit.Action, detail string) error {
	return audit.Record(ctx, a.q, scope, audit.Note{Action: action, SubjectID: r.ID, SubjectName: r.StaffName, Detail: detail})
}
