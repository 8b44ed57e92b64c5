package health

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/report/incident"
	"github.com/waybill-project/waybill/internal/report/past"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

const (
	// BacklogCap is where the count of undelivered events stops.
	BacklogCap = 5000
	// BacklogSample is how many of the oldest deliveries a Backlog's Reasons account for.
	BacklogSample = 100
)

// Backlog describes the oldest undelivered events, up to BacklogCap: the failed,
// retrying and skipped deliveries, and the events that the endpoint's filter failed on.
type Backlog struct {
	// Events includes those that are Retrying, and the FilterFailures.
	Events, Retrying, FilterFailures int64
	// Since and Until are when the first and the last were published.
	Since, Until time.Time
	// Reasons are those of the deliveries, commonest first. They are filled only if the report is Recoverable.
	Reasons []Reason
	// EventTypes are those of the FilterFailures and of the Reasons. They may repeat.
	EventTypes []string
}

// Deliveries counts the events that have one.
func (b Backlog) Deliveries() int64 { return b.Events - b.FilterFailures }

// Reason is why some of a backlog's deliveries have not arrived.
type Reason struct {
	Events int64
	// Last holds the status or failure kind of their last attempt. It is nil if they had none.
	Last *attempt.Outcome
	// Incident is set if those attempts were part of one.
	Incident *incident.Incident
	// SkippedInQueue is true if a person skipped them. Others with no attempt met a disabled endpoint.
	SkippedInQueue bool
}

// Ours reports whether their last attempts failed through our fault, or probably did.
func (r Reason) Ours() bool {
	return r.Last != nil && r.Last.Ours() || r.Incident != nil && r.Incident.Ours()
}

func (r Reason) sameAs(other Reason) bool {
	if r.Last == nil || other.Last == nil {
		return r.Last == other.Last && r.SkippedInQueue == other.SkippedInQueue
	}
	sameRefusal := r.Last.Refusal == nil || other.Last.Refusal == nil || *r.Last.Refusal == *other.Last.Refusal
	return r.Last.Cause() == other.Last.Cause() && sameRefusal && r.Last.Unreadable() == other.Last.Unreadable() && r.Incident == other.Incident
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
	var sample []string
	since := past.Since{}
	for _, b := range backlogs {
		report := r.byID[b.ID]
		report.Backlog = &Backlog{Events: b.Total, Retrying: b.Retrying, Since: b.Since, Until: b.Until}
		if report.Recoverable() {
			sample = append(sample, b.DeliveryIDs...)
			since.Include(b.ID, b.Since)
		}
	}
	return r.addReasons(ctx, sample, since)
}

func (r reading) addReasons(ctx context.Context, deliveryIDs []string, since past.Since) error {
	if len(deliveryIDs) == 0 {
		return nil
	}
	records, err := past.Read(ctx, r.q, since)
	if err != nil {
		return err
	}
	outcomes, err := r.q.ListLastOutcomes(ctx, store.ListLastOutcomesParams{AccountID: r.account, DeliveryIDs: deliveryIDs, SkipAction: string(audit.SkippedInQueue)})
	if err != nil {
		return fmt.Errorf("reading why events are undelivered: %w", err)
	}
	for _, row := range outcomes {
		reason := Reason{Events: 1, SkippedInQueue: row.SkippedInQueue}
		if row.SentAt != nil {
			reason.Last = &attempt.Outcome{Status: row.Status, FailureKind: row.FailureKind, Refusal: row.Refusal, Error: row.Error}
			failure := incident.Failure{SentAt: *row.SentAt, URL: row.URL, EventType: row.EventType, Outcome: *reason.Last}
			reason.Incident = records[row.EndpointID].Incidents.Explaining(failure)
		}
		r.byID[row.EndpointID].Backlog.add(reason, row.EventType)
	}
	for id := range since {
		slices.SortStableFunc(r.byID[id].Backlog.Reasons, func(a, b Reason) int { return cmp.Compare(b.Events, a.Events) })
	}
	return nil
}

func (b *Backlog) add(reason Reason, eventType string) {
	b.EventTypes = append(b.EventTypes, eventType)
	if i := slices.IndexFunc(b.Reasons, reason.sameAs); i >= 0 {
		b.Reasons[i].Events++
		return
	}
	b.Reasons = append(b.Reasons, reason)
}

// addFilterFailures follows addBacklogs.
func (r reading) addFilterFailures(ctx context.Context) error {
	rows, err := r.q.CountFilterFailures(ctx, store.CountFilterFailuresParams{AccountID: r.account, EndpointIDs: r.ids, RowLimit: BacklogCap})
	if err != nil {
		return fmt.Errorf("counting the events that filters failed on: %w", err)
	}
	for _, row := range rows {
		report := r.byID[row.ID]
		b := cmp.Or(report.Backlog, &Backlog{Since: row.Since})
		b.Events += row.Total
		b.FilterFailures = row.Total
		b.EventTypes = append(b.EventTypes, row.EventTypes...)
		b.Until = later(b.Until, row.Until)
		if row.Since.Before(b.Since) {
			b.Since = row.Since
		}
		report.Backlog = b
	}
	return nil
}
