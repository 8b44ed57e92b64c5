package endpoint

import (
	"bytes"
	"cmp"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/version"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
	"github.com/waybill-project/waybill/internal/webhook/credential"
	"github.com/waybill-project/waybill/internal/webhook/filter"
	"github.com/waybill-project/waybill/internal/webhook/message"
)

// DefaultMaxInFlight is how many requests a new endpoint gets at once.
const DefaultMaxInFlight = 32

// MaxDescriptionBytes is the length of the longest description.
const MaxDescriptionBytes = 1024

const (
	highestMaxInFlight = 256
	highestRateLimit   = 10_000
)

// Fields are an endpoint's settings as typed. A nil field is left as it is, or
// takes its default in a new endpoint.
//
// The JSON of Fields is hashed and stored with an idempotency key, so a request
// must keep its JSON across releases, or its repeat would get a 409. Keep the
// JSON names and their order, here and in message.Header and message.Legacy,
// and tag every new field of the three with omitzero.
type Fields struct {
	URL         *string   `json:"URL"`
	Description *string   `json:"Description"`
	EventTypes  *[]string `json:"EventTypes"`
	// Secret, if empty, is left as it is too.
	Secret *string `json:"Secret"`
	// RetryPolicy, if empty, removes the endpoint's own policy.
	RetryPolicy  *string `json:"RetryPolicy"`
	MaxInFlight  *int    `json:"MaxInFlight"`
	CaptureBytes *int    `json:"CaptureBytes"`
	// RateLimit, if zero, removes the limit.
	RateLimit *int    `json:"RateLimit"`
	Ordered   *bool   `json:"Ordered"`
	OrderBy   *string `json:",omitzero"`
	Filter    *string `json:"Filter"`
	// Headers replace all custom headers. A masked value is left as it is.
	Headers *[]message.Header `json:"Headers"`
	// Legacy, if it names no header, removes the legacy signature.
	Legacy *message.Legacy `json:"Legacy"`
	Status *string         `json:"Status"`
	// OAuth2 and TLS, if empty, are removed. A secret that is masked or left out is left as it is.
	OAuth2    *credential.OAuth2 `json:"OAuth2,omitzero"`
	TLS       *credential.TLS    `json:"TLS,omitzero"`
	Transform *string            `json:"Transform,omitzero"`
	Format    *string            `json:"Format,omitzero"`
	// Channels, ExternalID and Metadata, if empty, are removed.
	Channels   *[]string          `json:"Channels,omitzero"`
	ExternalID *string            `json:"ExternalID,omitzero"`
	Metadata   *map[string]string `json:"Metadata,omitzero"`
	// Version, if empty, is the original.
	Version *string `json:"Version,omitzero"`
	// Signature, if empty, is the secret's scheme. In an edit with no Secret, another one is a rotation with the DefaultOverlap.
	Signature *string `json:"Signature,omitzero"`
	// Alerts is for a new endpoint. It never changes.
	Alerts *bool `json:"Alerts,omitzero"`
	// SvixHeaders, if true, has the signature headers repeated under their svix- names from now on.
	SvixHeaders bool `json:"SvixHeaders,omitzero"`
	// Kind, if empty, is told from a new endpoint's URL. It never changes.
	Kind *string `json:"Kind,omitzero"`
	// AWS replaces the key or the role. A secret that is masked or left out, and an empty region or bus, are left as they are.
	AWS *credential.AWS `json:"AWS,omitzero"`

	// InAccountsVersion is for a new endpoint whose maker had no way to choose a version. It is otherwise given the newest.
	InAccountsVersion bool `json:"-"`
	// FromForm is true where an empty field may just not have been looked at, so a new chat format still brings its rate limit.
	FromForm bool `json:"-"`
	// These are the versions that a form was opened at. Update refuses to undo a later change.
	SettingsVersion version.Version `json:"-"`
	StatusVersion   version.Version `json:"-"`
}

// apply checks the fields and writes them into a row.
func (r Registry) apply(row *store.Endpoint, f Fields) (err error) {
	if err := r.applyAddress(row, f); err != nil {
		return err
	}
	if f.Description != nil {
		if row.Description, err = input.Text("description", *f.Description, MaxDescriptionBytes); err != nil {
			return err
		}
	}
	if f.EventTypes != nil {
		if row.EventTypes, err = eventtype.Subscriptions("event_types", *f.EventTypes); err != nil {
			return err
		}
	}
	formerSecret := row.SecretSealed
	if err := r.applySecret(row, f); err != nil {
		return err
	}
	if err := refuseEventSettings(*row, f); err != nil {
		return err
	}
	if f.RetryPolicy != nil {
		if row.RetryPolicy, err = retrypolicy.Reference(*f.RetryPolicy); err != nil {
			return err
		}
	}
	if f.MaxInFlight != nil {
		if *f.MaxInFlight < 1 || *f.MaxInFlight > highestMaxInFlight {
			return fault.Invalid("max_in_flight", "must be between 1 and %d", highestMaxInFlight)
		}
		row.MaxInFlight = int32(*f.MaxInFlight)
	}
	if f.CaptureBytes != nil {
		if *f.CaptureBytes < 0 || *f.CaptureBytes > attempt.MaxPrefixBytes {
			return fault.Invalid("capture_response_bytes", "must be between 0, which keeps nothing, and %d", attempt.MaxPrefixBytes)
		}
		row.CaptureBytes = int32(*f.CaptureBytes)
	}
	if err := r.applyControls(row, f, !bytes.Equal(formerSecret, row.SecretSealed)); err != nil {
		return err
	}
	if err := r.refuseHTTPSettings(*row); err != nil {
		return err
	}
	if f.Status != nil {
		status, err := input.Choice("status", *f.Status, Active, Paused, Disabled)
		row.Status = string(status)
		return err
	}
	return nil
}

func (r Registry) applyControls(row *store.Endpoint, f Fields, secretReplaced bool) (err error) {
	if f.RateLimit != nil {
		if *f.RateLimit < 0 || *f.RateLimit > highestRateLimit {
			return fault.Invalid("rate_limit_per_second", "must be a whole number between 1 and %d, or empty for no limit", highestRateLimit)
		}
		row.RateLimit = nil
		if *f.RateLimit > 0 {
			row.RateLimit = new(int32(*f.RateLimit))
		}
	}
	if err := applyOrder(row, f); err != nil {
		return err
	}
	if f.Filter != nil {
		if row.Filter, err = filter.Check(*f.Filter); err != nil {
			return err
		}
	}
	if err := cmp.Or(applyLabels(row, f), applyTransform(row, f), r.applyCredentials(row, f)); err != nil {
		return err
	}
	return r.editExtras(row, func(x *message.Extras) (err error) {
		if secretReplaced {
			x.OldSecrets = nil
		}
		x.SvixHeaders = x.SvixHeaders || f.SvixHeaders
		if f.Headers != nil {
			x.Headers, err = cleanHeaders(*f.Headers, x.Headers)
		}
		if f.Legacy != nil && err == nil {
			x.Legacy, err = cleanLegacy(*f.Legacy, x.Legacy)
		}
		return err
	})
}

// holds reports whether stored bytes hold the value already. They must then be kept,
// for sealing never gives the same bytes twice, and the log and the revisions would take new ones for a change.
func (r Registry) holds(owner string, stored []byte, value string) bool {
	held, err := r.Box.Open(owner, stored)
	return err == nil && held == value
}
