package api

import (
	"maps"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/report/diagnosis"
	"github.com/waybill-project/waybill/internal/report/health"
	"github.com/waybill-project/waybill/internal/webhook/cloud"
	"github.com/waybill-project/waybill/internal/webhook/credential"
	"github.com/waybill-project/waybill/internal/webhook/message"
	"github.com/waybill-project/waybill/internal/webhook/signature"
)

// Endpoint is a URL that an account's events are sent to.
type Endpoint struct {
	ID            string            `json:"id"`
	Kind          cloud.Kind        `json:"kind" enum:"http,sqs,eventbridge,s3"`
	URL           string            `json:"url" doc:"Credentials are masked"`
	Description   string            `json:"description"`
	EventTypes    []string          `json:"event_types" nullable:"false" doc:"Empty means every type"`
	Warnings      []string          `json:"warnings,omitempty" doc:"In the answer to a change of event_types, the names that match no known type"`
	Channels      []string          `json:"channels" nullable:"false" doc:"Empty means every event"`
	ExternalID    *string           `json:"external_id"`
	Metadata      map[string]string `json:"metadata"`
	RetryPolicy   *string           `json:"retry_policy"`
	MaxInFlight   int               `json:"max_in_flight"`
	CaptureBytes  int               `json:"capture_response_bytes"`
	Filter        *string           `json:"filter"`
	Headers       map[string]string `json:"headers" doc:"Every value reads ****"`
	RateLimit     *int32            `json:"rate_limit_per_second"`
	Ordered       bool              `json:"ordered"`
	OrderBy       endpoint.Order    `json:"order_by" enum:"endpoint,key"`
	Legacy        *LegacySignature  `json:"legacy_signature,omitempty"`
	OAuth2        *OAuth2           `json:"oauth2,omitempty"`
	TLS           *TLS              `json:"tls,omitempty"`
	AWS           *AWS              `json:"aws,omitempty"`
	Transform     *string           `json:"transform"`
	Format        *string           `json:"format"`
	Version       *string           `json:"version" doc:"The newest shape that it is sent. Null is the original"`
	HeldUntil     *timestamp        `json:"held_until" nullable:"true" doc:"Set while the endpoint's own Retry-After holds its events"`
	OverlapEndsAt *timestamp        `json:"secret_overlap_ends_at" nullable:"true" doc:"When the last earlier secret stops signing"`
	Signature     signature.Scheme  `json:"signature" enum:"hmac,ed25519"`
	PublicKey     *string           `json:"public_key" doc:"With the signature ed25519: whpk_ and base64"`
	EarlierKeys   []EarlierKey      `json:"earlier_public_keys,omitempty" doc:"Those that still sign after a rotation, oldest first"`
	Alerts        bool              `json:"alerts" doc:"It gets the account's alerts about its other endpoints, and no events"`
	Status        endpoint.Status   `json:"status" enum:"active,paused,disabled"`
	Health        Health            `json:"health"`
	CreatedAt     timestamp         `json:"created_at"`
	UpdatedAt     timestamp         `json:"updated_at"`
}

// EarlierKey is a public key that was replaced.
type EarlierKey struct {
	PublicKey string    `json:"public_key"`
	Until     timestamp `json:"until" doc:"When it stops signing"`
}

// Health is derived from an endpoint's attempts.
type Health struct {
	State         health.State `json:"state" enum:"disabled,paused,no_traffic,never_succeeded,failing,degraded,slow,healthy"`
	Message       string       `json:"message"`
	FailingSince  *timestamp   `json:"failing_since" nullable:"true" doc:"The first failure after the last success"`
	LastSuccessAt *timestamp   `json:"last_success_at" nullable:"true"`
	DisableAt     *timestamp   `json:"disable_at" nullable:"true" doc:"When it is disabled if it goes on failing. Set from the third day, but null while a warning that is overdue has not gone out"`
	Findings      []Finding    `json:"findings" nullable:"false" doc:"What the endpoint's page says, the most pressing first"`
}

// Secret is what a receiver verifies requests with.
type Secret struct {
	Secret   string `json:"secret" doc:"With the signature ed25519, both fields have the public key. A private key is never shown"`
	Standard string `json:"standard_secret" doc:"The same key as whsec_ and base64, which the Standard Webhooks libraries take"`
}

func fromSecret(secret string) Secret { return Secret{secret, signature.Standard(secret)} }

// OAuth2 is the client-credentials grant, whose token goes with each request.
type OAuth2 struct {
	TokenURL     string   `json:"token_url"`
	ClientID     string   `json:"client_id"`
	ClientSecret string   `json:"client_secret,omitempty" doc:"Reads ****. That, or leaving it out, keeps the saved one"`
	Scopes       []string `json:"scopes,omitempty"`
	Audience     string   `json:"audience,omitempty"`
	Resource     string   `json:"resource,omitempty" doc:"Sent in the token request, as RFC 8707 has it"`
}

