// Package endpoint keeps the URLs that an account's events are sent to.
package endpoint

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/base/metadata"
	"github.com/waybill-project/waybill/internal/base/seal"
	"github.com/waybill-project/waybill/internal/base/version"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/awssts"
	"github.com/waybill-project/waybill/internal/platform/hide"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/cloud"
	"github.com/waybill-project/waybill/internal/webhook/credential"
	"github.com/waybill-project/waybill/internal/webhook/message"
	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
	"github.com/waybill-project/waybill/internal/webhook/shape"
	"github.com/waybill-project/waybill/internal/webhook/signature"
	"github.com/waybill-project/waybill/internal/webhook/transform"
)

// Status is the customer's switch.
type Status string

// A paused endpoint holds its sends; a disabled one skips them. A deleted one
// is seen only through its history.
const (
	Active   Status = "active"
	Paused   Status = "paused"
	Disabled Status = "disabled"
	Deleted  Status = "deleted"
)

// Off reports whether the endpoint is disabled or deleted, so that nothing is queued for it.
func (s Status) Off() bool { return s == Disabled || s == Deleted }

// Sendable refuses a send that a person asked for, such as "replay", unless the
// endpoint is active.
func (s Status) Sendable(verb string) error {
	switch s {
	case Paused:
		return fault.Conflict("the endpoint is paused; resume it, then %s", verb)
	case Disabled:
		return fault.Conflict("the endpoint is disabled; enable it, then %s", verb)
	case Deleted:
		return fault.Conflict("the endpoint was deleted, so there is nowhere to %s to", verb)
	}
	return nil
}

// Name is the first line of an endpoint's description, or else its URL without the scheme.
func Name(description, url string) string {
	line, _, _ := strings.Cut(description, "\n")
	_, address, _ := strings.Cut(url, "://")
	return cmp.Or(line, address, url)
}

// Destination is an endpoint or a callback URL, as a delivery or a recovery shows it.
type Destination struct {
	ID, URL, Description string
	Status               Status
	// Callback is true for a callback URL. ID then names its host.
	Callback bool
}

// Endpoint is an endpoint without its secrets.
type Endpoint struct {
	ID string
	// Target says whether it is a plain URL, a queue, an event bus or a bucket.
	cloud.Target
	// URL has its credentials masked, and its tokens too for a reader who may not edit it.
	URL         string
	Description string
	// EventTypes is empty for an endpoint that gets every type.
	EventTypes []string
	// Channels is empty for an endpoint that gets the events of every channel, and of none.
	Channels []string
	// ExternalID is the caller's own id for it, unique in the account. It may be nil.
	ExternalID *string
	Metadata   map[string]string
	// RetryPolicy is nil for an endpoint that names none.
	RetryPolicy *string
	MaxInFlight int
	// CaptureBytes is how much is kept of a reply that is not 2xx.
	CaptureBytes int
	// RateLimit is in requests a second. It is nil for no limit.
	RateLimit *int32
	Ordered   bool
	OrderBy   Order
	Filter    string
	// Headers have their values masked.
	Headers []message.Header
	Legacy  *message.Legacy
	// Credentials have their secrets masked.
	Credentials credential.Set
	Transform   transform.Transform
	// Version is the newest shape that it is sent. A callback host has none, and follows its account.
	Version shape.Version
	// OverlapEnds is when the last of the earlier secrets stops signing. It may be past, or nil.
	OverlapEnds *time.Time
	// PublicKey is empty for an endpoint that signs with HMAC.
	PublicKey   string
	earlierKeys []EarlierKey
	// Alerts is true if it gets the account's alerts about its other endpoints, and no events.
	Alerts bool
	// Callback is true for a host of callback URLs, whose name is then in URL.
	Callback bool
	Status   Status
	// StatusVersion is for a form that changes the status.
	StatusVersion        version.Version
	CreatedAt, UpdatedAt time.Time
}

