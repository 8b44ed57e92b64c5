package web_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
	"github.com/waybill-project/waybill/web/admit"
)

func newKey(s site.Scene, account string) string {
	return site.JSON[struct{ Key string }](s.API.Do("POST", "/api/v1/accounts/"+account+"/keys", `{"name": "CI"}`).Want(201)).Key
}

func wantRetry(t *testing.T, got site.Response, status int, cause string) {
	t.Helper()
	if got.Status != status || got.Header.Get("Retry-After") != "1" || !strings.Contains(got.Body, cause) {
		t.Errorf("want %d with Retry-After and %q, but %s, with %v", status, cause, got, got.Header)
	}
}

// untilRefused repeats a request that is far quicker than the limit of one a second.
func untilRefused(request func() site.Response) (got site.Response) {
	for range 100 {
		if got = request(); got.Status != http.StatusOK {
			break
		}
	}
	return got
}

func TestRateLimitHoldsForAnAccountsKeysAndSessionsTogetherAndNobodyElse(t *testing.T) {
	s := site.NewScene(t, func(s *config.Settings) { s.AccountRateLimit = 1 })
	s.Account("other")
	key, other := s.Visitor().WithKey(newKey(s, "acme")), s.Visitor().WithKey(newKey(s, "other"))
	sam := s.Staff("Sam", "sam@example.com", auth.Support)
	sam.Impersonate("acme", "ticket 7", auth.ReadMode)

	wantRetry(t, untilRefused(func() site.Response { return key.Get(site.AcmeAPI + "/feed") }), 429, "limit of 1 a second")
	page := untilRefused(func() site.Response {
		key.Get(site.AcmeAPI + "/feed")
		return s.Owner.Get("/a/acme/events")
	})
	wantRetry(t, page, 429, "limit of 1 a second")
	site.WantText(t, page, "main", "Please wait", "Go to the overview")

	for range 5 {
		s.API.Get(site.AcmeAPI + "/feed").Want(200)
		s.API.Do("POST", site.AcmeAPI+"/events", `{"type": "a", "payload": 1}`).Want(202)
		sam.Get("/a/acme/events").Want(200)
		// None of these may spend the other account's one request.
		key.Get("/api/v1/accounts/other/feed").Want(404)
		s.Owner.Get("/a/other").Want(404)
		s.Visitor().Get("/api/v1/accounts/other/feed").Want(401)
		s.Visitor().Get("/a/other").Want(303)
	}
	other.Get("/api/v1/accounts/other/feed").Want(200)
}

// stallUploads starts more uploads than one share can hold or queue, and sends only
// the start of each. It returns the first answer, which shows that the queue is full.
func stallUploads(t *testing.T, s site.Scene, path, header string) *http.Response {
	t.Helper()
	const uploads = admit.MaxWaitingPerAccount + 100
	answers := make(chan *http.Response, uploads)
	for range uploads {
		conn := testenv.Dial(t, strings.TrimPrefix(s.URL, "http://"))
		fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost\r\n%s\r\nContent-Length: 250000\r\n\r\n%5000s", path, header, "")
		go func() {
			if reply, err := http.ReadResponse(bufio.NewReader(conn), nil); err == nil { //nolint:bodyclose // the connection is closed
				answers <- reply
			}
		}()
	}
	return <-answers
}

func TestStalledUploadsFillOnlyTheirOwnQueue(t *testing.T) {
	for name, c := range map[string]struct {
		path   string
		header func(site.Scene) string
		status int
	}{
		"an account's key": {site.AcmeAPI + "/endpoints", func(s site.Scene) string { return "Authorization: Bearer " + newKey(s, "acme") }, 429},
		"a session": {"/a/acme/endpoints", func(s site.Scene) string {
			login := s.Visitor().Post("/login", url.Values{"email": {"owner@example.com"}, "password": {rig.Password}})
			cookie, _, _ := strings.Cut(login.Header.Get("Set-Cookie"), ";")
			return "Cookie: " + cookie
		}, 429},
		"the operator": {site.AcmeAPI + "/events", func(site.Scene) string { return "Authorization: Bearer " + rig.APIKey }, 503},
		"strangers":    {"/login", func(site.Scene) string { return "Accept: */*" }, 503},
	} {
		t.Run(name, func(t *testing.T) {
			s := site.NewScene(t)
			quiet := s.Account("quiet")
			if got := stallUploads(t, s, c.path, c.header(s)); got.StatusCode != c.status || got.Header.Get("Retry-After") == "" { //nolint:bodyclose // the connection is closed
				t.Fatalf("got %d, with %v", got.StatusCode, got.Header)
			}
			padding := strings.Repeat(" ", 200_000)
			s.API.Do("POST", "/api/v1/accounts/quiet/events", `{"type": "a", "payload": 1}`+padding).Want(202)
			s.Visitor().WithKey(newKey(s, "quiet")).Do("POST", "/api/v1/accounts/quiet/filter-trials", `{"filter": "true"}`+padding).Want(200)
			s.Member(quiet, "quiet@example.com", auth.Owner).Post("/a/quiet/endpoints?try=1", url.Values{"filter": {"true"}, "padding": {padding}}).Want(200)
			s.API.Do("POST", site.AcmeAPI+"/portal-links", `{"email": "ann@example.com", "role": "member"}`).Want(201)
			s.Owner.Get("/a/acme").Want(200)
			s.Visitor().Get("/readyz").Want(200)
		})
	}
}

func TestAccountsSlowQueriesLeaveConnectionsForEverybodyElse(t *testing.T) {
	s := site.NewScene(t)
	s.Account("quiet")
	key := newKey(s, "acme")
	// Listing recoveries now hangs, as a slow query would.
	lock, err := pgx.ConnectConfig(t.Context(), s.DB.Pool.Config().ConnConfig)
	s.Must(err)
	defer lock.Close(t.Context())
	_, err = lock.Exec(t.Context(), "BEGIN; LOCK recoveries")
	s.Must(err)
	blocked := func() int {
		return s.Count("pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'")
	}
	conns := make([]net.Conn, 30)
	for i := range conns {
		conns[i], err = net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
		s.Must(err)
		defer conns[i].Close()
		fmt.Fprintf(conns[i], "GET %s/recoveries HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n\r\n", site.AcmeAPI, key)
	}
	testenv.Eventually(t, "the account's queries to hang", func() bool { return blocked() >= 2 })

	s.API.Do("POST", site.AcmeAPI+"/events", `{"type": "a", "payload": 1}`).Want(202)
	s.Visitor().WithKey(newKey(s, "quiet")).Get("/api/v1/accounts/quiet/feed").Want(200)
	s.Visitor().Get("/readyz").Want(200)
	if n := blocked(); n != 2 {
		t.Errorf("the account holds %d of 10 connections", n)
	}
	_, err = lock.Exec(t.Context(), "ROLLBACK")
	s.Must(err)
	for _, conn := range conns {
		if line, err := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(line, "200") {
			t.Errorf("a request that waited got %q, %v", line, err)
		}
	}
}
