package e2e_test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/cli/localdb"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func (p *process) address() string { return strings.TrimPrefix(p.url(), "http://") }

func (p *process) terminate() {
	p.t.Helper()
	testenv.Must(p.t, p.cmd.Process.Signal(syscall.SIGTERM))
}

// behindNginx runs the manual's configuration in front of two webs, with its times cut to a tenth.
func behindNginx(c *cluster) (url string, client *http.Client) {
	c.t.Helper()
	manual := testenv.ReadFile(c.t, "../../../docs/deploying.md")
	blocks := regexp.MustCompile("(?s)```nginx\n(upstream .*?\n}).*?(location .*?})").FindStringSubmatch(strings.NewReplacer(
		"10.0.0.1:8080", c.webs[0].address(), "10.0.0.2:8080", c.webs[1].address(), "keepalive_timeout 5s", "keepalive_timeout 500ms",
	).Replace(manual))
	authority := receiver.NewAuthority(c.t)
	certificate, key := receiver.AsPEM(c.t, authority.Issue(c.t, "127.0.0.1"))
	nginx := testenv.NewNginxProxy(c.t, map[string]string{"certificate.pem": certificate, "key.pem": key}, blocks[1], blocks[2])
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: authority.Pool}, MaxIdleConnsPerHost: 16}
	c.t.Cleanup(transport.CloseIdleConnections)
	return nginx.URL, &http.Client{Transport: transport, Timeout: time.Minute}
}

func TestReplacingEveryProcessBehindNginxFailsNoRequestAndRepeatsNone(t *testing.T) {
	t.Parallel()
	c := newQuickCluster(t, testenv.DatabaseURL(t)).run(2, 2, withMetrics, "WAYBILL_DRAIN_DELAY=1s")
	var mu sync.Mutex
	arrivals := map[string]int{}
	hook := testenv.Serve(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a part would count as a stranger
		mu.Lock()
		arrivals[string(body)]++
		mu.Unlock()
		time.Sleep(30 * time.Millisecond) // so that a stopping worker has requests in flight
	})
	c.account("acme", "fixed", hook)
	front, client := behindNginx(c)

	var replaced atomic.Bool
	var accepted atomic.Int64
	var publishers sync.WaitGroup
	numbers := pace(t.Context(), 100, func(int) bool { return !replaced.Load() })
	for range 8 {
		publishers.Go(func() {
			for n := range numbers {
				if _, err := postEvent(t.Context(), client, front+acme, "", fmt.Sprintf(`{"type": "invoice.paid", "payload": %d}`, n)); err != nil {
					t.Errorf("publish %d: %v", n, err)
				}
				accepted.Add(1)
			}
		})
	}
	finish := func() { replaced.Store(true); publishers.Wait() }
	defer finish()
	carryOn := func() {
		goal := accepted.Load() + 20
		testenv.Eventually(t, "more publishes", func() bool { return accepted.Load() >= goal })
	}
	for i := range 2 {
		carryOn()
		_, port, _ := net.SplitHostPort(c.webs[i].address())
		c.webs[i].stop()
		c.webs[i] = start(t, slices.Concat(c.settings, []string{"PORT=" + port}), "web")
		awaitReadiness(t, site.NewClient(t, c.webs[i].url()), 200, "ready")
		c.workers[i].stop()
		c.workers[i] = start(t, c.settings, "worker")
		awaitReadiness(t, c.workers[i].private(), 200, "ready")
	}
	carryOn()
	finish()
	c.drain()

	mu.Lock()
	defer mu.Unlock()
	total := int(accepted.Load())
	for n := range total {
		if got := arrivals[fmt.Sprint(n)]; got != 1 {
			t.Errorf("event %d arrived %d times", n, got)
		}
	}
	if events, attempts := c.count("events"), c.count("attempts"); events != total || attempts != total {
		t.Errorf("%d publishes made %d events and %d attempts", total, events, attempts)
	}
	t.Logf("%d publishes", total)
}

