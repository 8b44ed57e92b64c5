// Package attempt has the types that describe one request: why it was sent and
// how it ended.
package attempt

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// Trigger says why a request was sent.
type Trigger string

// Only automatic attempts are numbered and follow the retry policy.
const (
	Automatic Trigger = "automatic"
	Replay    Trigger = "replay"
	Recovery  Trigger = "recovery"
)

// FailureKind says why a request got no HTTP status.
type FailureKind string

// The ways to get no response.
const (
	DNS              FailureKind = "dns"
	Connect          FailureKind = "connect"
	ConnectTimeout   FailureKind = "connect_timeout"
	TLS              FailureKind = "tls"
	ReadTimeout      FailureKind = "read_timeout"
	ConnectionClosed FailureKind = "connection_closed"
	InvalidResponse  FailureKind = "invalid_response"
	Blocked          FailureKind = "blocked"
	Interrupted      FailureKind = "interrupted"
	Auth             FailureKind = "auth"
	Transform        FailureKind = "transform"
	Proxy            FailureKind = "proxy"
)

// FailureKinds lists every FailureKind.
var FailureKinds = []FailureKind{DNS, Connect, ConnectTimeout, TLS, ReadTimeout, ConnectionClosed, InvalidResponse, Blocked, Interrupted, Auth, Transform, Proxy}

const (
	// Refused is the Cause of a 2xx with a Refusal.
	Refused = "refused"
	// UnnamedRefusal is the Refusal of a service that gave no code, or one that we do not know.
	UnnamedRefusal = "error"
)

// MaxPrefixBytes is the most that is ever kept of a reply's body.
const MaxPrefixBytes = 1024

// Outcome is how a request ended: with a Status, or with a FailureKind and an
// Error, never both. Whatever was not observed is nil.
type Outcome struct {
	Status      *int32
	FailureKind *FailureKind
	// Error is the transport's own text, with secrets masked: valid UTF-8,
	// without NUL, and of 1 to 1,024 bytes.
	Error *string
	// Refusal is the error code with which a chat service or a cloud service refused the event, even inside a 2xx.
	Refusal *string
	// Duration runs until the status line, or until the failure. It is nil for
	// an interrupted attempt alone.
	Duration *time.Duration
	// Location is where a redirect pointed, with secrets masked.
	Location *string
	// RetryAfter is the wait that a 429 or a 503 asked for.
	RetryAfter    *time.Duration
	RemoteAddress *string
	Phases        Phases
	// CertificateExpires is when the certificate of a receiver that answered over TLS runs out.
	CertificateExpires *time.Time
	// ResponsePrefix holds the first raw bytes of a reply that was not 2xx, where
	// the endpoint asks for them. It is nil when nothing was kept.
	ResponsePrefix []byte
}

// Phases holds how long each step of a request took. A reused connection has
// only FirstByte, which runs from the request being written.
type Phases struct {
	DNS, Connect, TLS, FirstByte *time.Duration
}

// Interruption is the outcome of a request that we, not the receiver, cut short.
func Interruption(why string) Outcome {
	return Outcome{FailureKind: new(Interrupted), Error: &why}
}

// UnreadablePayload is the error of an interruption that came before any request, because the stored payload did not open.
const UnreadablePayload = "the stored payload could not be decrypted, so nothing was sent"

// Unreadable reports whether the error is UnreadablePayload.
func (o Outcome) Unreadable() bool {
	return o.FailedWith(Interrupted) && o.Error != nil && *o.Error == UnreadablePayload
}

// OurSTSFailure begins the error of a send for which AWS STS, or our own identity there, failed. It is of the kind Proxy,
// which is ours and is repeated at growing waits.
const OurSTSFailure = "we could not ask AWS STS for the role"

// StoppedAtSTS reports whether the error is an OurSTSFailure.
func (o Outcome) StoppedAtSTS() bool {
	return o.FailedWith(Proxy) && o.Error != nil && strings.HasPrefix(*o.Error, OurSTSFailure)
}

// Failure is the outcome of a request that failed before it could leave.
func Failure(kind FailureKind, why string, took time.Duration) Outcome {
	return Outcome{FailureKind: &kind, Error: &why, Duration: &took}
}

// Ours reports whether the failure was our own. It then counts against no endpoint.
func (o Outcome) Ours() bool { return o.FailedWith(Interrupted) || o.FailedWith(Proxy) }

// Succeeded reports whether the receiver answered 2xx, with no refusal.
func (o Outcome) Succeeded() bool {
	return o.Status != nil && *o.Status >= 200 && *o.Status <= 299 && o.Refusal == nil
}

// HasStatus reports whether the receiver answered with the given status.
func (o Outcome) HasStatus(code int) bool {
	return o.Status != nil && int(*o.Status) == code
}

// FailedWith reports whether there was no response, for the given reason.
func (o Outcome) FailedWith(kind FailureKind) bool {
	return o.FailureKind != nil && *o.FailureKind == kind
}

// MayHaveArrived reports whether the request reached the receiver's server, or may have.
func (o Outcome) MayHaveArrived() bool {
	return o.Status != nil || slices.Contains([]FailureKind{ReadTimeout, ConnectionClosed, InvalidResponse, Interrupted}, *o.FailureKind) && !o.Unreadable()
}

// Cause is Refused, the status in digits, or else the failure kind.
func (o Outcome) Cause() string {
	if o.Refusal != nil && *o.Status/100 == 2 {
		return Refused
	}
	if o.Status == nil {
		return string(*o.FailureKind)
	}
	return strconv.Itoa(int(*o.Status))
}
