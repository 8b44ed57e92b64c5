package sender

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"time"
)

// A proxy that has not opened a tunnel after askAliveAfter is asked whether it answers at all.
const askAliveAfter = 500 * time.Millisecond

var usualProxyPorts = map[string]string{"http": "80", "https": "443", "socks5": "1080"}

// proxyError is a failure of the operator's egress proxy. Customers read it, so it
// holds neither the proxy's address nor its credentials.
type proxyError struct{ why string }

func (e *proxyError) Error() string { return e.why }

// proxyFailed words an error in talking to the proxy. A timeout is left to the request, which
// knows from its stage whose it was.
func proxyFailed(what string, err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded) {
		return os.ErrDeadlineExceeded
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return &proxyError{"our egress proxy " + what + ": its name did not resolve"}
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &proxyError{"our egress proxy " + what + ": its certificate is not trusted"}
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return &proxyError{fmt.Sprintf("our egress proxy %s: %v", what, err)}
}

// connectByProxy resolves and checks the host here, and asks the proxy for an address.
// Given the name, the proxy could resolve it to one that the guard never saw.
func (d *dialer) connectByProxy(ctx context.Context, p *probe, address string) (conn net.Conn, err error) {
	remotes, err := d.allowedAddresses(ctx, p, address)
	if err != nil {
		return nil, err
	}
	var first error
	for i, remote := range remotes {
		p.startTunnel(remote.String())
		// Each address gets a part of the time, so that one that hangs does not hide the next.
		part, cancel := context.WithTimeout(ctx, time.Until(p.deadline)/time.Duration(len(remotes)-i))
		conn, err = d.tunnel(part, p, remote)
		cancel()
		if _, ours := errors.AsType[*proxyError](err); err == nil || ours {
			return conn, err
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

func (d *dialer) allowedAddresses(ctx context.Context, p *probe, address string) (allowed []netip.AddrPort, blocked error) {
	host, portText, _ := net.SplitHostPort(address) // dial has split it already
	port, portErr := d.resolver.LookupPort(ctx, "tcp", portText)
	found, err := d.resolver.LookupNetIP(ctx, "ip", host)
	if err := cmp.Or(portErr, err); err != nil {
		return nil, err
	}
	for _, addr := range found {
		remote := netip.AddrPortFrom(addr.Unmap(), uint16(port))
		if err := d.policy.CheckAddr(remote.Addr()); err == nil {
			allowed = append(allowed, remote)
		} else if blocked == nil {
			blocked = err
			p.setRemote(remote.String())
		}
	}
	if len(allowed) == 0 {
		return nil, blocked
	}
	// A proxy's fixed addresses are most often IPv4 alone.
	slices.SortStableFunc(allowed, func(a, b netip.AddrPort) int { return a.Addr().BitLen() - b.Addr().BitLen() })
	const mostTried = 3
	return allowed[:min(len(allowed), mostTried)], nil
}

func (d *dialer) tunnel(ctx context.Context, p *probe, remote netip.AddrPort) (net.Conn, error) {
	conn, err := d.dialProxy(ctx)
	if err != nil {
		return nil, proxyFailed("could not be reached", err)
	}
	t := &tunnel{Conn: conn, in: conn, remote: net.TCPAddrFromAddrPort(remote)}
	if d.proxy.Scheme == "socks5" {
		err = d.openBySOCKS(ctx, p, t)
	} else {
		err = d.openByConnect(ctx, p, t)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return t, conn.SetDeadline(time.Time{})
}

// dialProxy returns a connection with ctx's deadline. The operator chose the proxy, so the guard does not apply to it.
func (d *dialer) dialProxy(ctx context.Context) (conn net.Conn, err error) {
	address := net.JoinHostPort(d.proxy.Hostname(), cmp.Or(d.proxy.Port(), usualProxyPorts[d.proxy.Scheme]))
	if d.proxy.Scheme == "https" {
		conn, err = (&tls.Dialer{Config: &tls.Config{RootCAs: d.rootCAs, MinVersion: tls.VersionTLS12}}).DialContext(ctx, "tcp", address)
	} else {
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	if err != nil {
		return nil, err
	}
	deadline, _ := ctx.Deadline()
	_ = conn.SetDeadline(deadline) // if it fails, so does the first write
	return conn, nil
}

func (d *dialer) openByConnect(ctx context.Context, p *probe, t *tunnel) error {
	request := fmt.Sprintf("CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n", t.remote)
	if user := d.proxy.User; user != nil {
		password, _ := user.Password()
		request += "Proxy-Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)) + "\r\n"
	}
	defer time.AfterFunc(askAliveAfter, func() { d.askAlive(ctx, p) }).Stop()
	if _, err := io.WriteString(t, request+"\r\n"); err != nil {
		return proxyFailed("dropped the connection", err)
	}
	in := bufio.NewReader(t.Conn)
	answer, err := readHead(in, false)
	if _, invalid := errors.AsType[*invalidReply](err); invalid {
		return &proxyError{"our egress proxy did not answer in HTTP"}
	}
	if err != nil {
		return proxyFailed("dropped the connection", err)
	}
	switch answer.status {
	case http.StatusOK:
		t.in = in
		return nil
	case http.StatusGatewayTimeout:
		p.proxyAnswers()
		return fmt.Errorf("our egress proxy got no answer from %s: %w", t.remote, os.ErrDeadlineExceeded)
	case http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable:
		p.proxyAnswers()
		return fmt.Errorf("our egress proxy could not connect to %s (it answered %d)", t.remote, answer.status)
	}
	return &proxyError{fmt.Sprintf("our egress proxy refused to open a tunnel, with %d %s", answer.status, http.StatusText(answer.status))}
}

// askAlive tells a silent proxy from one that waits for a silent receiver. Its request
// names no host, so a proxy that works refuses it at once.
func (d *dialer) askAlive(ctx context.Context, p *probe) {
	conn, err := d.dialProxy(ctx)
	if err != nil {
		return
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_, _ = io.WriteString(conn, "CONNECT / HTTP/1.0\r\n\r\n") // if it fails, so does the read
	if n, _ := conn.Read(make([]byte, 1)); n > 0 {
		p.proxyAnswers()
	}
}

// tunnel is a connection to a receiver through the proxy. Its errors do not name the proxy.
type tunnel struct {
	net.Conn
	in     io.Reader
	remote net.Addr
}

func (t *tunnel) RemoteAddr() net.Addr { return t.remote }

func (t *tunnel) Read(p []byte) (int, error) {
	n, err := t.in.Read(p)
	return n, t.rename(err)
}

func (t *tunnel) Write(p []byte) (int, error) {
	n, err := t.Conn.Write(p)
	return n, t.rename(err)
}

func (t *tunnel) rename(err error) error {
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return &net.OpError{Op: failed.Op, Net: failed.Net, Addr: t.remote, Err: failed.Err}
	}
	return err
}
