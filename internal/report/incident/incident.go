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

// FromRow gives a stored incident.
func FromRow(row store.FleetIncident) Incident {
	return Incident{row.ID, Symptom(row.Symptom), row.Name, int(row.Accounts), row.BeganAt, row.EndedAt}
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
		all = append(all, FromRow(row))
	}
	return all, nil
}

// Open returns those that last.
func (all Incidents) Open() Incidents {
	return slices.DeleteFunc(slices.Clone(all), func(i Incident) bool { return i.EndedAt != nil })
}

// OpenAndOurs reports whether one lasts that is probably the operator's fault.
func (all Incidents) OpenAndOurs() bool { return slices.ContainsFunc(all.Open(), Incident.Ours) }

// Failure is an attempt that failed.
type Failure struct {
	SentAt         time.Time
	URL, EventType string
	attempt.Outcome
}

// Explaining returns the incident that a failure is part of, one of ours first, or nil.
// The incidents are those that covered its endpoint.
func (all Incidents) Explaining(f Failure) (found *Incident) {
	// Those never left, so they say nothing of the network or of the receiver.
	if f.Ours() || f.FailedWith(attempt.Transform) {
		return nil
	}
	for n, i := range all {
		switch {
		case f.SentAt.Before(i.BeganAt), i.EndedAt != nil && f.SentAt.After(*i.EndedAt):
		case i.Symptom == NoResponse && f.Status == nil, i.Symptom == Rejected && f.Status != nil && strings.EqualFold(f.EventType, i.Name):
			return &all[n]
		case i.Symptom == HostDown && hostOf(f.URL) == i.Name:
			found = &all[n]
		}
	}
	return found
}

// Excusing is Explaining for the incidents that are probably ours.
func (all Incidents) Excusing(f Failure) *Incident {
	if i := all.Explaining(f); i != nil && i.Ours() {
		return i
	}
	return nil
}

// hostOf is the SQL function url_host. A callback host is stored with no scheme.
func hostOf(address string) string {
	if parsed, err := url.Parse(address); err == nil && parsed.Host != "" {
		address = parsed.Host
	}
	return strings.ToLower(address)
}
