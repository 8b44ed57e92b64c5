package sender

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http/httptrace"
	"net/netip"
	"net/url"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
)

// maxSpareDials is how many dials go on after their request has ended or got another connection. A few must, or the pool
// of a receiver whose handshake is slower than its responses would never grow.
const maxSpareDials = 128

// dialer opens connections to the addresses that the policy allows.
type dialer struct {
	policy   netpolicy.Policy
	resolver *net.Resolver
	// proxy is nil where receivers are dialed directly. rootCAs verify one that speaks TLS.
	proxy   *url.URL
	rootCAs *x509.CertPool
	// lastTunnel is when a SOCKS proxy last opened one.
	lastTunnel atomic.Pointer[time.Time]

	sockets    sockets
	spareDials chan struct{}
}

func newDialer(config Config) *dialer {
	d := &dialer{
		policy: config.Network, resolver: net.DefaultResolver, proxy: config.Proxy, rootCAs: config.RootCAs,
		sockets: sockets{limit: maxSockets}, spareDials: make(chan struct{}, maxSpareDials),
	}
	if config.DNSServer != "" {
		d.resolver = &net.Resolver{
			PreferGo: true,
			// The operator chose this server, so the policy does not apply to it.
			Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, network, config.DNSServer)
			},
		}
	}
	return d
}

// dialWith returns a transport's dial function. config is nil for plain HTTP.
func (d *dialer) dialWith(config *tls.Config) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, _, address string) (net.Conn, error) { return d.dial(ctx, address, config) }
}

func (d *dialer) dial(ctx context.Context, address string, config *tls.Config) (net.Conn, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	// net/http lets a dial outlive its request, and gives it no deadline.
	p := probeOf(ctx)
	ctx, cancel := context.WithDeadline(ctx, p.deadline)
	defer cancel()
	need := p.presentNeed()
	defer context.AfterFunc(need, func() { d.limitSpare(ctx, cancel) })()

	p.startDial()
	connect := d.connect
	if d.proxy != nil {
		connect = d.connectByProxy
	}
	socket := d.sockets.add()
	if socket.Conn, err = connect(ctx, p, address); err != nil {
		_ = socket.Close()
		return nil, err
	}
	var conn net.Conn = socket
	p.endConnect(conn, config != nil)

	var state tls.ConnectionState
	if config != nil {
		config = config.Clone()
		config.ServerName = host
		client := tls.Client(conn, config)
		if err := client.HandshakeContext(ctx); err != nil {
			_ = conn.Close()
			return nil, err
		}
		conn, state = client, client.ConnectionState()
	}
	// net/http uses HTTP/2 only on a *tls.Conn, so that one cannot be wrapped.
	if state.NegotiatedProtocol != "h2" {
		wrapped := newHTTP1Conn(conn, p.finished)
		conn, wrapped.certificateExpires = wrapped, expiryOf(&state)
	}
	socket.ready(conn)
	context.AfterFunc(need, socket.release)
	p.endDial(conn)
	return conn, nil
}

// limitSpare cancels a dial that its request no longer needs, if there are too many such. ctx ends with the dial.
func (d *dialer) limitSpare(ctx context.Context, cancel context.CancelFunc) {
	select {
	case d.spareDials <- struct{}{}:
		<-ctx.Done()
		<-d.spareDials
	default:
		cancel()
	}
}

// connect resolves the host and tries its addresses. The guard runs on each
// socket just before it connects, so DNS rebinding cannot get past it.
func (d *dialer) connect(ctx context.Context, p *probe, address string) (net.Conn, error) {
	g := &guard{policy: d.policy, probe: p, passed: map[string]bool{}}
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		ConnectStart: p.startConnect,
		ConnectDone:  g.connectDone,
	})
	conn, err := (&net.Dialer{Resolver: d.resolver, Control: g.control}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, g.errorToReport(err)
	}
	return conn, nil
}

// guard checks the addresses of one dial against the network policy. A dial may
// try an IPv4 and an IPv6 address at once.
type guard struct {
	policy netpolicy.Policy
	probe  *probe

	mu     sync.Mutex
	passed map[string]bool
	// The first error among addresses that passed, and among those that did not.
	failed, blocked dialError
}

type dialError struct {
	address string
	err     error
}

func (g *guard) control(_, address string, _ syscall.RawConn) error {
	remote, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	err = g.policy.CheckAddr(remote.Addr())

	g.mu.Lock()
	defer g.mu.Unlock()
	if err == nil {
		g.passed[address] = true
		g.probe.setRemote(address)
	} else if g.blocked.err == nil {
		g.blocked = dialError{address, err}
	}
	return err
}

func (g *guard) connectDone(_, address string, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err != nil && g.passed[address] && g.failed.err == nil {
		g.failed = dialError{address, err}
	}
}

// errorToReport picks the error to report. The net package gives the first address's,
// which would say "blocked" of a host whose other, allowed, address is down.
func (g *guard) errorToReport(err error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, candidate := range []dialError{g.failed, g.blocked} {
		if candidate.err != nil {
			g.probe.setRemote(candidate.address)
			return candidate.err
		}
	}
	return err
}