// TLS holds an endpoint's certificates, as PEM.
type TLS struct {
	ClientCertificate string `json:"client_certificate,omitempty" doc:"It may be followed by its chain"`
	ClientKey         string `json:"client_key,omitempty" doc:"Reads ****. That, or leaving it out, keeps the saved one"`
	CA                string `json:"ca,omitempty" doc:"Trusted for this endpoint, in place of the public authorities"`
}

// AWS says how a queue, an event bus or a bucket is reached: with an access key, or with a role.
type AWS struct {
	Region          string `json:"region,omitempty" doc:"Not needed where the URL or an ARN names it"`
	AccessKeyID     string `json:"access_key_id,omitempty"`
	SecretAccessKey string `json:"secret_access_key,omitempty" doc:"Reads ****. That, or leaving it out, keeps the saved one"`
	RoleARN         string `json:"role_arn,omitempty" doc:"In place of a key, where the operator has switched roles on"`
	EventBus        string `json:"event_bus,omitempty" doc:"For EventBridge: its name or its ARN"`
	ExternalID      string `json:"external_id,omitempty" doc:"What a role's trust policy must demand. It is the account's, and cannot be chosen"`
}

// NewEndpoint is an endpoint with its signing secret.
type NewEndpoint struct {
	Endpoint
	Secret
}

// EndpointOptions are the settings that an endpoint need not be given.
type EndpointOptions struct {
	Description  clearable[string]            `json:"description,omitzero"`
	EventTypes   clearable[[]string]          `json:"event_types,omitzero" doc:"Names, and wildcards such as invoice.*. None means every type"`
	Channels     clearable[[]string]          `json:"channels,omitzero" doc:"Up to 10. With any, it gets only events that have one of them"`
	ExternalID   clearable[string]            `json:"external_id,omitzero" doc:"Your own id for it, unique in the account. Up to 256 bytes"`
	Metadata     clearable[map[string]string] `json:"metadata,omitzero" doc:"Up to 50 strings of your own. Replaces all of them"`
	Secret       *string                      `json:"secret,omitempty" doc:"whsec_ and base64, raw text, or an Ed25519 private key as whsk_ and base64. Generated when absent"`
	Signature    *string                      `json:"signature,omitempty" doc:"hmac, the default, or ed25519. A change with no secret is a rotation, with an overlap of a day"`
	Alerts       *bool                        `json:"alerts,omitempty" doc:"Send it the account's alerts about its other endpoints, and no events. It cannot be changed later"`
	RetryPolicy  clearable[string]            `json:"retry_policy,omitzero"`
	MaxInFlight  *int                         `json:"max_in_flight,omitempty" doc:"1 to 256; 32 by default"`
	CaptureBytes *int                         `json:"capture_response_bytes,omitempty" doc:"How much to keep of a response that is not 2xx: 0, the default, to 1024"`
	Filter       clearable[string]            `json:"filter,omitzero" doc:"CEL over type and payload, such as payload.amount > 100"`
	Headers      clearable[map[string]string] `json:"headers,omitzero" doc:"Replaces all custom headers. A value of **** keeps the saved one"`
	RateLimit    clearable[int]               `json:"rate_limit_per_second,omitzero" doc:"1 to 10000; null for no limit. Left out beside a new chat format, no limit becomes 1"`
	Ordered      *bool                        `json:"ordered,omitempty" doc:"One event at a time, in the order of publishing"`
	OrderBy      clearable[string]            `json:"order_by,omitzero" doc:"endpoint, the default, or key: only events with the same ordering_key wait for each other. key implies ordered"`
	Legacy       clearable[LegacySignature]   `json:"legacy_signature,omitzero"`
	OAuth2       clearable[OAuth2]            `json:"oauth2,omitzero"`
	TLS          clearable[TLS]               `json:"tls,omitzero"`
	Kind         *string                      `json:"kind,omitempty" doc:"http, sqs, eventbridge or s3; it never changes. Absent is http, unless url is an ARN, or is Amazon's and comes with aws"`
	AWS          clearable[AWS]               `json:"aws,omitzero"`
	Transform    clearable[string]            `json:"transform,omitzero" doc:"CEL over id, type, created_at and payload. Its value, as JSON, is the body"`
	Format       clearable[string]            `json:"format,omitzero" doc:"slack, teams, discord, cloudevents or standard. Not together with transform"`
	Version      clearable[string]            `json:"version,omitzero" doc:"A date, or null for the original. A new endpoint gets the newest"`
}

