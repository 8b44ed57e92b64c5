package staff

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/numtext"
	"github.com/waybill-project/waybill/internal/identity/access"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/consent"
	"github.com/waybill-project/waybill/internal/store"
)

// ImpersonationLength is how long an impersonation lasts.
const ImpersonationLength = 30 * time.Minute

// Impersonate starts an impersonation of an account, and ends any other that the staff member has. If the account
// wants to be asked, it runs under an approval, with that one's reason and no longer; without one the error is consent.ErrNeeded.
func Impersonate(ctx context.Context, db *store.DB, s auth.Staff, accountID string, p consent.Purpose) error {
	if err := s.Require(auth.Support); err != nil {
		return err
	}
	params := store.StartImpersonationParams{
		ID: id.Impersonation.New(), StaffID: s.ID(), AccountID: accountID, Mode: string(p.Mode), Reason: p.Reason, LifetimeSeconds: ImpersonationLength.Seconds(),
	}
	return db.Write(ctx, func(q *store.Queries) error {
		// The row locks serialize a double click, so that the second request ends the first's impersonation.
		if _, err := q.LockStaff(ctx); err != nil {
			return fmt.Errorf("locking the staff: %w", err)
		}
		approval, err := consent.Admit(ctx, q, s, accountID, p.Mode)
		if err != nil {
			return err
		}
		if approval != nil {
			params.Reason, params.ApprovedUntil = approval.Reason, &approval.ExpiresAt
		}
		if err := access.EndImpersonations(ctx, q, s.ID(), ""); err != nil {
			return err
		}
		minutes, err := q.StartImpersonation(ctx, params)
		if err != nil {
			return fmt.Errorf("starting the impersonation: %w", err)
		}
		actor, allows := s.Who(), "Read-only"
		actor.Reason = params.Reason
		if p.Mode == auth.ReplayMode {
			allows = "May replay, test and recover"
		}
		detail := allows + ", for up to " + numtext.Count(minutes, "minute", "minutes")
		return audit.RecordAs(ctx, q, actor, accountID, audit.Note{Action: audit.StartedImpersonation, SubjectID: params.ID, Detail: detail})
	})
}

// Reveal shows a staff member one event's sensitive values, until they reveal another or their visit ends.
// It finds only events of the account that they are visiting.
func Reveal(ctx context.Context, db *store.DB, s auth.Staff, eventID, typedReason string) error {
	visit := s.Impersonation
	if visit == nil {
		return fault.NotFound("event", eventID)
	}
	if _, err := db.GetEvent(ctx, store.GetEventParams{AccountID: visit.Scope.Account(), ID: eventID}); err != nil {
		return store.Missing(err, "event", eventID)
	}
	reason, err := consent.ParseReason("reason", typedReason)
	if err != nil {
		return err
	}
	return db.Write(ctx, func(q *store.Queries) error {
		if running, err := q.RevealEvent(ctx, store.RevealEventParams{ID: visit.ID, EventID: eventID}); err != nil || running == 0 {
			return cmp.Or(err, fault.Forbidden("your visit has ended"))
		}
		return audit.Record(ctx, q, visit.Scope, audit.Note{Action: audit.RevealedEvent, SubjectID: eventID, SubjectName: eventID, Detail: "Because: " + reason})
	})
}

// EndImpersonation ends a staff member's impersonation, if they have one. They stay logged in.
func EndImpersonation(ctx context.Context, db *store.DB, s auth.Staff) error {
	return db.Write(ctx, func(q *store.Queries) error { return access.EndImpersonations(ctx, q, s.ID(), "") })
}

// CloseExpiredImpersonations deletes expired impersonations and logs their end.
// Access does not depend on it: sessions already ignore an expired row.
func CloseExpiredImpersonations(ctx context.Context, db *store.DB) error {
	return EndImpersonation(ctx, db, auth.Staff{})
}
