package sender_test

import (
	"crypto/tls"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"github.com/waybill-project/waybill/internal/testenv/receiver"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// An empty payload is among these because net/http feels free to resend a
// request that has no body.
var resendable = []string{`{}`, ``}

func TestRequestLostOnAReusedConnectionIsNotSentAgain(t *testing.T) {
	for _, body := range resendable {
		r := newRig(t, loopback)
		server := receiver.NewRaw(t, func(conn net.Conn) {
			receiver.Reply(okReply)(conn)
			receiver.HangUp(conn)
		})
		wantStatus(t, r.send(server.URL), 200)
		wantFailure(t, r.send(server.URL, payload(body)), attempt.ConnectionClosed)
		if server.Connections() != 1 {
			t.Errorf("%q: %d connections", body, server.Connections())
		}
		wantStatus(t, r.send(server.URL), 200)
	}
}

func TestClosedKeepAliveCostsOneAttemptAtWorst(t *testing.T) {
	r := newRig(t, loopback)
	var arrived atomic.Int64
	// It promises keep-alive and closes at once, so every send races with a close.
	server := receiver.NewRaw(t, func(conn net.Conn) {
		if receiver.ReadRequest(conn) {
			arrived.Add(1)
			_, _ = io.WriteString(conn, okReply)
		}
	})
	const events = 200
	for range events {
		if o := r.send(server.URL); !o.Succeeded() {
			wantFailure(t, o, attempt.ConnectionClosed)
			wantStatus(t, r.send(server.URL), 200)
		}
	}
	if arrived.Load() != events {
		t.Errorf("%d requests arrived for %d events", arrived.Load(), events)
	}
}

// Whole HTTP/2 frames: length, type, flags and stream, then the payload.
const (
	settings        = "\x00\x00\x00\x04\x00\x00\x00\x00\x00"
	refusedStream   = "\x00\x00\x04\x03\x00\x00\x00\x00\x01" + "\x00\x00\x00\x07"
	protocolReset   = "\x00\x00\x04\x03\x00\x00\x00\x00\x01" + "\x00\x00\x00\x01"
	goAway          = "\x00\x00\x08\x07\x00\x00\x00\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00"
	goAwayAfterOurs = "\x00\x00\x08\x07\x00\x00\x00\x00\x00" + "\x00\x00\x00\x01\x00\x00\x00\x00"
)

func greetInHTTP2(conn net.Conn) {
	_, _ = io.WriteString(conn, settings)
	_, _ = io.CopyN(io.Discard, conn, int64(len("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")))
}

func TestRequestGoesAgainOnlyIfHTTP2SaysThatItWasNotProcessed(t *testing.T) {
	for frame, unprocessed := range map[string]bool{refusedStream: true, goAway: true, protocolReset: false, goAwayAfterOurs: false} {
		for _, body := range resendable {
			r := newRig(t, loopback)
			var arrived atomic.Int64
			server := receiver.NewRaw(t, receiver.OverTLS(r.cert, func(conn net.Conn) {
				greetInHTTP2(conn)
				for stream := skipToHeadersFrame(conn); stream != ""; stream = skipToHeadersFrame(conn) {
					if arrived.Add(1) > 1 {
						_, _ = io.WriteString(conn, "\x00\x00\x01\x01\x05"+stream+"\x88") // 200, and the stream's end
					} else if _, _ = io.WriteString(conn, frame); frame == goAwayAfterOurs {
						return
					}
				}
			}, "h2"))
			got := r.send("https://"+server.Addr, payload(body))
			if got.Succeeded() != unprocessed || arrived.Load() > 1 != unprocessed || !unprocessed && !got.FailedWith(attempt.ConnectionClosed) {
				t.Errorf("%q, %q: %d requests arrived, and the result is %s %s", frame, body, arrived.Load(), got.Cause(), value(got.Error))
			}
		}
	}
}

func TestServerThatRequiresHTTP1GetsIt(t *testing.T) {
	r := newRig(t, loopback)
	var overHTTP2, overHTTP1 atomic.Int64
	server := receiver.NewRaw(t, receiver.OverTLS(r.cert, func(conn net.Conn) {
		if secure := conn.(*tls.Conn); secure.Handshake() == nil && secure.ConnectionState().NegotiatedProtocol != "h2" {
			for receiver.ReadRequest(conn) {
				overHTTP1.Add(1)
				_, _ = io.WriteString(conn, okReply)
			}
			return
		}
		greetInHTTP2(conn)
		for stream := skipToHeadersFrame(conn); stream != ""; stream = skipToHeadersFrame(conn) {
			overHTTP2.Add(1)
			_, _ = io.WriteString(conn, "\x00\x00\x04\x03\x00"+stream+"\x00\x00\x00\x0d") // HTTP_1_1_REQUIRED
		}
	}, "h2", "http/1.1"))
	for range 3 {
		wantStatus(t, r.send("https://"+server.Addr), 200)
	}
	if overHTTP2.Load() != 1 || overHTTP1.Load() != 3 {
		t.Errorf("%d requests came over HTTP/2, and %d over HTTP/1.1", overHTTP2.Load(), overHTTP1.Load())
	}
}

// skipToHeadersFrame returns the frame's stream, as its four bytes, or nothing at the connection's end.
func skipToHeadersFrame(conn net.Conn) string {
	const headersFrame = 1
	for head := make([]byte, 9); ; {
		if _, err := io.ReadFull(conn, head); err != nil {
			return ""
		}
		_, _ = io.CopyN(io.Discard, conn, int64(head[0])<<16|int64(head[1])<<8|int64(head[2]))
		if head[3] == headersFrame {
			return string(head[5:])
		}
	}
}

func TestCloseEndsIdleConnections(t *testing.T) {
	r := newRig(t, loopback)
	script, ended := thenSignal(receiver.ReplyAndHang(okReply))
	wantStatus(t, r.send(receiver.NewRaw(t, script).URL), 200)
	r.Close()
	<-ended
}
