package e2e_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
	"github.com/waybill-project/waybill/web/admit"
)

const (
	withMetrics = "WAYBILL_METRICS_ADDR=127.0.0.1:0"
	anEvent     = `{"type": "invoice.paid", "payload": 1}`
)

// private is a client of the process's WAYBILL_METRICS_ADDR.
func (p *process) private() *site.Client {
	p.t.Helper()
	return site.NewClient(p.t, "http://"+p.await(&p.stderr, `serving metrics.*address\W+(127\.0\.0\.1:\d+)\D`)[0])
}

func (p *process) scrape() string {
	p.t.Helper()
	return p.private().Get("/metrics").Want(200).Body
}

// awaitMetrics waits for one scrape that has a line beginning with each of these.
func (p *process) awaitMetrics(lines ...string) (page string) {
	p.t.Helper()
	testenv.Eventually(p.t, fmt.Sprintf("the metrics %q", lines), func() bool {
		page = p.scrape()
		return !slices.ContainsFunc(lines, func(line string) bool { return !strings.Contains(page, "\n"+line) })
	})
	return page
}

func TestMetricsCountOutcomesLatenessAndBacklog(t *testing.T) {
	t.Parallel()
	c := newCluster(t).run(1, 0, withMetrics)
	c.policy("slow", `{"delays_seconds": [3600], "max_attempts": 2}`)
	c.account("acme", "slow", rig.NewReceiver(t).URL, rig.NewReceiver(t, rig.Status(502)).URL, "http://"+receiver.Refusing(t))
	c.api().Do("POST", acme+"/events", anEvent).Want(202)
	testenv.Exec(t, c.db.Pool, "UPDATE owed_sends SET due_at = now() - interval '100 seconds'; UPDATE endpoints SET enabled_at = '2020-01-01', updated_at = '2020-01-01'")
	c.webs[0].awaitMetrics(`waybill_owed_sends{state="due"} 3`, "waybill_oldest_overdue_seconds 1", "waybill_database_up 1",
		`waybill_http_requests_total{route="/api/v1/accounts/:account/events",status="202"} 1`)
	c.api().Get("/metrics").Want(404)

	page := start(t, c.settings, "worker").awaitMetrics(
		`waybill_attempts_total{outcome="2xx",trigger="automatic"} 1`,
		`waybill_attempts_total{outcome="5xx",trigger="automatic"} 1`,
		`waybill_attempts_total{outcome="connect",trigger="automatic"} 1`,
		`waybill_attempt_lateness_seconds_bucket{le="60"} 0`, `waybill_attempt_lateness_seconds_bucket{le="300"} 3`,
		`waybill_owed_sends{state="waiting"} 2`, `waybill_owed_sends{state="due"} 0`, "waybill_oldest_overdue_seconds 0\n")
	if strings.Contains(page, `outcome="0`) || strings.Contains(page, `outcome=""`) {
		t.Errorf("no response is counted as a status:\n%s", page)
	}
}

func TestWithPostgresDownPublishingAsksForARetryAndTheLogNamesTheRequest(t *testing.T) {
	t.Parallel()
	c := newCluster(t).run(1, 0, withMetrics)
	c.account("acme", "fixed")
	web, api := c.webs[0], c.api()
	testenv.Must(c.t, c.postgres.Stop())

	for theirs, kept := range map[string]bool{"": false, "from-the-proxy": true, "not fit": false} {
		got := api.Do("POST", acme+"/events", anEvent, "X-Request-Id", theirs).Want(503)
		id := got.Header.Get("X-Request-Id")
		if got.Header.Get("Retry-After") == "" || id == "" || (id == theirs) != kept {
			t.Errorf("with the id %q, the headers are %v", theirs, got.Header)
		}
		web.await(&web.stderr, `"request failed".*"request_id":"`+id+`"`)
		web.await(&web.stderr, `"status":503.*"request_id":"`+id+`"`)
	}
	api.Get("/healthz").Want(200)
	api.Get("/readyz").Want(503)
	if page := web.awaitMetrics("waybill_database_up 0"); strings.Contains(page, "waybill_owed_sends") {
		t.Error("a backlog that is unknown has a value")
	}

	testenv.Must(c.t, c.postgres.StartAgain(t.Context()))
	_, err := c.publish(t.Context(), 0, "acme", "after", "1")
	testenv.Must(c.t, err)
}

func TestWithRedisDownThePortalWorksAndDeliveryResumesByItself(t *testing.T) {
	t.Parallel()
	c, hook := newCluster(t).run(1, 1), rig.NewReceiver(t)
	c.account("acme", "fixed", hook.URL)
	c.api().Do("POST", acme+"/users", `{"email": "ann@example.com", "name": "Ann", "role": "owner", "password": "`+rig.Password+`"}`).Want(201)
	testenv.Must(c.t, c.redis.Stop())

	c.api().Do("POST", acme+"/events", anEvent).Want(202)
	ann := site.NewClient(t, c.webs[0].url())
	ann.Post("/login", url.Values{"email": {"ann@example.com"}, "password": {rig.Password}}).Want(303)
	if page := ann.Get("/a/acme/deliveries").Want(200); page.Find("[data-state=pending]").Length() == 0 {
		t.Errorf("the delivery is not listed: %s", page)
	}
	testenv.Must(c.t, c.redis.StartAgain(t.Context()))
	hook.Wait(1)
}

