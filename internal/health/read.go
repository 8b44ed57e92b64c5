package health

import (
	"context"
	"time"

	"github.com/waybill-project/waybill/internal/attempt"
	"github.com/waybill-project/waybill/internal/auth"
	"github.com/waybill-project/waybill/internal/endpoint"
	"github.com/waybill-project/waybill/internal/store"
)

// Of judges each endpoint, and answers in the same order.
func Of(ctx context.Context, db *store.DB, scope auth.Scope, endpoints ...endpoint.Endpoint) ([]Health, error) {
	healths := make([]Health, len(endpoints))
	err := db.Read(ctx, func(q *store.Queries) error {
		now, err := q.Now(ctx)
		if err != nil {
			return err
		}
		ids, place := index(endpoints)
		rows, err := q.GetHealthFacts(ctx, store.GetHealthFactsParams{AccountID: scope.Account(), EndpointIDs: ids, Now: now})
		for _, row := range rows {
			healths[place[row.ID]] = Derive(Facts{
				Status: endpoint.Status(row.Status), Callback: row.CallbackHost != nil,
				WholeHistory:  row.HistoryPrunedBefore == nil || row.CreatedAt.After(*row.HistoryPrunedBefore),
				LastSuccessAt: row.LastSuccessAt, FailingSince: row.FailingSince, LastFailureAt: row.LastFailureAt,
				LastFailure:   attempt.Outcome{Status: row.LastStatus, FailureKind: row.FailureKind},
				HourSuccesses: row.HourSuccesses, HourSlow: row.HourSlow, HourFailures: row.HourFailures,
			}, now)
		}
		return err
	})
	return healths, err
}

func index(endpoints []endpoint.Endpoint) (ids []string, place map[string]int) {
	place = make(map[string]int, len(endpoints))
	for i, e := range endpoints {
		ids, place[e.ID] = append(ids, e.ID), i
	}
	return ids, place
}

// Report is an endpoint with its health and the evidence that a page shows.
type Report struct {
	Endpoint endpoint.Endpoint
	Health
	// Hours covers the Window, oldest first. The last hour is the present one.
	Hours []Hour
	// Outage is set while the latest attempt is a failure.
	Outage *Outage
	// Published lists types that were published since the endpoint was made.
	// It is filled only for an endpoint that has received nothing.
	Published []string
}

// Hour counts the attempts sent in the hour from Start.
type Hour struct {
	Start                                 time.Time
	Successes, ErrorStatuses, NoResponses int64
}

// Outage describes the failures since FailingSince.
type Outage struct {
	// Cause holds the commonest status or failure kind.
	Cause attempt.Outcome
	// CauseAttempts of all the failed Attempts had that cause.
	CauseAttempts, Attempts int64
	// Undelivered counts the deliveries that failed and have not succeeded since.
	Undelivered int64
}

// Reports describes each endpoint, and answers in the same order.
func Reports(ctx context.Context, db *store.DB, scope auth.Scope, endpoints ...endpoint.Endpoint) ([]Report, error) {
	healths, err := Of(ctx, db, scope, endpoints...)
	if err != nil {
		return nil, err
	}
	reports := make([]Report, len(endpoints))
	err = db.Read(ctx, func(q *store.Queries) error {
		hours, err := countHours(ctx, q, scope, endpoints)
		for i := 0; i < len(reports) && err == nil; i++ {
			r := &reports[i]
			r.Endpoint, r.Health, r.Hours = endpoints[i], healths[i], hours[i]
			if r.FailingSince != nil {
				r.Outage, err = describeOutage(ctx, q, scope, r.Endpoint.ID, *r.FailingSince)
			} else if r.LastSuccessAt == nil {
				r.Published, err = q.ListRecentEventTypes(ctx, store.ListRecentEventTypesParams{AccountID: scope.Account(), Since: r.Endpoint.CreatedAt})
			}
		}
		return err
	})
	return reports, err
}

func countHours(ctx context.Context, q *store.Queries, scope auth.Scope, endpoints []endpoint.Endpoint) ([][]Hour, error) {
	now, err := q.Now(ctx)
	if err != nil {
		return nil, err
	}
	since := now.Truncate(time.Hour).Add(time.Hour - Window)
	hours := make([][]Hour, len(endpoints))
	for i := range hours {
		for start := since; !start.After(now); start = start.Add(time.Hour) {
			hours[i] = append(hours[i], Hour{Start: start})
		}
	}
	ids, place := index(endpoints)
	rows, err := q.CountAttemptsByHour(ctx, store.CountAttemptsByHourParams{AccountID: scope.Account(), EndpointIDs: ids, Since: since})
	for _, row := range rows {
		if line := hours[place[row.EndpointID]]; int(row.Hour) < len(line) {
			line[row.Hour] = Hour{line[row.Hour].Start, row.Successes, row.ErrorStatuses, row.NoResponses}
		}
	}
	return hours, err
}

func describeOutage(ctx context.Context, q *store.Queries, scope auth.Scope, endpointID string, since time.Time) (*Outage, error) {
	causes, err := q.CountFailureCauses(ctx, store.CountFailureCausesParams{AccountID: scope.Account(), EndpointID: endpointID, Since: since})
	if err != nil || len(causes) == 0 {
		return nil, err
	}
	outage := &Outage{Cause: attempt.Outcome{Status: causes[0].Status, FailureKind: causes[0].FailureKind}, CauseAttempts: causes[0].Attempts}
	for _, cause := range causes {
		outage.Attempts += cause.Attempts
	}
	outage.Undelivered, err = q.CountUndelivered(ctx, store.CountUndeliveredParams{AccountID: scope.Account(), EndpointID: endpointID, Since: since})
	return outage, err
}
