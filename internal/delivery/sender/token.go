package sender

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
	"github.com/waybill-project/waybill/internal/webhook/credential"
)

const (
	// A token is renewed a tenth of its life before it expires, and at most this long before.
	renewBefore = time.Minute
	// unstatedLife is how long a token without expires_in is used, unless it gets a 401 first.
	unstatedLife  = time.Hour
	maxTokenBytes = 16 << 10
)

// errorCode matches the codes of RFC 6749, section 5.2. Nothing else of a refusal's body is kept.
var errorCode = regexp.MustCompile(`^[a-zA-Z_]{1,40}$`)

// tokenSource gets and keeps one endpoint's access token.
type tokenSource struct {
	sender   *Sender
	settings credential.OAuth2
	client   *client

	mu sync.Mutex
	// latest is the fetch that is under way, or else the last one. All of the endpoint's sends share it.
	latest *fetch
}

// fetch is one request for a token. Its other fields are set once done is closed.
type fetch struct {
	done    chan struct{}
	token   string
	renewAt time.Time
	style   oauth2.AuthStyle
	err     error
}

// get returns a token that is still good. Its error is a *proxyError if the egress proxy failed.
func (s *tokenSource) get(ctx context.Context, timeout time.Duration) (*fetch, error) {
	s.mu.Lock()
	f := s.latest
	if f == nil || f.spent() {
		style := oauth2.AuthStyleInHeader
		if f != nil && f.err == nil {
			style = f.style
		}
		f = &fetch{done: make(chan struct{}), style: style}
		s.latest = f
		go func() {
			defer close(f.done)
			f.err = loop.Guard(func() error { return s.run(f, timeout) })
		}()
	}
	s.mu.Unlock()
	select {
	case <-f.done:
		return f, f.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// spent needs the source's lock.
func (f *fetch) spent() bool {
	select {
	case <-f.done:
		return f.err != nil || !time.Now().Before(f.renewAt)
	default:
		return false
	}
}

// refused has the next send get a new token.
func (s *tokenSource) refused(f *fetch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f.renewAt = time.Time{}
}

// run tries both ways of giving the client's secret, since servers differ in which they take.
func (s *tokenSource) run(f *fetch, timeout time.Duration) error {
	ctx, cancel := context.WithTimeoutCause(context.Background(), timeout, errTimeout)
	defer cancel()
	asked := time.Now()
	token, err := s.ask(ctx, f.style, timeout)
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && mayBeOfStyle(refusal) {
		f.style = oauth2.AuthStyleInHeader + oauth2.AuthStyleInParams - f.style
		token, err = s.ask(ctx, f.style, timeout)
	}
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		if errorCode.MatchString(refusal.ErrorCode) {
			return fmt.Errorf("the token URL answered %d, with the error %s", refusal.Response.StatusCode, refusal.ErrorCode)
		}
		return fmt.Errorf("the token URL answered %d", refusal.Response.StatusCode)
	}
	if unreached, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("the token URL gave no response: %w", unreached.Err)
	}
	if err != nil || len(token.AccessToken) > maxTokenBytes || !httpguts.ValidHeaderFieldValue(token.AccessToken) {
		return errors.New("the token URL answered with a 2xx status, but not with JSON that holds a usable access_token")
	}
	life := unstatedLife
	if !token.Expiry.IsZero() {
		life = time.Until(token.Expiry)
	}
	f.token, f.renewAt = token.AccessToken, asked.Add(life-min(life/10, renewBefore))
	return nil
}

func mayBeOfStyle(refusal *oauth2.RetrieveError) bool {
	status := refusal.Response.StatusCode
	return status != http.StatusTooManyRequests && (status/100 == 4 || status/100 == 2) &&
		refusal.ErrorCode != "invalid_scope" && refusal.ErrorCode != "invalid_target" && refusal.ErrorCode != "unsupported_grant_type"
}

func (s *tokenSource) ask(ctx context.Context, style oauth2.AuthStyle, timeout time.Duration) (*oauth2.Token, error) {
	config := clientcredentials.Config{
		ClientID: s.settings.ClientID, ClientSecret: s.settings.ClientSecret, Scopes: s.settings.Scopes, AuthStyle: style,
		TokenURL: "https://token.invalid", // tokenTransport puts the real one in its place
	}
	if s.settings.Audience != "" {
		config.EndpointParams = url.Values{"audience": {s.settings.Audience}}
	}
	return config.Token(context.WithValue(ctx, oauth2.HTTPClient, &http.Client{
		Transport:     tokenTransport{s, timeout},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}))
}

// tokenTransport takes a token request through the guard and the proxy, as a webhook goes.
type tokenTransport struct {
	*tokenSource
	timeout time.Duration
}

func (t tokenTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	form, readErr := io.ReadAll(request.Body)
	target, err := t.sender.parseTarget(t.settings.TokenURL)
	if err := cmp.Or(readErr, err); err != nil {
		return nil, err
	}
	header := request.Header.Clone()
	header.Set("Accept", "application/json")
	header.Set("User-Agent", "Waybill")
	x := t.client.do(request.Context(), target, func() *http.Request { return newPost(target, header, form) })
	if x.err == nil {
		return x.reply, nil
	}
	cause := x.explain(target, t.timeout, t.sender.config.DNSServer)
	if x.kind() == attempt.Proxy {
		return nil, &proxyError{cause.Error()}
	}
	return nil, cause
}
