package past

import (
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/store"
)

// Revision is an endpoint's settings for a period, as far as they explain anything.
type Revision struct {
	Period
	Status               endpoint.Status
	EventTypes, Channels []string
	Filter               string
	Ordered              bool
	// RateLimit is nil for no limit, and TransformID for no transform.
	RateLimit   *int32
	TransformID *int64

	newURL, newCredentials bool
}

func revisionFromRow(row store.EndpointRevision) Revision {
	return Revision{
		Period: periodOf(row.BeganAt, row.EndedAt), Status: endpoint.Status(row.Status),
		EventTypes: row.EventTypes, Channels: row.Channels, Filter: row.Filter, Ordered: row.Ordered,
		RateLimit: row.RateLimit, TransformID: row.TransformID, newURL: row.NewURL, newCredentials: row.NewCredentials,
	}
}

// At returns the settings of a time, or nil if we have no record of them. A callback host has none.
func (e Endpoint) At(t time.Time) *Revision {
	i := slices.IndexFunc(e.revisions, func(r Revision) bool { return r.has(t) })
	if i < 0 {
		return nil
	}
	return &e.revisions[i]
}

// URLChanged reports whether the endpoint was given another URL in a period.
func (e Endpoint) URLChanged(in Period) bool {
	return slices.ContainsFunc(e.revisions, func(r Revision) bool { return r.newURL && in.has(r.From) })
}

// CredentialsChanged is URLChanged for its signing secret, custom headers, OAuth2 client and certificates.
func (e Endpoint) CredentialsChanged(in Period) bool {
	return slices.ContainsFunc(e.revisions, func(r Revision) bool { return r.newCredentials && in.has(r.From) })
}

// SelectingSince is the time from which the endpoint is known to have had its present
// subscriptions, channels and filter. It may have had them for longer than was asked about.
func (e Endpoint) SelectingSince() (since time.Time) {
	for _, r := range slices.Backward(e.revisions) {
		present := e.revisions[len(e.revisions)-1]
		if !slices.Equal(r.EventTypes, present.EventTypes) || !slices.Equal(r.Channels, present.Channels) || r.Filter != present.Filter {
			break
		}
		since = r.From
	}
	return since
}
