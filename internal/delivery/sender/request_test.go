package sender_test

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/waybill-project/waybill/internal/delivery/sender"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
	"github.com/waybill-project/waybill/internal/webhook/message"
	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
)

func TestReceiverGetsTheExactPayloadAndCanVerifyIt(t *testing.T) {
	verifier, err := standardwebhooks.NewWebhook(secret)
	testenv.Must(t, err)
	eachProtocol(t, func(t *testing.T, r *rig, serve func(http.HandlerFunc) string) {
		for _, sent := range []string{
			`{"id": 12345678901234567890, "amount": 1.10}`, `[1,2]`, `"text"`, `null`, `"\u0000"`,
			`"` + strings.Repeat("é", 1<<19) + `"`,
		} {
			url := serve(func(_ http.ResponseWriter, req *http.Request) {
				body, _ := io.ReadAll(req.Body)
				if req.Method != http.MethodPost || string(body) != sent || req.ContentLength != int64(len(sent)) {
					t.Errorf("got %s of %d bytes: %.60q", req.Method, req.ContentLength, body)
				}
				if err := verifier.Verify(body, req.Header); err != nil {
					t.Error(err)
				}
				for name, want := range map[string]string{
					"Content-Type": "application/json", "User-Agent": "Waybill", "Webhook-Event-Type": "invoice.paid",
					"Accept-Encoding": "", "Authorization": "",
				} {
					if got := strings.Join(req.Header.Values(name), ","); got != want {
						t.Errorf("%s: got %q, want %q", name, got, want)
					}
				}
			})
			wantStatus(t, r.send(url, payload(sent)), 200)
		}
	})
}

func TestPathAndQueryGoOutAsTyped(t *testing.T) {
	r := newRig(t, loopback)
	lines := make(chan string, 1)
	server := receiver.NewRaw(t, func(conn net.Conn) {
		line, _ := bufio.NewReader(conn).ReadString('\n')
		lines <- line
		receiver.Greet("HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")(conn)
	})
	for typed, want := range map[string]string{
		"":                        "/",
		"?a":                      "/?a",
		"/Hook?":                  "/Hook?",
		"/a/../b//./c/":           "/a/../b//./c/",
		"/a%2fb%41?z=%7e&a=1+2;b": "/a%2fb%41?z=%7e&a=1+2;b",
		`/{a}|"b"/100%?q=[^]%`:    `/{a}|"b"/100%?q=[^]%`,
		"/größe?ä#part":           "/gr%C3%B6%C3%9Fe?%C3%A4",
		"//a/%2f[b]":              "//a/%2f[b]",
		"//a%2f|%":                "//a%2f%7C%25",
	} {
		wantStatus(t, r.send(server.URL+typed), 204)
		if got := <-lines; got != "POST "+want+" HTTP/1.1\r\n" {
			t.Errorf("%q went out as %q", typed, got)
		}
	}
}

func TestURLCredentialsBecomeBasicAuthentication(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *rig, serve func(http.HandlerFunc) string) {
		url := serve(func(_ http.ResponseWriter, req *http.Request) {
			user, password, _ := req.BasicAuth()
			if user != "a@b" || password != "p:/w" || req.RequestURI != "/A%2fb|?x=%7e" || strings.Contains(req.Host, "@") {
				t.Errorf("got %q, %q for %s%s", user, password, req.Host, req.RequestURI)
			}
		})
		wantStatus(t, r.send(named(url, "a%40b:p:%2Fw@127.0.0.1")+"/A%2fb|?x=%7e"), 200)
	})
}

func TestUnusualHostNamesAreReached(t *testing.T) {
	r := newRig(t, loopback)
	for typed, ascii := range map[string]string{
		"My_Host.test": "my_host.test", "bücher.test": "xn--bcher-kva.test", "0x7f.1": "127.0.0.1",
	} {
		r.dns.Set(ascii, "127.0.0.1")
		server := receiver.NewHTTPS(t, r.ca.Issue(t, ascii), http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
			if !strings.HasPrefix(req.Host, ascii+":") {
				t.Errorf("%q went out as %q", typed, req.Host)
			}
		}))
		wantStatus(t, r.send(strings.Replace(named(server.URL, typed), "https", "HTTPS", 1)), 200)
	}
}

func TestIPv6LiteralIsReached(t *testing.T) {
	// An IPv4-mapped literal needs no IPv6 on the machine, so every machine has one case.
	listeners := map[string]net.Listener{"::ffff:7f00:1": httptest.NewUnstartedServer(nil).Listener}
	if listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "[::1]:0"); err == nil {
		listeners["::1"] = listener
	}
	r := newRig(t, netpolicy.Policy{Allow: append([]netip.Prefix{netip.MustParsePrefix("::1/128")}, loopback.Allow...)})
	for literal, listener := range listeners {
		_, port, _ := net.SplitHostPort(listener.Addr().String())
		host := net.JoinHostPort(literal, port)
		server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			if got, err := netip.ParseAddrPort(req.Host); err != nil || got != netip.MustParseAddrPort(host) {
				t.Errorf("%s went out as %s", host, req.Host)
			}
			w.WriteHeader(http.StatusNotFound)
		})}}
		server.Start()
		t.Cleanup(server.Close)
		wantStatus(t, r.send("http://"+host), 404)
	}
}

