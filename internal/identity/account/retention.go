package account

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/timetext"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

const (
	day = 24 * time.Hour
	// MinRetentionDays leaves room for the retries, the three-day banner and the seven-day rule.
	MinRetentionDays = 8
)

// Keeps is how long the account keeps what the installation keeps for the given time.
// That holds for attempts too, which go with their events.
func (p Plan) Keeps(installation time.Duration) time.Duration {
	if p.RetentionDays == 0 {
		return installation
	}
	return min(installation, time.Duration(p.RetentionDays)*day)
}

// Retention is Keeps for a publisher, who may name the account by its alias, or be about to create it.
func Retention(ctx context.Context, db *store.DB, op auth.Operator, name string, installation time.Duration) (time.Duration, error) {
	id, err := Resolve(ctx, db, op, name)
	if err != nil {
		return 0, err
	}
	row, err := db.GetAccount(ctx, id)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return 0, fmt.Errorf("reading the account: %w", err)
	}
	return planOf(row).Keeps(installation), nil
}

// DescribeRetention puts the account's own retention in words.
func (p Plan) DescribeRetention() string {
	if p.RetentionDays == 0 {
		return "Events are kept for the usual time"
	}
	return fmt.Sprintf("Events are kept for %d days", p.RetentionDays)
}

// saveRetention is called only for a change, so that a plan can still be saved
// once the installation's retention has been set below the account's.
func (p Plan) saveRetention(ctx context.Context, q *store.Queries, by auth.Authority, accountID string, installation time.Duration) error {
	const field = "event_retention_days"
	longest := int32(installation / day)
	switch {
	case p.RetentionDays == 0:
	case longest < MinRetentionDays:
		return fault.Invalid(field, "cannot be set: it starts at %d days, and WAYBILL_EVENT_RETENTION keeps events for only %s", MinRetentionDays, timetext.Exact(installation))
	case p.RetentionDays < MinRetentionDays || p.RetentionDays > longest:
		return fault.Invalid(field, "must be a whole number of days between %d and %d, or empty for the installation's retention", MinRetentionDays, longest)
	}
	if err := q.SetRetention(ctx, store.SetRetentionParams{ID: accountID, Days: p.RetentionDays}); err != nil {
		return fmt.Errorf("saving the account's retention: %w", err)
	}
	return audit.RecordAs(ctx, q, by.Who(), accountID, audit.Note{Action: audit.ChangedRetention, Detail: p.DescribeRetention()})
}
