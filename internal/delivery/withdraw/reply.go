package withdraw

import (
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// Reply erases what is kept of the receiver's reply to one attempt. The event is still sent.
func Reply(ctx context.Context, db *store.DB, by auth.Authority, accountID, eventID, attemptID string) error {
	if err := by.Check(); err != nil {
		return err
	}
	return db.Write(ctx, func(q *store.Queries) error {
		attempt, err := q.GetAttempt(ctx, store.GetAttemptParams{AccountID: accountID, EventID: eventID, ID: attemptID})
		if err != nil {
			return store.Missing(err, "attempt", attemptID)
		}
		if err := q.Later().BeginRedacting(ctx); err != nil {
			return err
		}
		erased, err := q.EraseReply(ctx, store.EraseReplyParams{AccountID: accountID, ID: attemptID})
		if err != nil {
			return fmt.Errorf("erasing the response to %s: %w", attemptID, err)
		}
		if erased == 0 {
			return nil
		}
		return audit.RecordAs(ctx, q, by.Who(), accountID, audit.Note{Action: audit.ErasedEvents, SubjectID: attempt.Attempt.DeliveryID, SubjectName: "the response to " + attemptID})
	})
}
