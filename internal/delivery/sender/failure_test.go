package sender_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/delivery/sender"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
)

func TestUnknownNameFailsAsDNSUntilItResolves(t *testing.T) {
	r := newRig(t, loopback)
	url := named(receiver.NewRaw(t, receiver.Reply(okReply)).URL, "new.test")
	o := r.send(url)
	wantFailure(t, o, attempt.DNS, "new.test on "+r.dns.Addr, "no such host")
	if o.RemoteAddress != nil {
		t.Errorf("got the address %q", *o.RemoteAddress)
	}
	r.dns.Set("new.test", "127.0.0.1")
	wantStatus(t, r.send(url), 200)
}

func TestSilentResolverFailsAsDNS(t *testing.T) {
	t.Parallel()
	r := newRig(t, loopback)
	r.dns.Silence()
	wantFailure(t, r.send("http://silent.test", shortTimeout), attempt.DNS, "silent.test on "+r.dns.Addr)
}

func TestFailedConnectionKeepsItsAddress(t *testing.T) {
	t.Parallel()
	r := newRig(t, loopback)
	for kind, address := range map[attempt.FailureKind]string{
		attempt.Connect:        receiver.Refusing(t),
		attempt.ConnectTimeout: receiver.FullBacklog(t),
	} {
		o := r.send("https://"+named(address, "hooks.test"), shortTimeout)
		wantFailure(t, o, kind, address)
		if value(o.RemoteAddress) != address || o.Phases.DNS == nil || o.Phases.Connect != nil {
			t.Errorf("%s: got %q, %+v", kind, value(o.RemoteAddress), o.Phases)
		}
	}
}

func TestBlockedAddressIsNeverConnectedTo(t *testing.T) {
	r := newRig(t, netpolicy.Policy{})
	server := receiver.NewRaw(t, receiver.Reply(okReply))
	r.dns.Set("localhost", "127.0.0.1")
	r.dns.Set("mapped.test", "::ffff:127.0.0.1")
	for _, host := range []string{"127.0.0.1", "2130706433", "[::ffff:127.0.0.1]", "localhost", "hooks.test", "mapped.test"} {
		for _, scheme := range []string{"http://", "https://"} {
			wantFailure(t, r.send(scheme+named(server.Addr, host)), attempt.Blocked, "loopback", "WAYBILL_ALLOW_NETWORKS")
		}
	}
	if server.Connections() != 0 {
		t.Error("a connection got past the guard")
	}
}

func TestNameWithABlockedAddressIsJudgedByItsAllowedOne(t *testing.T) {
	r := newRig(t, loopback)
	r.dns.Set("mixed.test", "::1", "127.0.0.2", "127.0.0.1")
	wantStatus(t, r.send(named(r.replying(okReply), "mixed.test")), 200)
	address := receiver.Refusing(t)
	wantFailure(t, r.send("http://"+named(address, "mixed.test")), attempt.Connect, address)
}

func TestURLThatCouldNotBeSavedNowIsBlocked(t *testing.T) {
	r := newRig(t, netpolicy.Policy{Allow: loopback.Allow, RequireHTTPS: true})
	wantFailure(t, r.send(r.replying(okReply)), attempt.Blocked, "plain HTTP")
	wantFailure(t, r.send("not a URL"), attempt.Blocked)
}

func TestHandshakeProblemsFailAsTLS(t *testing.T) {
	r := newRig(t, loopback)
	serve := func(cert tls.Certificate) string { return receiver.NewHTTPS(t, cert, http.NotFoundHandler()).URL }
	plain := httptest.NewServer(http.NotFoundHandler())
	defer plain.Close()
	wantsCertificate := receiver.NewRaw(t, func(conn net.Conn) {
		receiver.Hang(tls.Server(conn, &tls.Config{
			Certificates: []tls.Certificate{r.cert}, ClientAuth: tls.RequireAnyClientCert, MinVersion: tls.VersionTLS13,
		}))
		receiver.Hang(conn)
	})
	for url, words := range map[string]string{
		serve(r.ca.IssueUntil(t, time.Date(2020, 3, 4, 0, 0, 0, 0, time.UTC), "127.0.0.1")): "2020-03-04",
		named(serve(r.ca.Issue(t, "other.test")), "hooks.test"):                             "other.test",
		serve(receiver.NewAuthority(t).Issue(t, "127.0.0.1")):                               "unknown authority",
		"https://" + plain.Listener.Addr().String():                                         "does not look like a TLS handshake",
		"https://" + receiver.NewRaw(t, func(net.Conn) {}).Addr:                             "",
		"https://" + wantsCertificate.Addr:                                                  "certificate required",
	} {
		wantFailure(t, r.send(url), attempt.TLS, words)
	}
}

func TestStalledHandshakeFailsAsTLSAndEndsWithItsRequest(t *testing.T) {
	t.Parallel()
	script, ended := thenSignal(receiver.Hang)
	wantFailure(t, newRig(t, loopback).send("https://"+receiver.NewRaw(t, script).Addr, shortTimeout), attempt.TLS, "timed out")
	<-ended
}

func TestSlowHandlerFailsAsReadTimeout(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, r *rig, serve func(http.HandlerFunc) string) {
		o := r.send(serve(func(_ http.ResponseWriter, req *http.Request) {
			_, _ = io.Copy(io.Discard, req.Body)
			<-req.Context().Done()
		}), shortTimeout)
		wantFailure(t, o, attempt.ReadTimeout, "after 1s")
		if value(o.Duration) < short || o.Phases.FirstByte != nil {
			t.Errorf("got %v, %+v", value(o.Duration), o.Phases)
		}
	})
}

