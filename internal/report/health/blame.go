package health

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/report/incident"
	"github.com/waybill-project/waybill/internal/report/past"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// Blame divides an endpoint's present failures, up to CauseSample, between an incident and the endpoint itself.
type Blame struct {
	// Incident is that of the latest failure which is part of one, and one of ours first.
	Incident incident.Incident
	// Own is the latest failure that no incident of ours explains, or nil.
	Own *attempt.Outcome
}

// Excused reports whether the endpoint is failing, and every failure is probably our fault.
func (f Facts) Excused() bool { return f.Blame != nil && f.Blame.Own == nil }

// FailingFor is how long a failing endpoint has failed, without the time in which nothing could be sent to it.
func (f Facts) FailingFor(now time.Time) time.Duration { return now.Sub(*f.FailingSince) - f.Stopped }

// addPast gives the failing endpoints what was in force during their failures.
func addPast(ctx context.Context, q *store.Queries, facts map[string]*Facts, now time.Time) error {
	since := past.Since{}
	for id, f := range facts {
		if f.FailingSince != nil {
			since.Include(id, *f.FailingSince)
		}
	}
	records, err := past.Read(ctx, q, since)
	if err != nil {
		return err
	}
	covered := store.ListLatestFailuresParams{RowLimit: CauseSample}
	for id, record := range records {
		f := facts[id]
		f.Stopped = record.Stops(past.Period{From: since[id], Until: now}).Length()
		untried := past.Period{From: *f.LastFailureAt, Until: now}
		f.URLChanged = record.URLChanged(untried)
		f.CredentialsChanged = record.CredentialsChanged(untried)
		if len(record.Incidents) > 0 {
			covered.EndpointIDs = append(covered.EndpointIDs, id)
			covered.Since = append(covered.Since, since[id])
		}
	}
	if len(covered.EndpointIDs) == 0 {
		return nil
	}
	rows, err := q.ListLatestFailures(ctx, covered)
	if err != nil {
		return fmt.Errorf("listing the failures of endpoints that an incident covered: %w", err)
	}
	failures := map[string][]incident.Failure{}
	for _, row := range rows {
		outcome := attempt.Outcome{Status: row.Status, FailureKind: row.FailureKind, Refusal: row.Refusal}
		failures[row.EndpointID] = append(failures[row.EndpointID], incident.Failure{SentAt: row.SentAt, URL: row.URL, EventType: row.EventType, Outcome: outcome})
	}
	for id, latest := range failures {
		facts[id].Blame = blame(records[id].Incidents, latest)
	}
	return nil
}

// blame takes failures newest first. It returns nil if none is part of an incident.
func blame(incidents incident.Incidents, failures []incident.Failure) *Blame {
	var ours, ofHost *incident.Incident
	var own *attempt.Outcome
	for _, f := range failures {
		i := incidents.Explaining(f)
		if i != nil && i.Ours() {
			ours = cmp.Or(ours, i)
			continue
		}
		ofHost = cmp.Or(ofHost, i)
		own = cmp.Or(own, &f.Outcome)
	}
	if i := cmp.Or(ours, ofHost); i != nil {
		return &Blame{*i, own}
	}
	return nil
}
