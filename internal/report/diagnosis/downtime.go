package diagnosis

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/health"
	"github.com/waybill-project/waybill/internal/report/incident"
	"github.com/waybill-project/waybill/internal/report/past"
	"github.com/waybill-project/waybill/internal/store"
)

// longestSilence after an outage's last failure is still counted. It is the longest wait of the default schedule, with room to spare.
const longestSilence = 90 * time.Minute

// Downtime is an outage, with the parts of it in which the receiver is known to have failed.
type Downtime struct {
	health.Outage
	// Down leaves out pauses, holds, and a long time at the end in which nothing was sent. It is never empty.
	Down []past.Period
	// Published is when the event of its first failure was published.
	Published time.Time
	// Headline says for how long. Notes say what was left out, and whose fault it was if that is known.
	Headline string
	Notes    []Text
}

// Lasts reports whether the endpoint is failing now.
func (d Downtime) Lasts() bool { return d.Ongoing && d.Down[len(d.Down)-1].Until.Equal(d.Ended) }

// OfDowntimes finds an endpoint's latest outages, newest first, and explains each from the records of its time.
func OfDowntimes(ctx context.Context, db *store.DB, scope auth.Scope, endpointID string, now time.Time) (found []Downtime, err error) {
	outages, err := health.Outages(ctx, db, scope, endpointID, now)
	if err != nil || len(outages) == 0 {
		return nil, err
	}
	since, asked := past.Since{}, store.ListOutageEndsParams{AccountID: scope.Account(), EndpointID: endpointID}
	for _, o := range outages {
		since.Include(endpointID, o.Began)
		asked.Began = append(asked.Began, o.Began)
		asked.Ended = append(asked.Ended, o.Ended)
	}
	err = db.Read(ctx, func(q *store.Queries) error {
		records, err := past.Read(ctx, q, since)
		if err != nil {
			return err
		}
		rows, err := q.ListOutageEnds(ctx, asked)
		if err != nil {
			return fmt.Errorf("finding the outages' last failures: %w", err)
		}
		for _, row := range rows {
			last := incident.Failure{SentAt: row.SentAt, URL: row.URL, EventType: row.EventType}
			last.Status, last.FailureKind, last.Refusal = row.Status, row.FailureKind, row.Refusal
			if d := downtime(outages[row.Place-1], last, records[endpointID]); d != nil {
				d.Published = row.FirstPublishedAt
				found = append(found, *d)
			}
		}
		return nil
	})
	return found, err
}

// downtime returns nil if what is left of the outage is too short to be one.
func downtime(o health.Outage, last incident.Failure, record past.Endpoint) *Downtime {
	d := &Downtime{Outage: o}
	whole := past.Period{From: o.Began, Until: o.Ended}
	stops := record.Stops(whole)
	if len(stops) > 0 {
		d.Notes = append(d.Notes, say("Not counted: {}.", stopped(stops)))
	}
	// Nothing shows that it was still down after a stop, or after a long silence, unless it then failed again.
	silence := past.Period{From: last.SentAt, Until: o.Ended}
	if after := record.Stops(silence); len(after) > 0 {
		silence.Until = after[0].From
	}
	whole.Until = silence.Until
	if silence.Length() > longestSilence {
		whole.Until = last.SentAt
		d.Notes = append(d.Notes, say("Nothing was sent for {} after its last failure.", span(silence.Length())))
	}
	d.Down = stops.Gaps(whole)
	var length time.Duration
	for _, p := range d.Down {
		length += p.Length()
	}
	if !health.IsOutage(length) {
		return nil
	}
	lasted := span(length.Truncate(time.Minute)).Words
	d.Headline = "Down for " + lasted
	if i := record.Incidents.Excusing(last); i != nil && !o.Began.Before(i.BeganAt) {
		d.Headline = "Deliveries failed for " + lasted
		d.Notes = append(d.Notes, append(together(*i), plain(" So it was probably our fault.")))
	}
	return d
}
