package sender

import (
	"context"
	"crypto/tls"
	"net/http"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
)

const (
	// Load balancers commonly close an idle connection after a minute. Closing
	// first avoids posting into one that is about to go.
	idleTimeout = 50 * time.Second
	// HTTP/2 keeps a connection after a request times out, so without pings every
	// later request would time out on a connection that is silently dead.
	// net/http never stops the timer of a ping, so a closed connection stays in memory for pingAfter.
	pingAfter    = 5 * time.Second
	pingTimeout  = 15 * time.Second
	writeTimeout = 30 * time.Second

	// triesPerProtocol is how often a request may be turned away unprocessed
	// before it goes over HTTP/1.1, and then before it fails.
	triesPerProtocol = 3
	maxHTTP1Hosts    = 10_000
)

// client is a pool of connections that all have one identity. Its transports are used
// without an http.Client, so nothing follows a redirect. Their Proxy is nil, so the
// environment cannot reroute a request.
type client struct {
	// either lets the receiver choose between HTTP/2 and HTTP/1.1.
	either, http1 *http.Transport

	// http1Hosts have answered over HTTP/1.1 after HTTP/2 would not do.
	http1Hosts *lru.Cache[string, struct{}]
}

func newClient(d *dialer, identity *tls.Config, idlePerHost int) *client {
	transport := func(protocols ...string) *http.Transport {
		config := withDefaults(identity, protocols)
		return &http.Transport{
			DialContext:            d.dialWith(nil),
			DialTLSContext:         d.dialWith(config),
			ForceAttemptHTTP2:      true,
			DisableCompression:     true,
			MaxResponseHeaderBytes: maxHeadBytes,
			MaxIdleConns:           maxSockets,
			MaxIdleConnsPerHost:    idlePerHost,
			IdleConnTimeout:        idleTimeout,
			HTTP2: &http.HTTP2Config{
				SendPingTimeout:           pingAfter,
				PingTimeout:               pingTimeout,
				WriteByteTimeout:          writeTimeout,
				MaxReceiveBufferPerStream: maxBodyBytes,
			},
		}
	}
	http1Hosts, _ := lru.New[string, struct{}](maxHTTP1Hosts) // it fails only for a size of zero
	return &client{either: transport("h2", "http/1.1"), http1: transport("http/1.1"), http1Hosts: http1Hosts}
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
	if c.http1Hosts.Contains(target.Host) {
		x := try(ctx, c.http1, target, build)
		if x.err != nil && x.seen.stage == handshaking {
			c.http1Hosts.Remove(target.Host)
		}
		return x
	}
	x := try(ctx, c.either, target, build)
	if x.err == nil || ctx.Err() != nil || !turnedAway(x.err) && !refusesHTTP2(x.err) {
		return x
	}
	fallback := try(ctx, c.http1, target, build)
	if fallback.err == nil {
		c.http1Hosts.Add(target.Host, struct{}{})
	} else if fallback.seen.stage == handshaking || fallback.notHTTP() != nil {
		return x // the receiver has no HTTP/1.1, which is not what went wrong
	}
	return fallback
}

func try(ctx context.Context, transport *http.Transport, target netpolicy.Target, build func() *http.Request) (x exchange) {
	deadline, _ := ctx.Deadline()
	for tries := 0; tries < triesPerProtocol; {
		p := newProbe(deadline, ctx.Done(), target.Addr.IsValid())
		x.reply, x.err = transport.RoundTrip(build().WithContext(p.attach(ctx))) //nolint:bodyclose // the caller closes it
		x.ended, x.seen = time.Now(), p.progress()
		x.timedOut = !x.ended.Before(deadline)
		switch {
		case x.err == nil || ctx.Err() != nil:
			return x
		case p.wasEvicted(): // our own doing, so it costs the receiver no try
		case p.lostBeforeWriting() || turnedAway(x.err):
			tries++
		default:
			return x
		}
	}
	return x
}
