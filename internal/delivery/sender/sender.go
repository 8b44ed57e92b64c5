// Package sender signs and posts one webhook, and says how it ended. It holds
// the only HTTP client in Waybill, so that no request can leave unrecorded.
package sender

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/platform/awssts"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
	"github.com/waybill-project/waybill/internal/webhook/cloud"
	"github.com/waybill-project/waybill/internal/webhook/credential"
	"github.com/waybill-project/waybill/internal/webhook/message"
	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
	"github.com/waybill-project/waybill/internal/webhook/transform"
)

// All of a worker's requests in flight may go to one host, which many
// endpoints share, and each should find a connection again.
const idlePerHost = 1024

// errTimeout tells the request's own timeout from the end of the caller's context.
var errTimeout = errors.New("deadline exceeded")

// Config says how receivers are reached.
type Config struct {
	Network netpolicy.Policy
	// DNSServer is the resolver's host:port, or "" for the system's.
	DNSServer string
	// RootCAs is nil for the system's.
	RootCAs *x509.CertPool
	// Proxy is the egress proxy, or nil.
	Proxy *url.URL
	// SvixHeaders repeats the signature headers under their svix- names.
	SvixHeaders bool
	// STS is nil while roles are off.
	STS *awssts.Client
}

// Request is one webhook to send.
type Request struct {
	EndpointID  string
	URL, Secret string
	Credentials credential.Set
	Message     message.Message
	// Kind and Names are for an endpoint in a cloud, which has AWS credentials.
	Kind  cloud.Kind
	Names cloud.Names
	// Format, if the endpoint has one, says how to read its service's reply.
	Format transform.Format
	// SentAt is the time that is signed.
	SentAt time.Time
	// Timeout covers everything from resolving the name to reading the reply. Getting an
	// OAuth2 token or assuming a role may take as long again, up to credential.TokenTimeout.
	Timeout time.Duration
	// CaptureBytes is how much of a non-2xx body to keep, up to attempt.MaxPrefixBytes.
	CaptureBytes int

	token string
}

func (r Request) secrets() []string {
	return slices.Concat(r.Message.Extras.Secrets(), r.Credentials.Secrets(), []string{r.token})
}

// mask hides the request's secrets in text that came from its receiver.
func (r Request) mask(text string) string {
	return netpolicy.MaskIn(text, r.URL, r.secrets()...)
}

// Sender posts webhooks over pools of connections. It is safe for concurrent use.
type Sender struct {
	config Config
	dialer *dialer
	// anonymous serves every endpoint that has no credentials.
	anonymous  *identity
	identities identities
}

// New returns a Sender with no connection open.
func New(config Config) *Sender {
	d := newDialer(config)
	return &Sender{
		config: config, dialer: d, identities: identities{byID: map[string]*identity{}},
		anonymous: &identity{client: newClient(d, &tls.Config{RootCAs: config.RootCAs}, idlePerHost)},
	}
}

// Close closes the idle connections. Requests in flight carry on.
func (s *Sender) Close() {
	s.anonymous.closeIdle()
	s.identities.mu.Lock()
	defer s.identities.mu.Unlock()
	for _, id := range s.identities.byID {
		id.closeIdle()
	}
}

// parseTarget checks the scheme again, because WAYBILL_REQUIRE_HTTPS may have
// been switched on since the URL was saved.
func (s *Sender) parseTarget(url string) (netpolicy.Target, error) {
	target, err := netpolicy.Split(url)
	if err != nil {
		return target, err
	}
	return target, s.config.Network.CheckScheme(target)
}

// Send has the request processed at most once. If ctx ends before a status arrives,
// the outcome is an interruption that gives the context's cause.
func (s *Sender) Send(ctx context.Context, r Request) attempt.Outcome {
	start := time.Now()
	target, err := s.parseTarget(r.URL)
	if err != nil {
		return attempt.Failure(attempt.Blocked, errorText(err, r), time.Since(start))
	}
	if r.Kind.IsCloud() {
		return s.sendToCloud(ctx, r, start)
	}
	header, headerErr := s.headerOf(target, r)
	id, identityErr := s.identityFor(r)
	if err := cmp.Or(headerErr, identityErr); err != nil {
		return attempt.Interruption(errorText(err, r))
	}
	if id.tokens == nil {
		return s.post(ctx, id.client, target, header, r, start)
	}

	fetched, err := id.tokens.get(ctx, min(r.Timeout, credential.TokenTimeout))
	if ctx.Err() != nil {
		return attempt.Interruption(errorText(context.Cause(ctx), r))
	}
	if ours, ok := errors.AsType[*proxyError](err); ok {
		return attempt.Failure(attempt.Proxy, errorText(ours, r), time.Since(start))
	}
	if err != nil {
		return attempt.Failure(attempt.Auth, errorText(err, r), time.Since(start))
	}
	r.token = fetched.token
	header.Set("Authorization", "Bearer "+r.token)
	outcome := s.post(ctx, id.client, target, header, r, start)
	if outcome.HasStatus(http.StatusUnauthorized) {
		id.tokens.refused(fetched)
	}
	return outcome
}

func (s *Sender) post(ctx context.Context, c *client, target netpolicy.Target, header http.Header, r Request, start time.Time) attempt.Outcome {
	return s.roundTrip(ctx, c, target, func() *http.Request { return newPost(target, header, r.Message.Payload) }, r, start)
}

func (s *Sender) roundTrip(ctx context.Context, c *client, target netpolicy.Target, build func() *http.Request, r Request, start time.Time) attempt.Outcome {
	ctx, cancel := context.WithTimeoutCause(ctx, r.Timeout, errTimeout)
	defer cancel()
	x := c.do(ctx, target, build)
	outcome := attempt.Outcome{Duration: new(x.ended.Sub(start)), Phases: x.seen.phases}
	if x.seen.remote != "" {
		outcome.RemoteAddress = new(x.seen.remote)
	}
	if x.err == nil {
		defer func() { _ = x.reply.Body.Close() }()
		outcome.CertificateExpires = expiryOf(x.reply.TLS)
		if x.reply.ProtoMajor == 1 {
			outcome.CertificateExpires = x.seen.conn.(*http1Conn).certificateExpires
		}
		readReply(&outcome, x.reply, r, cancel)
		return outcome
	}
	if cause := context.Cause(ctx); cause != nil && !errors.Is(cause, errTimeout) {
		return attempt.Interruption(errorText(cause, r))
	}
	outcome.FailureKind = new(x.kind())
	outcome.Error = new(errorText(x.explain(target, r.Timeout, s.config.DNSServer), r))
	return outcome
}
