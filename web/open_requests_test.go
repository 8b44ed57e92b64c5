package web_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/identity/apikey"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
	"github.com/waybill-project/waybill/views/ui"
	"github.com/waybill-project/waybill/web"
)

// openScene has a second server, on which requests stay open while access is ended through the first.
type openScene struct {
	site.Scene
	t       *testing.T
	address string
}

func newOpenScene(t *testing.T) openScene {
	s := site.NewScene(t)
	settings, err := config.Load([]string{"WAYBILL_BASE_URL=" + s.URL})
	s.Must(err)
	handler, err := web.New(web.Config{Settings: settings, DB: s.DB, Redis: s.Redis, Box: s.Box, Waker: s.Waker, Log: s.Log})
	s.Must(err)
	server := httptest.NewUnstartedServer(nil)
	server.Config = web.NewServer(handler, s.Log)
	server.Start()
	t.Cleanup(server.Close)
	return openScene{s, t, server.Listener.Addr().String()}
}

// pass is a header that gives access, and the way to end that.
type pass struct {
	header string
	end    func()
}

func (s openScene) key(keys apikey.Set) pass {
	key, text, err := keys.Create(s.t.Context(), "A test")
	s.Must(err)
	return pass{"Authorization: Bearer " + text, func() { s.RevokeKey(key) }}
}

func (s openScene) session() pass {
	s.AddUser(s.Scope, "ann@example.com", auth.Member)
	cookie := site.CookieOf(s.t, s.TryLogin("ann@example.com", rig.Password))
	return pass{"Cookie: " + cookie.Name + "=" + cookie.Value, func() {
		s.API.Do("DELETE", "/api/v1/accounts/acme/people/ann@example.com", "").Want(200)
	}}
}

// exchange is a connection on which the head of a request has been sent.
type exchange struct {
	net.Conn
	t       *testing.T
	replies *bufio.Reader
}

func (s openScene) begin(request string, headers ...string) exchange {
	conn := testenv.Dial(s.t, s.address)
	s.Must(conn.(*net.TCPConn).SetReadBuffer(128 << 10))
	s.Must(conn.SetDeadline(time.Now().Add(20 * time.Second)))
	fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: localhost\r\n%s\r\n\r\n", request, strings.Join(headers, "\r\n"))
	return exchange{conn, s.t, bufio.NewReader(conn)}
}

// want reads the head of the next reply, and returns its body unread.
func (e exchange) want(status int) io.Reader {
	e.t.Helper()
	reply, err := http.ReadResponse(e.replies, nil) //nolint:bodyclose // the connection is closed with the test
	if err != nil || reply.StatusCode != status {
		e.t.Fatalf("want %d, got %+v: %v", status, reply, err)
	}
	return reply.Body
}

func TestOpenPollEndsWithItsKey(t *testing.T) {
	t.Parallel()
	for _, published := range []bool{true, false} {
		t.Run(fmt.Sprint("an event follows: ", published), func(t *testing.T) {
			s := newOpenScene(t)
			key, observer := s.key(apikey.OfAccount(s.DB, s.Scope)), testenv.Session(t, s.DB.Pool.Config().ConnString())
			poll := s.begin("GET /api/v1/accounts/acme/feed?wait=30", key.header)
			testenv.Eventually(t, "the poll to wait", func() (waits bool) {
				s.Must(observer.QueryRow(t.Context(), `SELECT EXISTS (SELECT FROM pg_stat_activity
					WHERE datname = current_database() AND starts_with(query, '-- name: ListLastSequences'))`).Scan(&waits))
				return waits
			})
			key.end()
			if published {
				s.Publish(s.Scope, "a", "1")
			}
			poll.want(401)
		})
	}
}

