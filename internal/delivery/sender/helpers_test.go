package sender_test

import (
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/waybill-project/waybill/internal/delivery/sender"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
	"github.com/waybill-project/waybill/internal/webhook/message"
	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
)

const (
	secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
	// never outlasts the test run, so a test that waits for it fails by hanging.
	never = time.Hour
	// short is for timeouts that are meant to pass. It leaves a busy machine
	// time to reach the step under test.
	short   = time.Second
	okReply = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
)

var loopback = netpolicy.Policy{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}

// rig is a sender that asks its own name server and trusts its own authority.
type rig struct {
	*sender.Sender
	t    *testing.T
	dns  *receiver.DNS
	ca   *receiver.Authority
	cert tls.Certificate
}

func newRig(t *testing.T, policy netpolicy.Policy) *rig {
	t.Helper()
	r := &rig{t: t, dns: receiver.NewDNS(t), ca: receiver.NewAuthority(t)}
	r.cert = r.ca.Issue(t, "127.0.0.1", "hooks.test")
	r.dns.Set("hooks.test", "127.0.0.1")
	r.Sender = sender.New(sender.Config{Network: policy, DNSServer: r.dns.Addr, RootCAs: r.ca.Pool})
	t.Cleanup(r.Close)
	return r
}

func request(url string) sender.Request {
	return sender.Request{
		URL: url, Secret: secret, SentAt: time.Now(), Timeout: never,
		Message: message.Message{EventID: "evt_1", EventType: "invoice.paid", EventTime: time.Now(), Payload: []byte(`{}`)},
	}
}

type option func(*sender.Request)

func shortTimeout(r *sender.Request) { r.Timeout = short }
func capture(n int) option           { return func(r *sender.Request) { r.CaptureBytes = n } }
func payload(body string) option     { return func(r *sender.Request) { r.Message.Payload = []byte(body) } }

// send also checks what must hold of every outcome for it to be stored.
func (r *rig) send(url string, options ...option) attempt.Outcome {
	r.t.Helper()
	req := request(url)
	for _, apply := range options {
		apply(&req)
	}
	o := r.Send(r.t.Context(), req)
	if (o.Status == nil) == (o.FailureKind == nil) || (o.FailureKind == nil) != (o.Error == nil) {
		r.t.Errorf("want a status, or else a kind and an error: %+v", o)
	}
	if (o.Duration == nil) != o.FailedWith(attempt.Interrupted) {
		r.t.Errorf("only an interruption has no duration: %+v", o)
	}
	for text, limit := range map[*string]int{o.Error: 1024, o.Location: 2048} {
		if text != nil && (*text == "" || len(*text) > limit || !utf8.ValidString(*text) || strings.Contains(*text, "\x00")) {
			r.t.Errorf("cannot be stored: %q", *text)
		}
	}
	return o
}

// eachProtocol runs a test against a handler over HTTP/1.1 and over HTTP/2.
func eachProtocol(t *testing.T, test func(t *testing.T, r *rig, serve func(http.HandlerFunc) string)) {
	t.Helper()
	for name, major := range map[string]int{"HTTP1": 1, "HTTP2": 2} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, loopback)
			test(t, r, func(handler http.HandlerFunc) string {
				checked := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
					if req.ProtoMajor != major {
						t.Errorf("the request came over %s", req.Proto)
					}
					handler(w, req)
				})
				if major == 2 {
					return receiver.NewHTTPS(t, r.cert, checked).URL
				}
				server := httptest.NewServer(checked)
				t.Cleanup(server.Close)
				return server.URL
			})
		})
	}
}

func named(url, name string) string { return strings.Replace(url, "127.0.0.1", name, 1) }

// thenSignal closes the returned channel when the script's one run has ended.
func thenSignal(script receiver.Script) (receiver.Script, <-chan struct{}) {
	ended := make(chan struct{})
	return func(conn net.Conn) {
		defer close(ended)
		script(conn)
	}, ended
}

func value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

func wantStatus(t *testing.T, o attempt.Outcome, status int) {
	t.Helper()
	if !o.HasStatus(status) {
		t.Errorf("got status %d, %s %q; want %d", value(o.Status), value(o.FailureKind), value(o.Error), status)
	}
}

func wantFailure(t *testing.T, o attempt.Outcome, kind attempt.FailureKind, words ...string) {
	t.Helper()
	if !o.FailedWith(kind) {
		t.Errorf("got status %d, %s %q; want %s", value(o.Status), value(o.FailureKind), value(o.Error), kind)
		return
	}
	t.Logf("%s: %.200s", kind, *o.Error)
	testenv.WantIn(t, "the error", *o.Error, words...)
}
