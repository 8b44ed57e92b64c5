package sender

import (
	"context"
	"crypto/tls"
	"net/http"
	"regexp"
	"sync"
	"time"

	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
)

const (
	// Load balancers commonly close an idle connection after a minute. Closing
	// first avoids posting into one that is about to go.
	idleTimeout = 50 * time.Second
	// HTTP/2 keeps a connection after a request times out, so without pings every
	// later request would time out on a connection that is silently dead.
	pingAfter   = 15 * time.Second
	pingTimeout = 15 * time.Second

	// triesPerProtocol is how often a request may be turned away unprocessed
	// before it goes over HTTP/1.1, and then before it fails.
	triesPerProtocol = 3
	maxHTTP1Hosts    = 10_000
)

// net/http exports no type for these errors. Each pattern is anchored, so that no
// text from the receiver can match.
var (
	// RFC 9113, section 8.7: a stream past a GOAWAY's last, or a refused one, was not processed.
	turnedAway = regexp.MustCompile(`^http2: Transport: cannot retry err \[(http2: Transport received Server's graceful shutdown GOAWAY|` +
		`stream error: stream ID \d+; REFUSED_STREAM; received from peer)\]`)
	// IIS and Apache ask for HTTP/1.1 on a path that takes a client certificate. The
	// second form is a GOAWAY with an error, before the connection's first stream.
	refusesHTTP2 = regexp.MustCompile(`^(stream error: stream ID \d+; HTTP_1_1_REQUIRED; received from peer$|http2: Transport received GOAWAY from server ErrCode:)`)
)

// client is a pool of connections that all have one identity. Its transports are used
// without an http.Client, so nothing follows a redirect. Their Proxy is nil, so the
// environment cannot reroute a request.
type client struct {
	// either lets the receiver choose between HTTP/2 and HTTP/1.1.
	either, http1 *http.Transport

	mu sync.RWMutex
	// http1Hosts have answered over HTTP/1.1 after HTTP/2 would not do.
	http1Hosts map[string]bool
}

func newClient(d *dialer, identity *tls.Config, idlePerHost, idleInAll int) *client {
	transport := func(protocols ...string) *http.Transport {
		config := withDefaults(identity, protocols)
		return &http.Transport{
			DialContext:            d.dialWith(nil),
			DialTLSContext:         d.dialWith(config),
			ForceAttemptHTTP2:      true,
			DisableCompression:     true,
			MaxResponseHeaderBytes: maxHeadBytes,
			MaxIdleConns:           idleInAll,
			MaxIdleConnsPerHost:    idlePerHost,
			IdleConnTimeout:        idleTimeout,
			HTTP2: &http.HTTP2Config{
				SendPingTimeout:           pingAfter,
				PingTimeout:               pingTimeout,
				WriteByteTimeout:          pingAfter + pingTimeout,
				MaxReceiveBufferPerStream: maxBodyBytes,
			},
		}
	}
	return &client{either: transport("h2", "http/1.1"), http1: transport("http/1.1"), http1Hosts: map[string]bool{}}
}

func (c *client) closeIdle() {
	c.either.CloseIdleConnections()
	c.http1.CloseIdleConnections()
}

// exchange is one request that was tried: with a reply, or else with an error.
type exchange struct {
	reply *http.Response
	err   error
	seen  progress
	ended time.Time
	// timedOut is true if it ended at its deadline.
	timedOut bool
}

// do makes a request before ctx's deadline. It goes again only if it is certain that the
// receiver did not process it. Each call of build must give a new body.
func (c *client) do(ctx context.Context, target netpolicy.Target, build func() *http.Request) exchange {
	if c.needsHTTP1(target.Host) {
		x := try(ctx, c.http1, target, build)
		if x.err != nil && x.seen.stage == handshaking {
			c.setNeedsHTTP1(target.Host, false)
		}
		return x
	}
	x := try(ctx, c.either, target, build)
	if x.err == nil || ctx.Err() != nil || !turnedAway.MatchString(x.err.Error()) && !refusesHTTP2.MatchString(x.err.Error()) {
		return x
	}
	fallback := try(ctx, c.http1, target, build)
	if fallback.err == nil {
		c.setNeedsHTTP1(target.Host, true)
	} else if fallback.seen.stage == handshaking || fallback.notHTTP() != nil {
		return x // the receiver has no HTTP/1.1, which is not what went wrong
	}
	return fallback
}

func try(ctx context.Context, transport *http.Transport, target netpolicy.Target, build func() *http.Request) (x exchange) {
	deadline, _ := ctx.Deadline()
	for range triesPerProtocol {
		p := newProbe(deadline, ctx.Done(), target.Addr.IsValid())
		x.reply, x.err = transport.RoundTrip(build().WithContext(p.attach(ctx))) //nolint:bodyclose // the caller closes it
		x.ended, x.seen = time.Now(), p.progress()
		x.timedOut = !x.ended.Before(deadline)
		if x.err == nil || ctx.Err() != nil || !p.lostBeforeWriting() && !turnedAway.MatchString(x.err.Error()) {
			break
		}
	}
	return x
}

func (c *client) needsHTTP1(host string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.http1Hosts[host]
}

func (c *client) setNeedsHTTP1(host string, needs bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.http1Hosts) >= maxHTTP1Hosts {
		clear(c.http1Hosts)
	}
	c.http1Hosts[host] = needs
}