func TestOpenRequestsEndWhenTheirKeyExpires(t *testing.T) {
	s := newOpenScene(t)
	key, body := s.key(apikey.OfAccount(s.DB, s.Scope)), `{"url": "`+s.Receiver.URL+`"}`
	poll := s.begin("GET /api/v1/accounts/acme/feed?wait=25", key.header)
	testenv.Eventually(t, "the poll to be let in", func() bool { return s.Count("api_keys WHERE last_used_at IS NOT NULL") == 1 })
	upload := s.begin("POST /api/v1/accounts/acme/endpoints", key.header, "Expect: 100-continue", fmt.Sprint("Content-Length: ", len(body)))
	upload.want(100)
	s.Exec("UPDATE api_keys SET expires_at = now()")
	time.Sleep(2 * time.Millisecond) // a request that has waited less than admit.checkLasts is not checked again
	fmt.Fprint(upload, body)
	for _, open := range []exchange{upload, poll} {
		refusal, err := io.ReadAll(open.want(401))
		s.Must(err)
		testenv.WantIn(t, "the refusal", string(refusal), "the API key expired at")
	}
	s.WantCount(0, "endpoints")
}

func TestWriteThatWasWaitingDoesNothingOnceItsKeyIsRevoked(t *testing.T) {
	s := newOpenScene(t)
	for path, body := range map[string]string{
		"/api/v1/accounts/acme/events": `{"type": "a", "payload": 1}`,
		"/api/v1/accounts/acme/keys":   `{"name": "A spare"}`,
		"/svix/api/v1/app/acme/msg":    `{"eventType": "a", "payload": {}}`,
	} {
		key := s.key(apikey.OfOperator(s.DB, auth.CommandLine()))
		upload := s.begin("POST "+path, key.header, "Expect: 100-continue", fmt.Sprint("Content-Length: ", len(body)))
		upload.want(100)
		key.end()
		s.StoresNothing(path, func() {
			fmt.Fprint(upload, body)
			upload.want(401)
		})
	}
}

func TestFormThatWasWaitingDoesNothingOnceItsSenderIsRemoved(t *testing.T) {
	s := newOpenScene(t)
	session, body := s.session(), url.Values{ui.TokenField: {"one"}, "url": {s.Receiver.URL}, "unused": {strings.Repeat("x", 8000)}}.Encode()
	s.Exec("UPDATE sessions SET last_seen_at = now() - interval '1 hour'")
	form := s.begin("POST /a/acme/endpoints", session.header, "Content-Type: application/x-www-form-urlencoded", fmt.Sprint("Content-Length: ", len(body)))
	fmt.Fprint(form, body[:6000])
	testenv.Eventually(t, "the session to be accepted", func() bool { return s.Count("sessions WHERE last_seen_at > now() - interval '1 minute'") == 1 })
	session.end()
	s.StoresNothing("the form", func() {
		fmt.Fprint(form, body[6000:])
		form.want(303)
	})
}

func TestLongReplyIsBrokenOffWhenAccessEnds(t *testing.T) {
	s := newOpenScene(t)
	s.Endpoint(s.Scope, s.Receiver.URL)
	s.Exec(`INSERT INTO attempts (id, account_id, event_id, endpoint_id, delivery_id, trigger, requested_by, url, sent_at, status, duration_ms)
		SELECT 'att_' || n, account_id, event_id, endpoint_id, id, 'replay', repeat('x', 20000), $2, now(), 500, 1
		FROM deliveries, generate_series(1, 100) n WHERE id = $1`, s.PublishOne(s.Scope), s.Receiver.URL)
	for range 2 {
		s.Publish(s.Scope, "a", `"`+strings.Repeat("x", 1_000_000)+`"`)
	}
	for path, c := range map[string]pass{
		"/a/acme/deliveries/export":    s.session(),
		"/api/v1/accounts/acme/events": s.key(apikey.OfAccount(s.DB, s.Scope)),
		"/svix/api/v1/app/acme/msg":    s.key(apikey.OfOperator(s.DB, auth.CommandLine())),
	} {
		whole, err := io.ReadAll(s.begin("GET "+path, c.header).want(200))
		s.Must(err)
		body := s.begin("GET "+path, c.header).want(200)
		c.end()
		if part, err := io.ReadAll(body); err == nil || len(part) > len(whole)/2 {
			t.Errorf("%s sent %d of %d bytes, and ended with %v", path, len(part), len(whole), err)
		}
	}
}
