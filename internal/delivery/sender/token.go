package sender

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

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
	style   credential.SecretStyle
	err     error
}

// get returns a token that is still good. Its error is a *proxyError if the egress proxy failed.
func (s *tokenSource) get(ctx context.Context, timeout time.Duration) (*fetch, error) {
	s.mu.Lock()
	f := s.latest
	if f == nil || f.spent() {
		var style credential.SecretStyle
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

func (s *tokenSource) run(f *fetch, timeout time.Duration) error {
	ctx, cancel := context.WithTimeoutCause(context.Background(), timeout, errTimeout)
	defer cancel()
	form := url.Values{"grant_type": {"client_credentials"}}
	for name, value := range map[string]string{"scope": strings.Join(s.settings.Scopes, " "), "audience": s.settings.Audience, "resource": s.settings.Resource} {
		if value != "" {
			form.Set(name, value)
		}
	}
	post := func(header http.Header, form string) (int, []byte, error) {
		status, body, err := s.post(ctx, header, form, timeout)
		if err != nil {
			return 0, nil, fmt.Errorf("the token URL gave no response: %w", err)
		}
		return status, body, nil
	}
	asked := time.Now()
	token, err := credential.TokenClient{ID: s.settings.ClientID, Secret: s.settings.ClientSecret, First: f.style, Post: post}.Ask(form)
	if err != nil {
		return err
	}
	if token.Access == "" || len(token.Access) > maxTokenBytes || !httpguts.ValidHeaderFieldValue(token.Access) {
		return errors.New("the token URL answered with a 2xx status, but not with JSON that holds a usable access_token")
	}
	life := cmp.Or(token.Life, unstatedLife)
	f.token, f.style, f.renewAt = token.Access, token.Style, asked.Add(life-min(life/10, renewBefore))
	return nil
}

// post takes a token request through the guard and the proxy, as a webhook goes.
func (s *tokenSource) post(ctx context.Context, header http.Header, form string, timeout time.Duration) (status int, body []byte, err error) {
	target, err := s.sender.parseTarget(s.settings.TokenURL)
	if err != nil {
		return 0, nil, err
	}
	x := s.client.do(ctx, target, func() *http.Request { return newPost(target, header, []byte(form)) })
	if x.err != nil {
		cause := x.explain(target, timeout, s.sender.config.DNSServer)
		if x.kind() == attempt.Proxy {
			return 0, nil, &proxyError{cause.Error()}
		}
		return 0, nil, cause
	}
	defer func() { _ = x.reply.Body.Close() }()
	// A body that is cut short is reported as a refusal, or as one without a token.
	body, err = io.ReadAll(io.LimitReader(x.reply.Body, credential.MaxTokenResponseBytes))
	if err != nil {
		body = nil
	}
	return x.reply.StatusCode, body, nil
}
