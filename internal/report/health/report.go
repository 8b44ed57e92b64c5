package health

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/mask"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// These limits bound the rows that a page reads, however long an outage has lasted.
const (
	// CauseSample is how many of the latest failures a FailureSummary counts.
	CauseSample = 500
	// FilterErrorSample is how many of the account's latest events with a filter error are counted.
	FilterErrorSample = 100
)

// Report is an endpoint with its health and the evidence that a page shows.
type Report struct {
	Endpoint endpoint.Endpoint
	Health
	// Now is the database's time, at which the report was made.
	Now time.Time
	// Hours covers the Window, oldest first. The last hour is the present one.
	Hours []Hour
	// Failures is set while the latest attempt is a failure.
	Failures *FailureSummary
	// Backlog is set while events are undelivered and have not been dismissed.
	Backlog *Backlog
	// Published is filled only for an endpoint that is not failing, and has received nothing or has channels.
	Published Published
	// Dropped is set if the endpoint's present filter has failed on events in the Window.
	Dropped *Dropped
}

// FailureSummary describes the latest failures since FailingSince.
type FailureSummary struct {
	// Cause holds the commonest status or failure kind.
	Cause attempt.Outcome
	// Attempts is how many failures were counted, at most CauseSample.
	// CauseAttempts is how many of them had that cause.
	CauseAttempts, Attempts int64
}

// Dropped describes the events that were not sent because a filter failed on them.
type Dropped struct {
	Events int64
	Since  time.Time
	// EventID and Error are the latest one's.
	EventID, Error string
}

// Reports returns a report for each endpoint, in the same order.
func Reports(ctx context.Context, db *store.DB, scope auth.Scope, endpoints ...endpoint.Endpoint) (reports []Report, err error) {
	if len(endpoints) == 0 {
		return nil, nil
	}
	err = db.Read(ctx, func(q *store.Queries) error {
		reports, err = ReadReports(ctx, q, scope, scope.Account(), endpoints...)
		return err
	})
	return reports, err
}

// ReadReports is Reports inside a transaction. Its number of queries does not grow with the endpoints.
// A job gives the zero reader, who sees no sensitive value.
func ReadReports(ctx context.Context, q *store.Queries, reader auth.Scope, accountID string, endpoints ...endpoint.Endpoint) ([]Report, error) {
	r := reading{q: q, reader: reader, account: accountID, ids: idsOf(endpoints), byID: map[string]*Report{}}
	healths, now, err := Read(ctx, q, accountID, r.ids)
	if err != nil {
		return nil, err
	}
	r.now = now
	reports := make([]Report, len(endpoints))
	for i, e := range endpoints {
		reports[i], r.byID[e.ID] = Report{Endpoint: e, Health: healths[i], Now: now}, &reports[i]
	}
	for _, add := range []func(context.Context) error{r.addHours, r.addFailures, r.addPublished, r.addDropped, r.addBacklogs, r.addFilterFailures} {
		if err := add(ctx); err != nil {
			return nil, err
		}
	}
	return reports, nil
}

// reading is a set of reports being filled in.
type reading struct {
	q       *store.Queries
	reader  auth.Scope
	account string
	now     time.Time
	ids     []string
	byID    map[string]*Report
}

func (r reading) addFailures(ctx context.Context) error {
	failing := store.CountFailureCausesParams{AccountID: r.account, RowLimit: CauseSample}
	for id, report := range r.byID {
		if report.FailingSince != nil {
			failing.EndpointIDs, failing.Since = append(failing.EndpointIDs, id), append(failing.Since, *report.FailingSince)
		}
	}
	if len(failing.EndpointIDs) == 0 {
		return nil
	}
	causes, err := r.q.CountFailureCauses(ctx, failing)
	if err != nil {
		return fmt.Errorf("counting the causes of failures: %w", err)
	}
	for _, cause := range causes {
		report := r.byID[cause.EndpointID]
		if report.Failures == nil {
			report.Failures = &FailureSummary{Cause: attempt.Outcome{Status: cause.Status, FailureKind: cause.FailureKind, Refusal: cause.Refusal}, CauseAttempts: cause.Attempts}
		}
		report.Failures.Attempts += cause.Attempts
	}
	return nil
}

func (r reading) addDropped(ctx context.Context) error {
	filtered := store.CountFilterErrorsParams{AccountID: r.account, Since: r.now.Add(-Window), RowLimit: FilterErrorSample}
	for id, report := range r.byID {
		if report.Endpoint.Filter != "" {
			filtered.EndpointIDs = append(filtered.EndpointIDs, id)
		}
	}
	if len(filtered.EndpointIDs) == 0 {
		return nil
	}
	rows, err := r.q.CountFilterErrors(ctx, filtered)
	if err != nil {
		return fmt.Errorf("counting filter errors: %w", err)
	}
	screen, err := mask.For(ctx, r.q, r.reader, each.Map(rows, func(row store.CountFilterErrorsRow) string { return row.EventType })...)
	if err != nil {
		return err
	}
	for _, row := range rows {
		r.byID[row.ID].Dropped = &Dropped{row.Events, row.Since, row.EventID, screen.Quote(row.EventID, row.EventType, r.q.Vault().OpenQuote(row.EventID, row.Error))}
	}
	return nil
}
