package history

import (
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/incident"
	"github.com/waybill-project/waybill/internal/report/past"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// Line names an ordered queue. Key is empty for that of a whole endpoint.
type Line struct{ EndpointID, Key string }

// Head is the delivery that an ordered endpoint must accept before any other of its Line.
type Head struct {
	Line
	DeliveryID, EventID, EventType string
	// Failures counts its automatic attempts so far.
	Failures int
	// Behind counts the sends that wait for it, up to BlockedCap.
	Behind int64
	// Unconverted is true while a downgrade that failed holds it.
	Unconverted bool
	// LastFailure is nil unless an attempt has failed at the receiver. Excuse is set if that was probably our fault.
	LastFailure *incident.Failure
	Excuse      *incident.Incident
}

// ReadHeads returns the head of each of an account's lines that has sends behind it.
func ReadHeads(ctx context.Context, q *store.Queries, accountID string, lines []Line) (map[Line]*Head, error) {
	if len(lines) == 0 {
		return nil, nil
	}
	asked := store.ListQueueHeadsParams{AccountID: accountID, RowLimit: BlockedCap}
	for _, line := range lines {
		asked.EndpointIDs, asked.Keys = append(asked.EndpointIDs, line.EndpointID), append(asked.Keys, line.Key)
	}
	rows, err := q.ListQueueHeads(ctx, asked)
	if err != nil {
		return nil, fmt.Errorf("reading the heads of ordered queues: %w", err)
	}
	heads, since := map[Line]*Head{}, past.Since{}
	for _, row := range rows {
		if row.Behind == 0 {
			continue
		}
		head := &Head{Line: Line{row.EndpointID, row.Key}, DeliveryID: row.DeliveryID, EventID: row.EventID, EventType: row.EventType, Failures: int(*row.Number) - 1, Behind: row.Behind}
		head.Unconverted = row.Unconverted
		if heads[head.Line] = head; row.FailedAt != nil {
			outcome := attempt.Outcome{Status: row.Status, FailureKind: row.FailureKind, Refusal: row.Refusal}
			head.LastFailure = &incident.Failure{SentAt: *row.FailedAt, URL: row.URL, EventType: head.EventType, Outcome: outcome}
			since.Include(row.EndpointID, *row.FailedAt)
		}
	}
	records, err := past.Read(ctx, q, since)
	for line, head := range heads {
		if head.LastFailure != nil {
			head.Excuse = records[line.EndpointID].Incidents.Excusing(*head.LastFailure)
		}
	}
	return heads, err
}

// HasOrderingKeys reports whether one of the account's latest events has one.
func HasOrderingKeys(ctx context.Context, db *store.DB, scope auth.Scope) (bool, error) {
	found, err := db.HasOrderingKeys(ctx, scope.Account())
	if err != nil {
		return false, fmt.Errorf("looking for ordering keys: %w", err)
	}
	return found, nil
}
