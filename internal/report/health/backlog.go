package health

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

const (
	// BacklogCap is where the count of undelivered events stops.
	BacklogCap = 5000
	// BacklogSample is how many of the oldest a Backlog's Reasons account for.
	BacklogSample = 100
)

// Backlog describes the oldest failed, retrying and skipped deliveries, up to BacklogCap.
type Backlog struct {
	Events, Retrying int64
	// Since and Until are when the first and the last were published.
	Since, Until time.Time
	// RecoveryID is set while a recovery is running.
	RecoveryID *string
	// Reasons come commonest first. They are filled only if the report is Recoverable.
	Reasons []Reason
}

// Reason is why some of a backlog's events are undelivered.
type Reason struct {
	Events int64
	// Last holds the status or failure kind of their last attempt. It is nil if they had none.
	Last *attempt.Outcome
	// SkippedInQueue is true if a person skipped them. Others with no attempt met a disabled endpoint.
	SkippedInQueue bool
}

// Recoverable reports whether events are undelivered to an endpoint that, as far
// as we know, is working.
func (r Report) Recoverable() bool {
	return r.Backlog != nil && r.Status == endpoint.Active && (r.FailingSince == nil || r.PassedTest())
}

func (r reading) addBacklogs(ctx context.Context) error {
	backlogs, err := r.q.CountUndelivered(ctx, store.CountUndeliveredParams{AccountID: r.account, EndpointIDs: r.ids, RowLimit: BacklogCap, SampleSize: BacklogSample})
	if err != nil {
		return fmt.Errorf("counting undelivered events: %w", err)
	}
	sample := store.CountLastOutcomesParams{AccountID: r.account, SkipAction: string(audit.SkippedInQueue)}
	for _, b := range backlogs {
		report := r.byID[b.ID]
		report.Backlog = &Backlog{Events: b.Total, Retrying: b.Retrying, Since: b.Since, Until: b.Until, RecoveryID: b.RecoveryID}
		if report.Recoverable() {
			sample.DeliveryIDs = append(sample.DeliveryIDs, b.DeliveryIDs...)
		}
	}
	if len(sample.DeliveryIDs) == 0 {
		return nil
	}
	outcomes, err := r.q.CountLastOutcomes(ctx, sample)
	if err != nil {
		return fmt.Errorf("reading why events are undelivered: %w", err)
	}
	for _, row := range outcomes {
		reason := Reason{Events: row.Deliveries, SkippedInQueue: row.SkippedInQueue}
		if row.Status != nil || row.FailureKind != nil {
			reason.Last = &attempt.Outcome{Status: row.Status, FailureKind: row.FailureKind}
		}
		backlog := r.byID[row.EndpointID].Backlog
		backlog.Reasons = append(backlog.Reasons, reason)
	}
	return nil
}
