package access

import (
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// EndImpersonationsOf ends a staff member's impersonation of one account or, if staffID is empty, everybody's.
func EndImpersonationsOf(ctx context.Context, q *store.Queries, accountID, staffID, why string) error {
	ended, err := q.EndImpersonationsOfAccount(ctx, store.EndImpersonationsOfAccountParams{AccountID: accountID, StaffID: staffID})
	if err != nil {
		return fmt.Errorf("ending the account's impersonations: %w", err)
	}
	for _, row := range ended {
		actor := auth.Actor{Name: row.Name, Kind: auth.ByStaff, Email: row.Email, Reason: row.Reason}
		if err := audit.RecordAs(ctx, q, actor, accountID, audit.Note{Action: audit.EndedImpersonation, SubjectID: row.ID, Detail: why}); err != nil {
			return err
		}
	}
	return nil
}

// EndImpersonations ends a staff member's impersonation and everybody's expired ones, and tells each account.
func EndImpersonations(ctx context.Context, q *store.Queries, staffID, why string) error {
	ended, err := q.EndImpersonations(ctx, staffID)
	if err != nil {
		return fmt.Errorf("ending impersonations: %w", err)
	}
	for _, row := range ended {
		note := audit.Note{Action: audit.EndedImpersonation, SubjectID: row.ID, Detail: why}
		if row.Expired {
			note.Detail = "Its time ran out at " + row.ExpiresAt.UTC().Format("2 Jan 15:04:05 UTC")
		}
		actor := auth.Actor{Name: row.Name, Kind: auth.ByStaff, Email: row.Email, Reason: row.Reason}
		if err := audit.RecordAs(ctx, q, actor, row.AccountID, note); err != nil {
			return err
		}
	}
	return nil
}