func TestUnfinishedExchangeFailsAsReadTimeout(t *testing.T) {
	t.Parallel()
	r := newRig(t, loopback)
	halfway := receiver.NewRaw(t, receiver.ReplyAndHang("HTTP/1.1 200 OK\r\nServer: sl"))
	wantFailure(t, r.send(halfway.URL, shortTimeout), attempt.ReadTimeout)
	deaf := receiver.NewRaw(t, func(net.Conn) { <-t.Context().Done() })
	wantFailure(t, r.send(deaf.URL, shortTimeout, payload(strings.Repeat("1", 16<<20))), attempt.ReadTimeout)
}

func TestHangingUpBeforeAStatusFailsAsConnectionClosed(t *testing.T) {
	r := newRig(t, loopback)
	for _, script := range []receiver.Script{
		func(net.Conn) {},
		receiver.HangUp,
		receiver.Reset,
		receiver.Reply("HTTP/1.1 100 Continue\r\n\r\n"),
	} {
		wantFailure(t, r.send(receiver.NewRaw(t, script).URL), attempt.ConnectionClosed)
	}
}

func TestCrashingHandlerFailsAsConnectionClosed(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *rig, serve func(http.HandlerFunc) string) {
		url := serve(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		wantFailure(t, r.send(url), attempt.ConnectionClosed)
	})
}

func TestReplyThatIsNotHTTPFailsAsInvalidResponse(t *testing.T) {
	r := newRig(t, loopback)
	for _, reply := range []string{
		"HTTP/1.1 000\r\n\r\n",
		"HTTP/1.1 099 Low\r\n\r\n",
		"HTTP/1.1 600 \xff\x00\r\n\r\n",
		"HTTP/1.1 OK\r\n\r\n",
		strings.Repeat("HTTP/1.1 100 Continue\r\n\r\n", 20_000),
		`{"ok": true}`,
		"connection refused: i/o timeout, tls: EOF\n",
		strings.Repeat("é\x00\xff", 2000),
	} {
		wantFailure(t, r.send(receiver.NewRaw(t, receiver.ReplyAndHang(reply)).URL), attempt.InvalidResponse)
	}
}

func TestServerThatSpeaksFirstAlwaysFailsAsInvalidResponse(t *testing.T) {
	r := newRig(t, loopback)
	for banner, words := range map[string]string{
		"SSH-2.0-OpenSSH_9.6\r\n": "SSH-2.0", "220 mail.test ESMTP\r\n": "mail.test", "J\x00\x00\x008.0.36\x00": "8.0.36",
	} {
		plain := receiver.NewRaw(t, receiver.Greet(banner))
		secure := receiver.NewRaw(t, receiver.OverTLS(r.cert, receiver.Greet(banner)))
		for range 20 {
			wantFailure(t, r.send(plain.URL), attempt.InvalidResponse, words)
			wantFailure(t, r.send("https://"+secure.Addr), attempt.InvalidResponse, words)
		}
	}
}

func TestHeadersPastTheLimitFailAsInvalidResponse(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *rig, serve func(http.HandlerFunc) string) {
		padded := func(kib int) string {
			return serve(func(w http.ResponseWriter, _ *http.Request) {
				for i := range kib {
					w.Header().Add("Padding", strings.Repeat("x", 1000)+strconv.Itoa(i))
				}
			})
		}
		wantStatus(t, r.send(padded(280)), 200)
		wantFailure(t, r.send(padded(320)), attempt.InvalidResponse)
		wantFailure(t, r.send(padded(900)), attempt.InvalidResponse)
	})
}

func TestErrorTextHidesSecretsThatTheReceiverEchoes(t *testing.T) {
	echo := receiver.NewRaw(t, func(conn net.Conn) { _, _ = io.Copy(conn, conn) })
	o := newRig(t, loopback).send(echo.URL + "/hook?token=opensesame")
	wantFailure(t, o, attempt.InvalidResponse, "/hook?token=****")
}

func TestCallersCancellationIsAnInterruptionWithItsCause(t *testing.T) {
	for _, scheme := range []string{"http://", "https://"} {
		ctx, cancel := context.WithCancelCause(t.Context())
		server := receiver.NewRaw(t, func(conn net.Conn) {
			cancel(errors.New("the worker is stopping"))
			receiver.Hang(conn)
		})
		o := newRig(t, loopback).Send(ctx, request(scheme+server.Addr))
		wantFailure(t, o, attempt.Interrupted, "the worker is stopping")
		if o.Duration != nil {
			t.Errorf("got the duration %v", *o.Duration)
		}
	}
}

func TestCallersDeadlineIsNotTheReceiversTimeout(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	wantFailure(t, newRig(t, loopback).Send(ctx, request(receiver.NewRaw(t, receiver.Hang).URL)), attempt.Interrupted)
}

func TestRequestThatCannotBeBuiltIsOurFaultAndIsNotSent(t *testing.T) {
	r := newRig(t, loopback)
	server := receiver.NewRaw(t, receiver.Reply(okReply))
	wantFailure(t, r.send(server.URL, func(req *sender.Request) { req.Secret = "whsec_" }), attempt.Interrupted, "secret")
	wantFailure(t, r.send(server.URL, func(req *sender.Request) { req.Secret = "" }), attempt.Interrupted, "secret")
	wantFailure(t, r.send(server.URL, func(req *sender.Request) { req.Message.EventID = "\n" }), attempt.Interrupted, "webhook-id")
	if server.Connections() != 0 {
		t.Error("something was sent")
	}
}