func TestOverloadIsRefusedBeforeTheBodyIsSentAndPasses(t *testing.T) {
	t.Parallel()
	c := newCluster(t).run(1, 0)
	c.account("acme", "fixed")
	// Each announces a megabyte, and keeps the server waiting for it. Those past the
	// first 16 wait for their turn, until the queue is full too.
	const requests = admit.MaxWaitingPerAccount + 100
	var held []net.Conn
	replies := make(chan *http.Response, requests)
	for range requests {
		conn := testenv.Dial(c.t, strings.TrimPrefix(c.webs[0].url(), "http://"))
		held = append(held, conn)
		fmt.Fprintf(conn, "POST %s/events HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\n"+
			"Content-Length: 1000000\r\nExpect: 100-continue\r\n\r\n", acme, rig.APIKey)
		go func() {
			if reply, err := http.ReadResponse(bufio.NewReader(conn), nil); err == nil {
				reply.Body.Close()
				replies <- reply
			}
		}()
	}
	counts := map[int]int{}
	for range requests - admit.MaxWaitingPerAccount {
		reply := <-replies
		if counts[reply.StatusCode]++; reply.StatusCode != http.StatusContinue && reply.Header.Get("Retry-After") == "" {
			t.Fatalf("a request got %d, with %v", reply.StatusCode, reply.Header)
		}
	}
	if counts[http.StatusContinue] != 16 || counts[http.StatusServiceUnavailable] != 84 {
		t.Fatalf("the answers by status are %v", counts)
	}
	c.api().Get("/readyz").Want(200)
	c.api().Get(acme).Want(200)
	for _, conn := range held {
		conn.Close()
	}
	_, err := c.publish(t.Context(), 0, "acme", "after", `"`+strings.Repeat("x", 1_000_000)+`"`)
	testenv.Must(c.t, err)
}

func TestStrangersWhoWithholdTheirBodiesCrowdNobodyOut(t *testing.T) {
	t.Parallel()
	c := newCluster(t).run(1, 0)
	c.account("acme", "fixed")
	for _, request := range []string{"POST /login", "GET /login", "GET /api/v1/openapi.json"} {
		for range 70 {
			conn, err := net.Dial("tcp", strings.TrimPrefix(c.webs[0].url(), "http://"))
			testenv.Must(c.t, err)
			defer conn.Close()
			fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/x-www-form-urlencoded\r\n"+
				"Content-Length: 1000000\r\nExpect: 100-continue\r\n\r\n", request)
			reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
			testenv.Must(c.t, err)
			if reply.Body.Close(); reply.StatusCode != http.StatusContinue {
				t.Fatalf("%s got %d", request, reply.StatusCode)
			}
		}
	}
	c.api().Get("/login").Want(200)
	c.api().Get(acme).Want(200)
}

func TestDoctorPassesAHealthyInstallationAndNamesEachCure(t *testing.T) {
	t.Parallel()
	c := newCluster(t).run(1, 0)
	examine := func(settings ...string) (code int, said string) {
		doctor := start(t, slices.Concat(c.settings, settings), "doctor")
		return doctor.wait(), doctor.stdout.String()
	}
	wantProblems := func(settings []string, cures ...string) {
		t.Helper()
		code, said := examine(settings...)
		if code != 1 || strings.Count(said, "PROBLEM") != len(cures) || slices.ContainsFunc(cures, func(cure string) bool { return !strings.Contains(said, cure) }) {
			t.Errorf("want the cures %q, but it exited with %d after:\n%s", cures, code, said)
		}
	}
	c.account("acme", "fixed", rig.NewReceiver(t).URL)
	c.api().Do("POST", acme+"/events", anEvent).Want(202)
	testenv.Exec(t, c.db.Pool, "UPDATE owed_sends SET due_at = now() - interval '1 hour'; UPDATE endpoints SET enabled_at = '2020-01-01', updated_at = '2020-01-01'")
	wantProblems([]string{"WAYBILL_SECRET_KEY=" + strings.Repeat("k", 32)}, "set it to the key first used", "behind, with 1 sends due", "start `waybill worker`")

	start(t, c.settings, "worker")
	c.drain()
	testenv.Eventually(t, "the doctor to find nothing wrong", func() bool {
		code, said := examine()
		return code == 0 && strings.Contains(said, "workers running: 1") && !strings.Contains(said, "PROBLEM")
	})
	wantProblems([]string{"DATABASE_URL=" + testenv.EmptyDatabaseURL(t)}, "fsync", "waybill migrate")
	closed := receiver.Refusing(t)
	wantProblems([]string{"DATABASE_URL=postgres://" + closed, "REDIS_URL=redis://" + closed}, "correct DATABASE_URL", "correct REDIS_URL")
}
