// Package past says what was in force at a time: an endpoint's settings, the holds on its
// account, and the incidents that covered it. Findings explain history from these, and
// never from today's settings.
package past

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/report/incident"
	"github.com/waybill-project/waybill/internal/store"
)

// mostRows bounds the revisions, and the holds, that are read for one endpoint.
const mostRows = 200

// Endpoint is what held for one endpoint or callback host, from the time that was asked about.
type Endpoint struct {
	// Incidents are those that covered it.
	Incidents incident.Incidents

	// revisions and holds come oldest first.
	revisions []Revision
	holds     []hold
}

// Since holds, for each endpoint's id, the earliest time that is to be explained.
type Since map[string]time.Time

// Include has an endpoint's record reach back to a time.
func (s Since) Include(endpointID string, t time.Time) {
	if earlier, ok := s[endpointID]; !ok || t.Before(earlier) {
		s[endpointID] = t
	}
}

// Read returns each endpoint's record by its id, in one round trip of the caller's
// transaction. The caller has reached the endpoints through their account.
func Read(ctx context.Context, q *store.Queries, since Since) (map[string]Endpoint, error) {
	if len(since) == 0 {
		return nil, nil
	}
	asked := store.ListEndpointRevisionsParams{RowLimit: mostRows}
	for endpointID, t := range since {
		asked.EndpointIDs = append(asked.EndpointIDs, endpointID)
		asked.Since = append(asked.Since, t)
	}
	var revisions []store.EndpointRevision
	var holds []store.ListHoldPeriodsRow
	var incidents []store.ListIncidentsOfEndpointsRow
	err := q.Together(ctx, func(q *store.Queries) (err error) {
		revisions, err = q.ListEndpointRevisions(ctx, asked)
		return err
	}, func(q *store.Queries) (err error) {
		holds, err = q.ListHoldPeriods(ctx, store.ListHoldPeriodsParams(asked))
		return err
	}, func(q *store.Queries) (err error) {
		incidents, err = q.ListIncidentsOfEndpoints(ctx, asked.EndpointIDs)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading past settings, holds and incidents: %w", err)
	}
	records := make(map[string]Endpoint, len(since))
	for _, row := range revisions {
		e := records[row.EndpointID]
		e.revisions = append(e.revisions, revisionFromRow(row))
		records[row.EndpointID] = e
	}
	for _, row := range holds {
		e := records[row.EndpointID]
		e.holds = append(e.holds, hold{periodOf(row.BeganAt, row.EndedAt), row.EventTypes, row.Suspension})
		records[row.EndpointID] = e
	}
	for _, row := range incidents {
		e := records[row.EndpointID]
		e.Incidents = append(e.Incidents, incident.FromRow(row.FleetIncident))
		records[row.EndpointID] = e
	}
	return records, nil
}
