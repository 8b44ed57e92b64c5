package staff

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/identity/access"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// ImpersonationLength is how long an impersonation lasts.
const ImpersonationLength = 30 * time.Minute

// Impersonate starts an impersonation of an account, and ends any other that the
// staff member has. An empty mode means read.
func Impersonate(ctx context.Context, db *store.DB, s auth.Staff, accountID, typedReason, typedMode string) error {
	_, err := s.Inspect(ctx, db, accountID)
	reason, reasonErr := input.Text("reason", typedReason, 500)
	mode, modeErr := input.Choice("mode", cmp.Or(strings.TrimSpace(typedMode), string(auth.ReadMode)), auth.ReadMode, auth.ReplayMode)
	if err := cmp.Or(err, reasonErr, modeErr); err != nil {
		return err
	}
	if reason == "" {
		return fault.Invalid("reason", "is required; give the ticket, for the customer reads it")
	}
	params := store.StartImpersonationParams{
		ID: id.Impersonation.New(), StaffID: s.ID(), AccountID: accountID, Mode: string(mode), Reason: reason, LifetimeSeconds: ImpersonationLength.Seconds(),
	}
	actor, detail := s.Who(), "Read-only, for up to 30 minutes"
	actor.Reason = reason
	if mode == auth.ReplayMode {
		detail = "May replay, test and recover, for up to 30 minutes"
	}
	return db.Write(ctx, func(q *store.Queries) error {
		// The row locks serialize a double click, so that the second request ends the first's impersonation.
		if _, err := q.LockStaff(ctx); err != nil {
			return fmt.Errorf("locking the staff: %w", err)
		}
		if err := access.EndImpersonations(ctx, q, s.ID(), ""); err != nil {
			return err
		}
		if err := q.StartImpersonation(ctx, params); err != nil {
			return fmt.Errorf("starting the impersonation: %w", err)
		}
		return audit.RecordAs(ctx, q, actor, accountID, audit.Note{Action: audit.StartedImpersonation, SubjectID: params.ID, Detail: detail})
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
