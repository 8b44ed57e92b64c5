package sender_test

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/waybill-project/waybill/internal/delivery/sender"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// These proxies connect to nothing: each plays the receiver too, once its tunnel is open.
func (r *rig) through(proxy string) *rig {
	parsed := testenv.URL(r.t, proxy)
	other := *r
	other.Sender = sender.New(sender.Config{Network: loopback, DNSServer: r.dns.Addr, RootCAs: r.ca.Pool, Proxy: parsed})
	r.t.Cleanup(other.Close)
	return &other
}

func TestProxyIsAskedForTheAddressThatTheGuardChecked(t *testing.T) {
	r := newRig(t, loopback)
	asked := make(chan string, 10)
	script := func(conn net.Conn) {
		in := bufio.NewReader(conn)
		for range 2 {
			if request, err := http.ReadRequest(in); err == nil && request.Host != "" {
				asked <- request.Method + " " + request.Host
				_, _ = io.Copy(io.Discard, request.Body)
				_, _ = io.WriteString(conn, "HTTP/1.0 200 OK\r\n\r\n")
			}
		}
	}
	r.dns.Set("inner.test", "127.0.0.2")
	for _, proxy := range []string{receiver.NewRaw(t, script).URL, "https://" + receiver.NewRaw(t, receiver.OverTLS(r.cert, script)).Addr} {
		proxied := r.through(proxy)
		wantFailure(t, proxied.send("http://inner.test/"), attempt.Blocked)
		got := proxied.send("http://hooks.test:80/")
		if tunnel, inside := <-asked, <-asked; !got.Succeeded() || tunnel != "CONNECT 127.0.0.1:80" || inside != "POST hooks.test" || *got.RemoteAddress != "127.0.0.1:80" {
			t.Errorf("got %s from %s, after %q and %q", got.Cause(), value(got.RemoteAddress), tunnel, inside)
		}
	}
}

func TestSOCKSProxysFailuresAreToldFromTheReceivers(t *testing.T) {
	r := newRig(t, loopback)
	const silence = 0xff
	socks := func(code byte, then receiver.Script) *rig {
		return r.through("socks5://" + receiver.NewRaw(t, func(conn net.Conn) {
			request := make([]byte, 10)
			_, _ = io.ReadFull(conn, request[:3])
			_, _ = conn.Write([]byte{5, 0})
			if _, _ = io.ReadFull(conn, request); string(request) != "\x05\x01\x00\x01\x7f\x00\x00\x01\x00\x50" {
				t.Errorf("the proxy was asked %q", request)
			}
			if code != silence {
				_, _ = conn.Write([]byte{5, code, 0, 1, 0, 0, 0, 0, 0, 0})
			}
			then(conn)
		}).Addr)
	}
	const url = "http://hooks.test/"
	wantStatus(t, socks(0, receiver.Reply(okReply)).send(url), 200)
	wantFailure(t, socks(2, receiver.Hang).send(url), attempt.Proxy, "not allowed")
	wantFailure(t, socks(5, receiver.Hang).send(url), attempt.Connect, "refused")
	wantFailure(t, socks(silence, receiver.Hang).send(url, shortTimeout), attempt.ConnectTimeout)
	wantFailure(t, r.through("socks5://"+receiver.NewRaw(t, receiver.Hang).Addr).send(url, shortTimeout), attempt.Proxy)
}

func TestVagueSOCKSFailureIsTheReceiversOnceTheProxyIsSeenToWork(t *testing.T) {
	r := newRig(t, loopback)
	const dead, live = "http://hooks.test:81/", "http://hooks.test:80/"
	for _, failure := range [][]byte{{5, 1, 0, 1, 0, 0, 0, 0, 0, 0}, nil} { // "general failure", and hanging up
		socks := func(reachesItself bool) *rig {
			return r.through("socks5://" + receiver.NewRaw(t, func(conn net.Conn) {
				defer conn.Close()
				request := make([]byte, 10)
				_, _ = io.ReadFull(conn, request[:3])
				_, _ = conn.Write([]byte{5, 0})
				_, _ = io.ReadFull(conn, request)
				port := int(binary.BigEndian.Uint16(request[8:]))
				if port != 80 && (!reachesItself || port != conn.LocalAddr().(*net.TCPAddr).Port) {
					_, _ = conn.Write(failure)
					return
				}
				_, _ = conn.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0})
				receiver.Reply(okReply)(conn)
			}).Addr)
		}
		wantFailure(t, socks(true).send(dead), attempt.Connect, "did not say why")

		unproven := socks(false)
		wantFailure(t, unproven.send(dead), attempt.Proxy)
		wantStatus(t, unproven.send(live), 200)
		wantFailure(t, unproven.send(dead), attempt.Connect, "did not say why")
	}
}
