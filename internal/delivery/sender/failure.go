package sender

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/waybill-project/waybill/internal/webhook/attempt"
	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
)

const maxErrorBytes = 1024

// kind classifies an exchange that got no status, by the error's type and the stage
// reached. The error's text changes between Go releases, and can quote the receiver.
func (x exchange) kind() attempt.FailureKind {
	if _, ok := errors.AsType[*proxyError](x.err); ok {
		return attempt.Proxy
	}
	if _, ok := errors.AsType[*netpolicy.BlockedError](x.err); ok {
		return attempt.Blocked
	}
	if _, ok := errors.AsType[*net.DNSError](x.err); ok {
		return attempt.DNS
	}
	switch x.seen.stage {
	case resolving:
		return attempt.DNS
	case proxying:
		return attempt.Proxy
	case connecting:
		if netErr, ok := errors.AsType[net.Error](x.err); x.timedOut || (ok && netErr.Timeout()) {
			return attempt.ConnectTimeout
		}
		return attempt.Connect
	case handshaking:
		return attempt.TLS
	default:
		return x.kindOnceConnected()
	}
}

func (x exchange) kindOnceConnected() attempt.FailureKind {
	opErr, broken := errors.AsType[*net.OpError](x.err)
	switch {
	case x.notHTTP() != nil, isHTTP2Violation(x.err):
		return attempt.InvalidResponse
	case x.timedOut:
		return attempt.ReadTimeout
	case broken && (opErr.Op == "remote error" || opErr.Op == "local error"):
		// These are the operations that crypto/tls gives its alerts. Under TLS 1.3,
		// one for a missing client certificate comes after our handshake is done.
		return attempt.TLS
	case broken, errors.Is(x.err, io.EOF), errors.Is(x.err, io.ErrUnexpectedEOF), x.seen.stage == connected:
		return attempt.ConnectionClosed
	default:
		return attempt.InvalidResponse
	}
}

func (x exchange) notHTTP() *invalidReply {
	if conn, ok := x.seen.conn.(*http1Conn); ok {
		return conn.invalid.Load()
	}
	return nil
}

// explain adds to the transport's error what was being waited for, and corrects
// the DNS server that it names.
func (x exchange) explain(target netpolicy.Target, timeout time.Duration, dnsServer string) error {
	if dnsErr, ok := errors.AsType[*net.DNSError](x.err); ok {
		// The net package names the system's server, whichever one was asked.
		named := *dnsErr
		named.Server = cmp.Or(dnsServer, dnsErr.Server)
		return &named
	}
	switch {
	case x.notHTTP() != nil:
		return x.notHTTP()
	case refusesClient(x.err):
		return fmt.Errorf("the server wants a client certificate, or does not accept ours: %w", x.err)
	case x.timedOut:
		return fmt.Errorf("timed out after %v waiting for %s: %w", timeout, x.waitingFor(target, dnsServer), x.err)
	case errors.Is(x.err, io.EOF), errors.Is(x.err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the receiver closed the connection: %w", x.err)
	default:
		return x.err
	}
}

func (x exchange) waitingFor(target netpolicy.Target, dnsServer string) string {
	switch x.seen.stage {
	case resolving:
		name, _, _ := strings.Cut(target.Host, ":")
		return "the lookup of " + name + " on " + cmp.Or(dnsServer, "the system's resolver")
	case proxying:
		return "our egress proxy"
	case connecting:
		return "a connection to " + cmp.Or(x.seen.remote, target.Host)
	case handshaking:
		return "the TLS handshake"
	case connected:
		return "a response"
	default:
		return "the rest of the response's headers"
	}
}

// errorText masks before it truncates, so that no secret is left half shown.
func errorText(err error, r Request) string {
	text := strings.TrimSuffix(err.Error(), adviceToProgrammers)
	return cmp.Or(storable(r.mask(text), maxErrorBytes), "no reason was given")
}

// storable makes text fit for a Postgres text column, in at most limit bytes.
func storable(text string, limit int) string {
	const replacement, ellipsis = "\uFFFD", "…"
	text = strings.ReplaceAll(strings.ToValidUTF8(text, replacement), "\x00", replacement)
	if len(text) <= limit {
		return text
	}
	cut := limit - len(ellipsis)
	for !utf8.RuneStart(text[cut]) {
		cut--
	}
	return text[:cut] + ellipsis
}