// net/http reads the proxy variables once in a process, so the test runs itself
// again in a child process that has them from its start.
func TestProxyVariablesAreIgnored(t *testing.T) {
	const inChild = "WAYBILL_TEST_WITH_PROXY"
	if os.Getenv(inChild) == "" {
		proxy := receiver.NewRaw(t, receiver.HangUp)
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		child.Env = []string{inChild + "=1", "HTTP_PROXY=" + proxy.URL, "HTTPS_PROXY=" + proxy.URL}
		said, err := child.CombinedOutput()
		if err != nil || !strings.Contains(string(said), "--- PASS: "+t.Name()) || proxy.Connections() > 0 {
			t.Errorf("the proxy got %d connections, and the child ended with %v:\n%s", proxy.Connections(), err, said)
		}
		return
	}
	eachProtocol(t, func(t *testing.T, r *rig, serve func(http.HandlerFunc) string) {
		// net/http never proxies a loopback address, so this goes by name.
		url := named(serve(func(http.ResponseWriter, *http.Request) {}), "hooks.test")
		if proxy, err := http.ProxyFromEnvironment(httptest.NewRequest(http.MethodPost, url, nil)); proxy == nil {
			t.Fatalf("net/http would not use a proxy for %s, so the test proves nothing: %v", url, err)
		}
		wantStatus(t, r.send(url), 200)
	})
}

func TestNewConnectionHasEveryPhaseAndAReusedOneHasOne(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *rig, serve func(http.HandlerFunc) string) {
		url := serve(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "thanks") })
		scheme, address, _ := strings.Cut(url, "://")
		first := r.send(named(url, "hooks.test"))
		if p := first.Phases; p.DNS == nil || p.Connect == nil || (p.TLS != nil) != (scheme == "https") || p.FirstByte == nil {
			t.Errorf("first: %+v", p)
		}
		second := r.send(named(url, "hooks.test"))
		if p := second.Phases; p.DNS != nil || p.Connect != nil || p.TLS != nil || p.FirstByte == nil {
			t.Errorf("second: %+v", p)
		}
		if value(first.RemoteAddress) != address || value(second.RemoteAddress) != address {
			t.Errorf("got %q and %q, want %q", value(first.RemoteAddress), value(second.RemoteAddress), address)
		}
		if p := r.send(url).Phases; p.DNS != nil {
			t.Errorf("a literal address has no lookup: %+v", p)
		}
	})
}

func TestConcurrentSendsEachArriveOnce(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *rig, serve func(http.HandlerFunc) string) {
		var arrived atomic.Int64
		url := serve(func(http.ResponseWriter, *http.Request) { arrived.Add(1) })
		var senders sync.WaitGroup
		for range 32 {
			senders.Go(func() {
				for range 20 {
					wantStatus(t, r.send(url), 200)
				}
			})
		}
		senders.Wait()
		if arrived.Load() != 640 {
			t.Errorf("%d of 640 arrived", arrived.Load())
		}
	})
}

func BenchmarkSend(b *testing.B) {
	server := receiver.NewRaw(b, func(conn net.Conn) {
		// The request ends with its only closing brace. Parsing no more than that
		// keeps the receiver's allocations out of the figures.
		requests, reply := bufio.NewReader(conn), []byte(okReply)
		for {
			if _, err := requests.ReadSlice('}'); err != nil {
				return
			}
			_, _ = conn.Write(reply)
		}
	})
	s := sender.New(sender.Config{Network: loopback})
	defer s.Close()
	req := request(server.URL + "/hook")
	payload(`{"text": "` + strings.Repeat("a", 1024) + `"}`)(&req)
	b.ReportAllocs()
	for b.Loop() {
		if o := s.Send(b.Context(), req); !o.Succeeded() {
			b.Fatal(value(o.Error))
		}
	}
}

func TestHeaderNamesKeepTheirCaseOnTheWire(t *testing.T) {
	r, heads := newRig(t, loopback), make(chan string, 1)
	raw := receiver.NewRaw(t, func(conn net.Conn) {
		var head strings.Builder
		if _, err := http.ReadRequest(bufio.NewReader(io.TeeReader(conn, &head))); err == nil {
			heads <- head.String()
			_, _ = io.WriteString(conn, "HTTP/1.1 204 No Content\r\n\r\n")
		}
	})
	custom := func(req *sender.Request) {
		req.Message.Extras.Headers = message.HeadersOf(map[string]string{"x-API-key": "1", "user-agent": "Ours"})
		req.Message.Extras.Legacy = &message.Legacy{Header: "X-HMAC-sig"}
	}
	wantStatus(t, r.send(raw.URL, custom), 204)
	head := <-heads
	testenv.WantIn(t, "the request", head, "\nwebhook-id: ", "\nwebhook-timestamp: ", "\nwebhook-signature: ", "\nContent-Type: ", "\nx-API-key: 1", "\nuser-agent: Ours", "\nX-HMAC-sig: ")
	if strings.Contains(head, "User-Agent") || strings.Contains(head, "svix-") {
		t.Errorf("the request has a header too many:\n%s", head)
	}

	eachProtocol(t, func(t *testing.T, r *rig, serve func(http.HandlerFunc) string) {
		wantStatus(t, r.send(serve(func(_ http.ResponseWriter, req *http.Request) {
			if got := req.Header.Values("User-Agent"); len(got) != 1 || got[0] != "Ours" {
				t.Errorf("the user agents are %q", got)
			}
		}), custom), 200)
	})
}
