// Package incident finds and describes failures that many endpoints share, which are
// probably the operator's own fault, or else the outage of a host that they have in common.
package incident

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/numtext"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// Symptom is what the failing endpoints have in common.
type Symptom string

// NoResponse and Rejected span unrelated hosts, and so are probably ours.
const (
	NoResponse Symptom = "no_response"
	Rejected   Symptom = "rejected"
	HostDown   Symptom = "host"
)

// Incident is many endpoints that began to fail together.
type Incident struct {
	ID      int64
	Symptom Symptom
	// Name is the event type that is Rejected, in lower case, or the host that is down.
	Name string
	// Accounts is the most that were failing at any time.
	Accounts int
	BeganAt  time.Time
	// EndedAt is nil while it lasts.
	EndedAt *time.Time
}

// Ours reports whether it is probably the operator's fault.
func (i Incident) Ours() bool { return i.Symptom != HostDown }

// String says what is happening, for staff.
func (i Incident) String() string {
	accounts := numtext.Count(i.Accounts, "account", "accounts")
	switch i.Symptom {
	case NoResponse:
		return "Endpoints of " + accounts + ", on unrelated hosts, stopped responding together."
	case Rejected:
		return "Endpoints of " + accounts + ", on unrelated hosts, began to reject " + i.Name + " together."
	}
	return "Endpoints of " + accounts + " on " + i.Name + " began to fail together."
}

// Incidents come the newest first.
type Incidents []Incident

// Recent returns those that last, or ended in the last 30 days.
func Recent(ctx context.Context, q *store.Queries) (all Incidents, err error) {
	rows, err := q.ListFleetIncidents(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing incidents: %w", err)
	}
	for _, row := range rows {
		all = append(all, Incident{row.ID, Symptom(row.Symptom), row.Name, int(row.Accounts), row.BeganAt, row.EndedAt})
	}
	return all, nil
}

// Open returns those that last.
func (all Incidents) Open() Incidents {
	return slices.DeleteFunc(slices.Clone(all), func(i Incident) bool { return i.EndedAt != nil })
}

// OpenAndOurs reports whether one lasts that is probably the operator's fault.
func (all Incidents) OpenAndOurs() bool { return slices.ContainsFunc(all.Open(), Incident.Ours) }

// Spans reports whether failures from one time to another fall inside it.
func (i Incident) Spans(first, last time.Time) bool {
	return !first.Before(i.BeganAt) && (i.EndedAt == nil || !last.After(*i.EndedAt))
}

// Failures is a run of failed attempts to one URL.
type Failures struct {
	First, Last time.Time
	Outcome     attempt.Outcome
	URL         string
	// OfType reports whether they may be of an event type.
	OfType func(eventType string) bool
}

// Explaining returns the incident that the failures are part of, one of ours first, or nil.
func (all Incidents) Explaining(f Failures) (found *Incident) {
	for n, i := range all {
		switch {
		case !i.Spans(f.First, f.Last):
		case i.Symptom == NoResponse && f.Outcome.Status == nil, i.Symptom == Rejected && f.Outcome.Status != nil && f.OfType(i.Name):
			return &all[n]
		case i.Symptom == HostDown && hostOf(f.URL) == i.Name:
			found = &all[n]
		}
	}
	return found
}

// hostOf is the SQL function url_host. A callback host is stored with no scheme.
func hostOf(address string) string {
	if parsed, err := url.Parse(address); err == nil && parsed.Host != "" {
		address = parsed.Host
	}
	return strings.ToLower(address)
}
