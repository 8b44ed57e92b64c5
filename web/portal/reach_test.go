package portal_test

import (
	"cmp"
	"crypto/tls"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/delivery/worker"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
	"github.com/waybill-project/waybill/internal/webhook/credential"
)

// impatient is a policy with a timeout of 3 s, and no retry that a test lives to see.
func (s scene) impatient() *string {
	s.API.Do("PUT", "/api/v1/retry-policies/impatient", `{"delays_seconds": [3600], "max_attempts": 3, "timeout_seconds": 3}`).Want(201)
	return new("impatient")
}

// firstAttempt publishes an event, and checks how its first attempt ends and what its page says.
func (s scene) firstAttempt(t *testing.T, cause string, says ...string) history.Delivery {
	t.Helper()
	d := s.WaitAttempts(s.Scope, s.PublishOne(s.Scope), 1)
	if got := d.Attempts[0]; got.Cause() != cause {
		t.Fatalf("got %s %s, want %s", got.Cause(), *cmp.Or(got.Error, new("")), cause)
	}
	page := s.Owner.Get("/a/acme/deliveries/" + d.ID).Want(200)
	if site.WantText(t, page, "#delivery", says...); strings.Contains(page.Body, "hunter2") {
		t.Errorf("the page shows a secret: %s", page.Text("#delivery"))
	}
	return d
}

func nginxFiles(t *testing.T, ca *receiver.Authority) map[string]string {
	certificate, key := receiver.AsPEM(t, ca.Issue(t, "127.0.0.1"))
	return map[string]string{"certificate.pem": certificate, "key.pem": key, "ca.pem": string(ca.PEM)}
}

func TestFiveThousandEventsReachNginxOverHTTP2AtTheFirstAttempt(t *testing.T) {
	const events = 5000
	s, ca := newScene(t), receiver.NewAuthority(t)
	nginx := testenv.NewNginx(t, nginxFiles(t, ca), "return 200;")
	s.Endpoint(s.Scope, nginx.URL, endpoint.Fields{TLS: &credential.TLS{CA: string(ca.PEM)}})
	var publishers errgroup.Group
	publishers.SetLimit(64)
	for range events {
		publishers.Go(func() error {
			_, err := s.Publisher.Publish(s.Operator, "acme", publish.Event{Type: "a", Payload: []byte("{}")})
			return err
		})
	}
	s.Must(publishers.Wait())
	s.StartWorker()
	for sent := 0; sent < events; sent += 500 {
		testenv.Eventually(t, "more attempts", func() bool { return s.Count("attempts") >= sent+500 })
	}
	ids, connections := map[string]bool{}, map[string]bool{}
	for _, request := range nginx.Log() {
		ids[request[0]], connections[request[3]] = request[1] == "HTTP/2.0" && request[2] == "200", true
	}
	maps.DeleteFunc(ids, func(_ string, good bool) bool { return !good })
	if first, lines := s.Count("attempts WHERE number = 1 AND status = 200"), len(nginx.Log()); first != events || lines != events || len(ids) != events || len(connections) < 5 {
		t.Errorf("%d first attempts succeeded; nginx logged %d lines, of %d events, on %d connections", first, lines, len(ids), len(connections))
	}
}

func TestServerThatDemandsAClientCertificate(t *testing.T) {
	s, ca := newScene(t), receiver.NewAuthority(t)
	silent := receiver.NewRaw(t, receiver.Hang)
	nginx := testenv.NewNginx(t, nginxFiles(t, ca), `ssl_client_certificate ca.pem; ssl_verify_client on;
		location / { return 200; } location /fails { return 500; } location /hangs { proxy_pass `+silent.URL+`; }`)
	identity := func(by *receiver.Authority, expiry time.Time) *credential.TLS {
		certificate, key := receiver.AsPEM(t, by.IssueUntil(t, expiry, "acme-sender"))
		return &credential.TLS{ClientCertificate: certificate, ClientKey: key, CA: string(ca.PEM)}
	}
	hook := s.Endpoint(s.Scope, nginx.URL).ID
	s.StartWorker()
	s.firstAttempt(t, "tls", "unknown authority", "private CA")
	s.Edit(s.Scope, hook, endpoint.Fields{TLS: &credential.TLS{CA: string(ca.PEM)}})
	s.firstAttempt(t, "400")

	s.Edit(s.Scope, hook, endpoint.Fields{TLS: identity(ca, time.Now().AddDate(0, 0, 15))})
	s.firstAttempt(t, "200")
	page := s.Owner.Get("/a/acme/endpoints/" + hook)
	if site.WantText(t, page, "[data-finding=certificate_expiring]", "your server last showed us expires"); strings.Contains(page.Body, "client certificate expires") {
		t.Error("the page warns of a certificate that has 15 days left")
	}
	s.Edit(s.Scope, hook, endpoint.Fields{TLS: identity(ca, time.Now().AddDate(0, 0, 13))})
	site.WantText(t, s.Owner.Get("/a/acme"), "#overview", "Its client certificate expires at")
	if log := nginx.Log(); log[len(log)-1][4] != "CN=acme-sender" {
		t.Errorf("nginx logged %q", log)
	}

	s.Edit(s.Scope, hook, endpoint.Fields{URL: new(nginx.URL + "/fails")})
	s.firstAttempt(t, "500", "Your handler failed")

	// nginx refuses with a status. Most other servers end the handshake.
	demanding := &tls.Config{Certificates: []tls.Certificate{ca.Issue(t, "127.0.0.1")}, ClientCAs: ca.Pool, ClientAuth: tls.RequireAndVerifyClientCert}
	strict := receiver.NewRaw(t, func(conn net.Conn) {
		receiver.Hang(tls.Server(conn, demanding))
		receiver.Hang(conn)
	})
	s.Edit(s.Scope, hook, endpoint.Fields{URL: new("https://" + strict.Addr), TLS: identity(receiver.NewAuthority(t), time.Now().AddDate(1, 0, 0))})
	s.firstAttempt(t, "tls", "does not accept ours")

	s.Edit(s.Scope, hook, endpoint.Fields{URL: new(nginx.URL + "/hangs"), TLS: identity(ca, time.Now().AddDate(1, 0, 0)), RetryPolicy: s.impatient()})
	s.firstAttempt(t, "read_timeout", "no response came in time")
}

