package sender

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"golang.org/x/net/proxy"
)

const (
	// provenFor is how long a tunnel that opened shows that the proxy works.
	provenFor    = time.Minute
	proofTimeout = 3 * time.Second
)

// unreachedBySOCKS are the replies of RFC 1928 that are about the receiver, as package proxy words them.
var unreachedBySOCKS = []string{"network unreachable", "host unreachable", "connection refused", "TTL expired"}

func (d *dialer) openBySOCKS(ctx context.Context, p *probe, t *tunnel) error {
	conn := &greeted{Conn: t.Conn, probe: p}
	err := d.askSOCKS(ctx, conn, t.remote)
	if err == nil {
		return nil
	}
	for _, reply := range unreachedBySOCKS {
		if strings.HasSuffix(err.Error(), "unknown error "+reply) {
			return fmt.Errorf("our egress proxy could not connect to %s: %s", t.remote, reply)
		}
	}
	// Some proxies give every failed dial the same reply, and some just hang up.
	vague := strings.HasSuffix(err.Error(), "general SOCKS server failure") || conn.asked && errors.Is(err, io.EOF)
	if vague && d.opensTunnels(ctx, p, t.Conn.RemoteAddr()) {
		return fmt.Errorf("our egress proxy could not connect to %s, and did not say why; it opens other connections", t.remote)
	}
	return proxyFailed("refused to open a tunnel", err)
}

func (d *dialer) askSOCKS(ctx context.Context, conn *greeted, remote net.Addr) error {
	var login *proxy.Auth
	if user := d.proxy.User; user != nil {
		login = &proxy.Auth{User: user.Username()}
		login.Password, _ = user.Password()
	}
	socks, err := proxy.SOCKS5("tcp", d.proxy.Host, login, conn)
	if err != nil {
		return err
	}
	if _, err := socks.(proxy.ContextDialer).DialContext(ctx, "tcp", remote.String()); err != nil {
		return err
	}
	d.lastTunnel.Store(new(time.Now()))
	return nil
}

// opensTunnels goes by a recent tunnel, or else asks the proxy for one to its own address, which bothers no receiver.
func (d *dialer) opensTunnels(ctx context.Context, p *probe, own net.Addr) bool {
	if last := d.lastTunnel.Load(); last != nil && time.Since(*last) < provenFor {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, proofTimeout)
	defer cancel()
	conn, err := d.dialProxy(ctx)
	if err != nil {
		return false
	}
	defer func() { _ = conn.Close() }()
	return d.askSOCKS(ctx, &greeted{Conn: conn, probe: p}, own) == nil
}

// greeted is a connection to a SOCKS proxy, whose first answer shows that it is there.
type greeted struct {
	net.Conn
	probe *probe
	// asked is true once the greeting and the login are over, and the tunnel has been asked for.
	asked bool
}

func (g *greeted) Dial(_, _ string) (net.Conn, error) { return g, nil }

func (g *greeted) Write(p []byte) (int, error) {
	const version, shortestRequest = 5, 10 // a greeting is shorter, and a login has another version
	g.asked = len(p) >= shortestRequest && p[0] == version
	return g.Conn.Write(p)
}

func (g *greeted) Read(p []byte) (int, error) {
	n, err := g.Conn.Read(p)
	if n > 0 {
		g.probe.proxyAnswers()
	}
	return n, err
}
