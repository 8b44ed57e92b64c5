package sender_test

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/delivery/sender"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
	"github.com/waybill-project/waybill/internal/webhook/message"
)

var sloppyReplies = map[string]string{
	"chunked twice":             "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n",
	"chunked in a list":         "HTTP/1.1 200 OK\r\nTransfer-Encoding: identity, Chunked\r\nContent-Length: 9\r\n\r\n0\r\nTrailer: x\r\n\r\n",
	"two lengths":               "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nok",
	"a length that is no count": "HTTP/1.1 200 OK\r\nContent-Length: two\r\n\r\nok",
	"a body past its length":    "HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\nok\r\n",
	"a body after 204":          "HTTP/1.1 204 No Content\r\nContent-Length: 2\r\n\r\nok",
	"a line with no colon":      "HTTP/1.1 200 OK\r\nno colon\r\nContent-Length: 0\r\n\r\n",
	"odd names and values":      "HTTP/1.1 200 OK\r\nBad Name : a\x01b\r\n folded\r\nContent-Length : 0\r\n\r\n",
	"bare line feeds":           "HTTP/1.1 200\nContent-Length: 0\n\n",
	"a blank line first":        "\r\nHTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n",
	"HTTP/2 in the status line": "HTTP/2 200\r\nContent-Length: 0\r\n\r\n",
	"many interim replies":      strings.Repeat("HTTP/1.1 102 Processing\r\n\r\n", 20) + okReply,
	"a long cookie":             "HTTP/1.1 200 OK\r\nSet-Cookie: " + strings.Repeat("x", 90<<10) + "\r\nContent-Length: 0\r\n\r\n",
}

func TestSloppyReplyIsDecidedByItsStatusLineAndSpoilsNoLaterOne(t *testing.T) {
	r := newRig(t, loopback)
	for name, reply := range sloppyReplies {
		var arrived atomic.Int64
		script := func(conn net.Conn) {
			for receiver.ReadRequest(conn) {
				if arrived.Add(1)%2 == 1 {
					_, _ = io.WriteString(conn, reply)
				} else {
					_, _ = io.WriteString(conn, "HTTP/1.1 418\r\nContent-Length: 0\r\n\r\n")
				}
			}
		}
		for _, url := range []string{receiver.NewRaw(t, script).URL, "https://" + receiver.NewRaw(t, receiver.OverTLS(r.cert, script)).Addr} {
			if first, second := r.send(url), r.send(url); !first.Succeeded() || !second.HasStatus(418) {
				t.Errorf("%s: got %s %s, then %s %s", name, first.Cause(), value(first.Error), second.Cause(), value(second.Error))
			}
		}
		if arrived.Load() != 4 {
			t.Errorf("%s: %d requests arrived", name, arrived.Load())
		}
	}
	wantStatus(t, r.send(receiver.NewRaw(t, receiver.Reply("HTTP/1.1 200 OK\r\nServer: gone\r\n")).URL), 200)
}

func TestRequestHasAcceptAndMayHaveItsOwnContentTypeAndUserAgent(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *rig, serve func(http.HandlerFunc) string) {
		url := serve(func(_ http.ResponseWriter, req *http.Request) {
			if got := fmt.Sprint(req.Header["Accept"], req.Header["Content-Type"], req.Header["User-Agent"]); got != "[*/*] [application/cloudevents+json] [Acme/1]" {
				t.Error(got)
			}
		})
		wantStatus(t, r.send(url, func(req *sender.Request) {
			req.Message.Extras.Headers = []message.Header{{Name: "content-TYPE", Value: "application/cloudevents+json"}, {Name: "User-Agent", Value: "Acme/1"}}
		}), 200)
	})
}

// Go's server cannot renegotiate, so this is OpenSSL's, which does when it reads R.
func TestServerThatRenegotiatesForAnOptionalCertificateIsDeliveredTo(t *testing.T) {
	r := newRig(t, loopback)
	certificate, key := receiver.AsPEM(t, r.cert)
	file := filepath.Join(t.TempDir(), "server.pem")
	cmd := exec.CommandContext(t.Context(), "openssl", "s_server", "-tls1_2", "-accept", "127.0.0.1:0", "-cert", file)
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	testenv.Must(t, cmp.Or(inErr, outErr, os.WriteFile(file, []byte(certificate+key), 0o600), cmd.Start()))
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test's context has killed it
	lines := bufio.NewScanner(stdout)
	await := func(prefix string) string {
		for lines.Scan() {
			if rest, ok := strings.CutPrefix(lines.Text(), prefix); ok {
				return rest
			}
		}
		return ""
	}
	url, outcome := "https://"+await("ACCEPT "), make(chan attempt.Outcome)
	go func() { outcome <- r.send(url, payload("{}\n")) }()
	await("{}")
	_, _ = io.WriteString(stdin, "R\n")
	// It must read the reply apart from the R, and prints nothing in between.
	time.Sleep(time.Second)
	_, _ = io.WriteString(stdin, okReply)
	wantStatus(t, <-outcome, 200)
}