// fromRow gives an endpoint as anybody may read it.
func (r Registry) fromRow(row store.Endpoint) Endpoint {
	x, _ := r.extras(row) // a process with the wrong key does not start
	e := Endpoint{
		Credentials: r.credentials(row).Masked(), Transform: transform.Of(row.Transform, row.Format), Version: row.Version,
		Target:   cloud.Target{Kind: row.Kind, Resource: row.Resource},
		Channels: row.Channels, ExternalID: row.ExternalID, Metadata: metadata.Decode(row.Metadata),
		RateLimit: row.RateLimit, Ordered: row.Ordered, OrderBy: orderOf(row), Filter: row.Filter, Headers: x.Masked().Headers, Legacy: x.Legacy,
		ID: row.ID, URL: row.URL, Description: row.Description, EventTypes: row.EventTypes,
		RetryPolicy: row.RetryPolicy, MaxInFlight: int(row.MaxInFlight), Status: Status(row.Status), StatusVersion: statusVersion(row),
		CaptureBytes: int(row.CaptureBytes), Callback: row.CallbackHost != nil, CreatedAt: row.CreatedAt, UpdatedAt: row.UpdatedAt,
	}
	e.Alerts, e.PublicKey = row.Alerts, signature.PublicKey(r.opened(row.ID, row.SecretSealed))
	for _, old := range x.OldSecrets {
		if public := signature.PublicKey(old.Secret); public != "" {
			e.earlierKeys = append(e.earlierKeys, EarlierKey{public, old.Until})
		}
		if e.OverlapEnds == nil || old.Until.After(*e.OverlapEnds) {
			e.OverlapEnds = &old.Until
		}
	}
	return e
}

// Registry reads and changes endpoints.
type Registry struct {
	// Hide is what no customer is offered.
	Hide          hide.Parts
	DB            *store.DB
	Box           *seal.Box
	Network       netpolicy.Policy
	MaxPerAccount int
	// STS is nil while AWS roles are off.
	STS *awssts.Client
	// Probe, unless nil, tells the workers of an endpoint that has been edited, and so may work now.
	Probe func(endpointIDs ...string)
}

func (r Registry) row(ctx context.Context, scope auth.Scope, id string) (store.Endpoint, error) {
	row, err := r.DB.GetEndpoint(ctx, store.GetEndpointParams{AccountID: scope.Account(), ID: id})
	return row, store.Missing(err, "endpoint", id)
}

// Get returns one endpoint.
func (r Registry) Get(ctx context.Context, scope auth.Scope, id string) (Endpoint, error) {
	row, err := r.row(ctx, scope, id)
	return r.shownTo(scope, row), err
}

// Destination returns one endpoint or callback host.
func (r Registry) Destination(ctx context.Context, scope auth.Scope, id string) (Endpoint, error) {
	row, err := r.DB.GetDestination(ctx, store.GetDestinationParams{AccountID: scope.Account(), ID: id})
	return r.shownTo(scope, row), store.Missing(err, "endpoint", id)
}

// List pages through an account's endpoints.
func (r Registry) List(ctx context.Context, scope auth.Scope, page keyset.Request) (keyset.Page[Endpoint], error) {
	return keyset.Fetch(page, func(w keyset.Window) ([]store.Endpoint, error) {
		return r.DB.ListEndpoints(ctx, store.ListEndpointsParams{
			AccountID: scope.Account(), IntegrationID: scope.Integration(), BeforeTime: w.Before.Time(), BeforeID: w.Before.ID, RowLimit: w.Rows(),
		})
	}, r.listed(scope))
}

func (r Registry) listed(scope auth.Scope) func(store.Endpoint) (Endpoint, keyset.Key) {
	return func(row store.Endpoint) (Endpoint, keyset.Key) {
		return r.shownTo(scope, row), keyset.At(row.CreatedAt, row.ID)
	}
}

// All returns every endpoint of an account, which MaxPerAccount keeps few.
func (r Registry) All(ctx context.Context, scope auth.Scope) ([]Endpoint, error) {
	return keyset.All(func(page keyset.Request) (keyset.Page[Endpoint], error) { return r.List(ctx, scope, page) })
}