func TestServeKeepsWorkingWhileItDrainsAndASecondSignalEndsIt(t *testing.T) {
	t.Parallel()
	c, hook := newQuickCluster(t, testenv.DatabaseURL(t)), rig.NewReceiver(t)
	serve := start(t, slices.Concat(c.settings, []string{withMetrics, "WAYBILL_DRAIN_DELAY=10m"}), "serve")
	c.webs = []*process{serve}
	c.account("acme", "fixed", hook.URL)
	serve.private().Get("/readyz").Want(200)

	serve.terminate()
	for _, probed := range []*site.Client{c.api(), serve.private()} {
		awaitReadiness(t, probed, 503, "stopping")
		probed.Get("/healthz").Want(200)
	}
	c.api().Do("POST", acme+"/events", anEvent).Want(202)
	hook.Wait(1)
	if reply := dial(t, serve).get("/healthz"); !reply.Close {
		t.Error("a draining web kept a connection alive")
	}
	serve.terminate()
	serve.wait()
}

func TestAStoppingWebAnswersLongPollsAndFirstRequestsAndDropsSilentConnections(t *testing.T) {
	t.Parallel()
	c := newQuickCluster(t, testenv.DatabaseURL(t)).run(1, 0)
	c.account("acme", "fixed")
	web := c.webs[0]
	poll, late := dial(t, web), dial(t, web)
	dial(t, web)
	poll.send(acme + "/feed?wait=30")

	web.terminate()
	testenv.Eventually(t, "the port to close", func() bool {
		conn, err := net.Dial("tcp", poll.RemoteAddr().String())
		if err == nil {
			conn.Close()
		}
		return err != nil
	})
	if reply := late.get("/healthz"); reply.StatusCode != http.StatusOK {
		t.Errorf("a connection's first request got %d", reply.StatusCode)
	}
	if reply := poll.receive(); reply.StatusCode != http.StatusOK || !reply.Close {
		t.Errorf("the long poll got %+v", reply)
	}
	if code := web.wait(); code != 0 {
		t.Errorf("web exited with %d", code)
	}
}

func TestAWorkerIsAliveWithoutItsServicesAndAnswersUntilItsLastRequestEnds(t *testing.T) {
	t.Parallel()
	c := newCluster(t).run(1, 0, withMetrics)
	worker := start(t, slices.Concat(c.settings, []string{"WAYBILL_DRAIN_DELAY=10m"}), "worker")
	probed := worker.private()
	for name, service := range map[string]*localdb.Service{"Redis": c.redis, "Postgres": c.postgres} {
		awaitReadiness(t, probed, 200, "ready")
		testenv.Must(c.t, service.Stop())
		awaitReadiness(t, probed, 503, name+" is not answering")
		probed.Get("/healthz").Want(200)
		testenv.Must(c.t, service.StartAgain(t.Context()))
	}

	var arrived atomic.Bool
	answer := make(chan struct{})
	hook := testenv.Serve(t, func(http.ResponseWriter, *http.Request) {
		arrived.Store(true)
		select {
		case <-answer:
		case <-t.Context().Done():
		}
	})
	awaitReadiness(t, c.api(), 200, "ready")
	c.account("acme", "fixed", hook)
	c.api().Do("POST", acme+"/events", anEvent).Want(202)
	testenv.Eventually(t, "the request", arrived.Load)
	worker.terminate()
	worker.await(&worker.stderr, "stopping; requests in flight")
	probed.Get("/readyz").Want(503)
	probed.Get("/healthz").Want(200)
	worker.scrape()
	close(answer)
	if code := worker.wait(); code != 0 {
		t.Errorf("the worker exited with %d", code)
	}
}

// connection is one TCP connection to a web, which no client replaces or retries.
type connection struct {
	t *testing.T
	net.Conn
}

func dial(t *testing.T, web *process) connection {
	t.Helper()
	return connection{t, testenv.Dial(t, web.address())}
}

func (c connection) send(path string) {
	fmt.Fprintf(c, "GET %s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n\r\n", path, rig.APIKey)
}

type replyHead struct {
	StatusCode int
	Close      bool
}

func (c connection) receive() replyHead {
	c.t.Helper()
	reply, err := http.ReadResponse(bufio.NewReader(c), nil)
	testenv.Must(c.t, err)
	defer reply.Body.Close()
	return replyHead{reply.StatusCode, reply.Close}
}

func (c connection) get(path string) replyHead {
	c.t.Helper()
	c.send(path)
	return c.receive()
}