func TestServerThatDemandsATokenFromAnOAuth2Server(t *testing.T) {
	s, issuer := newScene(t), testenv.NewOAuth2Server(t)
	tokenOf := func(h http.Header) string { return strings.TrimPrefix(h.Get("Authorization"), "Bearer ") }
	s.Receiver.Script(func(w http.ResponseWriter, r *http.Request) {
		if !issuer.Accepts(tokenOf(r.Header)) {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	client := func(id, secret string) endpoint.Fields {
		return endpoint.Fields{
			OAuth2:      &credential.OAuth2{TokenURL: issuer.TokenURL, ClientID: id, ClientSecret: secret, Scopes: []string{testenv.TokenScope}},
			RetryPolicy: s.Policy("patient", 3, 3600),
		}
	}
	hook := s.Endpoint(s.Scope, s.Receiver.URL, client(testenv.PostClient, testenv.ClientSecret)).ID
	s.StartWorker()
	s.firstAttempt(t, "200")
	s.firstAttempt(t, "200")
	sent := s.Receiver.Requests()
	if tokenOf(sent[0].Header) != tokenOf(sent[1].Header) {
		t.Error("the token was not kept")
	}
	issuer.Revoke(testenv.PostClient, tokenOf(sent[0].Header))
	s.firstAttempt(t, "401")
	s.firstAttempt(t, "200")
	s.Edit(s.Scope, hook, client(testenv.BasicClient, "****"))
	s.firstAttempt(t, "200")

	s.Edit(s.Scope, hook, client(testenv.BasicClient, "wrong hunter2"))
	d := s.firstAttempt(t, "auth", "No access token", "invalid_client", "needs a fix from you", "Your handler did not run")
	if d.Attempts[0].Status != nil || d.Next.Number != 2 {
		t.Errorf("got %+v, and then %+v", d.Attempts[0], d.Next)
	}
	s.Edit(s.Scope, hook, endpoint.Fields{RetryPolicy: s.impatient()})
	issuer.Signal(syscall.SIGSTOP)
	s.firstAttempt(t, "auth", "the token URL gave no response: timed out")
	issuer.Signal(syscall.SIGKILL)
	s.firstAttempt(t, "auth", "the token URL gave no response")
	if n := len(s.Receiver.Requests()); n != 5 {
		t.Errorf("the receiver got %d requests", n)
	}
}

func TestTinyproxysFailuresAreOursAndAReceiversAreItsOwn(t *testing.T) {
	const addresses = "203.0.113.7, 198.51.100.0/28"
	s := newScene(t, func(c *config.Settings) { _ = c.SourceIPs.UnmarshalText([]byte(addresses)) })
	proxy, ca := testenv.NewTinyproxy(t), receiver.NewAuthority(t)
	through := func(u url.URL) func() { return s.StartWorker(func(c *worker.Config) { c.Proxy = &u }) }
	hook := s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{RetryPolicy: s.impatient(), TLS: &credential.TLS{CA: string(ca.PEM)}}).ID

	wrongLogin, gone, frozen := *proxy.URL, *proxy.URL, testenv.NewTinyproxy(t)
	wrongLogin.User, gone.Host = url.UserPassword("waybill", "wrong"), receiver.Refusing(t)
	frozen.Freeze()
	var waiting []string
	for _, c := range []struct {
		proxy url.URL
		says  string
	}{
		{*frozen.URL, "waiting for our egress proxy"},
		{wrongLogin, "refused to open a tunnel, with 40"},
		{*testenv.NewTinyproxy(t, "ConnectPort 1").URL, "refused to open a tunnel, with 403"},
		{gone, "could not be reached"},
	} {
		stop := through(c.proxy)
		d := s.firstAttempt(t, "proxy", c.says, "This was our fault", "Your handler did not run")
		if wait := d.WaitAfter(d.Attempts[0]).Length; d.State != history.Pending || d.Next.Number != 1 || wait < 890*time.Millisecond {
			t.Errorf("the delivery is %s, with %+v after %v", d.State, d.Next, wait)
		}
		stop()
		waiting = append(waiting, d.ID)
	}
	site.WantText(t, s.Owner.Get("/a/acme/endpoints/"+hook), "[data-health=no_traffic]", "never received anything")
	site.WantText(t, s.Staff("Sam", "sam@example.com", "admin").Get("/staff"), "[data-queue]", "egress proxy is failing")

	through(*proxy.URL)
	for _, id := range waiting {
		if d := s.WaitState(s.Scope, id, history.Delivered); *d.FirstSuccess().Number != 1 {
			t.Errorf("it was delivered on attempt %d", *d.FirstSuccess().Number)
		}
	}
	site.WantText(t, s.Owner.Get("/a/acme/endpoints/"+hook), "main", "This endpoint is healthy", "203.0.113.7")
	s.CheckCaches()

	for _, c := range []struct{ url, cause, says string }{
		{testenv.NewNginx(t, nginxFiles(t, ca), "return 204;").URL, "204", "Delivered"},
		{"http://" + receiver.Refusing(t), "connect", "Check that the service is up"},
		{"http://" + receiver.FullBacklog(t), "connect_timeout", addresses},
		{receiver.NewRaw(t, receiver.Hang).URL, "read_timeout", addresses},
		{rig.NewReceiver(t, rig.Status(403)).URL, "403", addresses},
	} {
		s.Edit(s.Scope, hook, endpoint.Fields{URL: &c.url})
		d := s.firstAttempt(t, c.cause, c.says)
		if reply := s.API.Get("/api/v1/accounts/acme/deliveries/" + d.ID); !strings.Contains(reply.Body, c.says) || strings.Contains(reply.Body, proxy.URL.Host) {
			t.Error(reply)
		}
	}
}

func TestPagesSayWhatHoldsASendAndUntilWhen(t *testing.T) {
	s := newScene(t)
	s.Receiver.Script(rig.Status(429, "Retry-After", "600"))
	hook := s.Endpoint(s.Scope, s.Receiver.URL).ID
	s.StartWorker()
	until := s.firstAttempt(t, "429").Attempts[0].EndedAt().Add(10 * time.Minute)
	page := s.Owner.Get("/a/acme/deliveries/" + s.PublishOne(s.Scope))
	site.WantText(t, page, "#delivery[data-state=pending]", "asked us to wait", "Waiting spends no attempt")
	shown, err := time.Parse(time.RFC3339, page.Find("[data-countdown]").AttrOr("datetime", ""))
	if err != nil || shown.Sub(until).Abs() > time.Second {
		t.Errorf("the countdown ends at %v, want %v", shown, until)
	}
	site.WantText(t, s.Owner.Get("/a/acme/deliveries"), ".rows", "Held by Retry-After")
	site.WantText(t, s.Owner.Get("/a/acme"), "[data-finding=asked_to_wait]", "its events are held until")
	if got := site.JSON[struct {
		HeldUntil time.Time `json:"held_until"`
	}](s.API.Get("/api/v1/accounts/acme/endpoints/" + hook)); got.HeldUntil.Sub(until).Abs() > time.Second {
		t.Errorf("the API says %v", got.HeldUntil)
	}
}

func TestRedirectsPageSaysThatTheHandlerMayHaveRun(t *testing.T) {
	s := newScene(t)
	s.Receiver.Script(rig.Status(302, "Location", "/once/123"))
	s.Endpoint(s.Scope, s.Receiver.URL)
	s.StartWorker()
	s.firstAttempt(t, "302", "Your handler may have run")
}

func TestResourceAndScopesWithCommasReachTheTokenServer(t *testing.T) {
	s, tokens := newScene(t), rig.NewReceiver(t)
	tokens.Script(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(`{"access_token": "good"}`)) })
	id := s.Named("Orders")
	s.Owner.Get("/a/acme/endpoints/"+id+"/edit").Form("main form").Submit(
		"oauth2.token_url", tokens.URL, "oauth2.client_id", "a", "oauth2.client_secret", "hunter2",
		"oauth2.scopes", "a,b, c,", "oauth2.resource", " https://api.example.com ").Want(303)
	s.API.Get(site.AcmeAPI + "/endpoints/" + id).WantBody(`"scopes":["a","b","c"],"resource":"https://api.example.com"`)
	site.WantText(t, s.Owner.Get("/a/acme/activity"), "main", "for https://api.example.com")
	s.StartWorker()
	s.firstAttempt(t, "200")
	if form := string(tokens.Wait(1)[0].Body); form != "grant_type=client_credentials&resource=https%3A%2F%2Fapi.example.com&scope=a+b+c" {
		t.Errorf("the token request is %s", form)
	}
}