func (o EndpointOptions) fields(url, status *string) endpoint.Fields {
	f := endpoint.Fields{
		URL: url, Status: status, Description: o.Description.value, EventTypes: o.EventTypes.value,
		Signature: o.Signature, Alerts: o.Alerts,
		Secret: o.Secret, RetryPolicy: o.RetryPolicy.value, MaxInFlight: o.MaxInFlight, CaptureBytes: o.CaptureBytes,
		Filter: o.Filter.value, RateLimit: o.RateLimit.value, Ordered: o.Ordered, OrderBy: o.OrderBy.value, Legacy: (*message.Legacy)(o.Legacy.value),
		OAuth2: (*credential.OAuth2)(o.OAuth2.value), TLS: (*credential.TLS)(o.TLS.value), Transform: o.Transform.value, Format: o.Format.value,
		Channels: o.Channels.value, ExternalID: o.ExternalID.value, Metadata: o.Metadata.value, Version: o.Version.value,
		Kind: o.Kind, AWS: (*credential.AWS)(o.AWS.value),
	}
	if o.Headers.value != nil {
		f.Headers = new(message.HeadersOf(*o.Headers.value))
	}
	return f
}

// EndpointRequest creates an endpoint.
type EndpointRequest struct {
	URL string `json:"url" doc:"For the kinds in a cloud, also an ARN or an s3:// address"`
	EndpointOptions
}

// EndpointPatch changes the fields that it names.
type EndpointPatch struct {
	URL    *string `json:"url,omitempty"`
	Status *string `json:"status,omitempty" doc:"active, paused or disabled"`
	EndpointOptions
}

// TestRequest asks for a test event.
type TestRequest struct {
	Type    string            `json:"type,omitempty" doc:"waybill.test by default. A type with an example in the catalogue gets that payload"`
	Version clearable[string] `json:"version,omitzero" doc:"The example is that of this version. Absent is the endpoint's, and null the original"`
}

// LegacySignature is an HMAC-SHA256 header of an earlier sender, sent beside ours.
type LegacySignature struct {
	Header          string `json:"header"`
	Prefix          string `json:"prefix,omitempty" doc:"Comes before the digest, as in sha256=. {timestamp} in it stands for the Unix time"`
	Encoding        string `json:"encoding,omitempty" doc:"hex, the default, or base64"`
	Content         string `json:"content,omitempty" doc:"body, the default, or timestamp.body"`
	TimestampHeader string `json:"timestamp_header,omitempty" doc:"A header to carry the Unix time"`
	Key             string `json:"key,omitempty" doc:"decoded, the default, or text: the whole secret as typed, whsec_ included"`
}

// RotationRequest replaces a signing secret.
type RotationRequest struct {
	OverlapSeconds *int32 `json:"overlap_seconds,omitempty" doc:"How long the old secret signs too: 86400 by default, up to 30 days. 0 ends every old secret now"`
	Secret         string `json:"secret,omitempty" doc:"Generated when absent"`
	Signature      string `json:"signature,omitempty" doc:"hmac or, for an endpoint, ed25519. Absent is the secret's, or else the present one"`
}

func fromEndpoint(h diagnosis.Endpoint) Endpoint {
	e := h.Endpoint
	out := Endpoint{
		ID: e.ID, URL: e.URL, Description: e.Description, EventTypes: e.EventTypes, RetryPolicy: e.RetryPolicy,
		MaxInFlight: e.MaxInFlight, CaptureBytes: e.CaptureBytes, Filter: orNull(e.Filter), Headers: map[string]string{},
		RateLimit: e.RateLimit, Ordered: e.Ordered, OrderBy: e.OrderBy, Legacy: (*LegacySignature)(e.Legacy), OverlapEndsAt: (*timestamp)(e.OverlapEnds),
		OAuth2: (*OAuth2)(e.Credentials.OAuth2), TLS: (*TLS)(e.Credentials.TLS), Transform: orNull(e.Transform.Expression), Format: orNull(string(e.Transform.Format)),
		Channels: append([]string{}, e.Channels...), ExternalID: e.ExternalID, Metadata: map[string]string{}, Version: orNull(string(e.Version)),
		Kind: e.Kind, AWS: (*AWS)(e.Credentials.AWS),
		Signature: e.Signature(), PublicKey: orNull(e.PublicKey), Alerts: e.Alerts,
		Status: e.Status, CreatedAt: timestamp(e.CreatedAt), UpdatedAt: timestamp(e.UpdatedAt),
		Health: Health{h.State, h.Message(), (*timestamp)(h.FailingSince), (*timestamp)(h.LastSuccessAt), (*timestamp)(h.DisableAt), each.Map(h.Findings, fromFinding)},
	}
	maps.Copy(out.Metadata, e.Metadata)
	for _, key := range e.EarlierKeysAt(h.Now) {
		out.EarlierKeys = append(out.EarlierKeys, EarlierKey{key.PublicKey, timestamp(key.Until)})
	}
	if h.Queue.AskedToWait {
		out.HeldUntil = (*timestamp)(h.Queue.RetryAfterUntil)
	}
	for _, header := range e.Headers {
		out.Headers[header.Name] = header.Value
	}
	return out
}
