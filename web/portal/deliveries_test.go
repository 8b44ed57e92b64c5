package portal_test

import (
	"io"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/base/timetext"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/delivery/worker"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/diagnosis"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

func TestDeliveryPageSaysWhetherToWaitOrToAct(t *testing.T) {
	s := newScene(t)
	s.StartWorker()
	for name, c := range map[string]struct {
		status, attempts int
		state            history.State
		verdict          string
	}{
		"blip":    {503, 2, history.Retrying, "there is nothing to do"},
		"refused": {401, 2, history.Retrying, "needs a fix from you"},
		"spent":   {503, 1, history.Failed, "No more attempts are coming"},
		"fine":    {204, 2, history.Delivered, "Delivered on attempt 1 of 2"},
	} {
		s.Endpoint(s.Scope, rig.NewReceiver(t, rig.Status(c.status)).URL,
			endpoint.Fields{EventTypes: &[]string{name}, RetryPolicy: s.Policy(name, c.attempts, 1800)})
		id := s.WaitState(s.Scope, s.Publish(s.Scope, name, "1").Deliveries[0].ID, c.state).ID
		page := s.Owner.Get("/a/acme/deliveries/" + id).Want(200)

		site.WantText(t, page, "[data-state="+string(c.state)+"] #verdict", c.verdict)
		counts, urges := page.Find("[data-countdown]").Length() > 0, page.Find("#replay.primary").Length() > 0
		if counts != (c.state == history.Retrying) || urges != (c.state == history.Failed) {
			t.Errorf("a %s delivery has a countdown: %t, and Replay as its main button: %t", c.state, counts, urges)
		}
	}
}

func TestViewerIsOfferedNoActionAndNoSignature(t *testing.T) {
	s := newScene(t)
	e, id := s.Endpoint(s.Scope, s.Receiver.URL), s.PublishOne(s.Scope)
	reader := s.Member(s.Scope, "viewer@example.com", auth.Viewer)
	for _, path := range []string{"/a/acme/endpoints", "/a/acme/endpoints/" + e.ID, "/a/acme/deliveries/" + id} {
		for client, want := range map[*site.Client]bool{s.Owner: true, reader: false} {
			page := client.Get(path).Want(200)
			actions := page.Find(`main form[method=post] button, a[href$="/new"], a[href$="/edit"], a[href$="/delete"]`).Length()
			if actions > 0 != want || !want && strings.Contains(page.Body, "webhook-signature: ") {
				t.Errorf("%s is offered %d actions: %s", page.Text(".who span"), actions, page)
			}
		}
	}
}

func TestOlderLinkKeepsTheFilterAndMissesNoDelivery(t *testing.T) {
	s := newScene(t)
	s.Endpoint(s.Scope, s.Receiver.URL)
	s.Publish(s.Scope, "other", "1")
	var want, got []string
	for range keyset.DefaultLimit + 1 {
		want = slices.Insert(want, 0, s.PublishOne(s.Scope))
	}
	for path := "/a/acme/deliveries?event_type=invoice.paid"; path != ""; {
		page := s.Owner.Get(path).Want(200)
		for _, row := range page.Find("#deliveries [data-key]").EachIter() {
			got = append(got, row.AttrOr("data-key", ""))
		}
		path = page.Find("[rel=next]").AttrOr("href", "")
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestPortalShowsAPayloadsOwnDigitsAndOrder(t *testing.T) {
	s := newScene(t)
	s.Endpoint(s.Scope, s.Receiver.URL)
	const payload = `{"z": 12345678901234567890,  "a":1.10, "name":"Zoë 東京 😀"}`
	page := s.Owner.Get("/a/acme/deliveries/" + s.Publish(s.Scope, "invoice.paid", payload).Deliveries[0].ID)

	site.WantText(t, page, "#payload-text", `"z": 12345678901234567890, "a": 1.10, "name": "Zoë 東京 😀"`)
	if got := s.Owner.Get(page.Find("a[data-download]").AttrOr("href", "")).Want(200).Body; got != payload {
		t.Errorf("the download is %s", got)
	}
}

func TestCopiedCurlReproducesTheRequest(t *testing.T) {
	s := newScene(t)
	s.StartWorker()
	e := s.Endpoint(s.Scope, s.Receiver.URL+"/it's/$HOME/../{a,b}[1-2]?shop=1&mode=a+b")
	secret, err := s.Endpoints.Reveal(t.Context(), s.Scope, e.ID)
	s.Must(err)
	for i, c := range []struct{ eventType, payload string }{
		{"invoice.paid", `{"id": 12345678901234567890, "name": "Zoë 東京 😀"}`},
		{"it's $(echo run) `echo run`", `"it's $(echo run) ` + "`echo run`" + ` '; echo run; ' %s !! @file \\c \u0000 \n"`},
		{"-d", "{\r\n\t\"a\": \"\x7f1\"\r\n}"},
		{"negative", "-1"},
		{"large", `"` + strings.Repeat("x", 100_000) + `"`},
	} {
		event := s.Publish(s.Scope, c.eventType, c.payload)
		sent := s.Receiver.Wait(i + 1)[i]
		page := s.Owner.Get("/a/acme/deliveries/" + event.Deliveries[0].ID)
		folder, own := t.TempDir(), rig.NewReceiver(t)
		if strings.Contains(page.Text("#curl"), "Download the payload first") {
			s.Must(os.WriteFile(filepath.Join(folder, event.ID+".json"), []byte(s.Owner.Get(page.Find("a[data-download]").AttrOr("href", "")).Body), 0o600))
		}

		if printed := site.Paste(t, folder, page.Find("#curl-text").Text(), "3000", own.URL); printed != "" {
			t.Errorf("the command printed %q", printed)
		}
		got := own.Wait(1)[0]
		site.WantSigned(t, got, secret, c.payload)
		if got.URI != sent.URI || len(own.Requests()) != 1 {
			t.Errorf("curl made %d requests, to %s; we sent one to %s", len(own.Requests()), got.URI, sent.URI)
		}
		for _, name := range []string{"content-type", "user-agent", "webhook-id", "webhook-event-type", "webhook-event-time"} {
			if got.Header.Get(name) != sent.Header.Get(name) {
				t.Errorf("curl's %s is %q; we sent %q", name, got.Header.Get(name), sent.Header.Get(name))
			}
		}
	}
}

func TestEachFailureKindComesFromARealSocketAndLooksDifferent(t *testing.T) {
	s := newScene(t)
	// The first attempt is the only one, except that an interrupted one is owed again.
	_, _, err := retrypolicy.Put(t.Context(), s.DB, s.Operator, "once", retrypolicy.Spec{DelaysSeconds: []float64{1}, MaxAttempts: 1, TimeoutSeconds: new(2.0)})
	s.Must(err)
	send := func(kind attempt.FailureKind, url, policy string) string {
		s.Endpoint(s.Scope, url, endpoint.Fields{EventTypes: &[]string{string(kind)}, RetryPolicy: &policy})
		return s.Publish(s.Scope, string(kind), "1").Deliveries[0].ID
	}
	s.Receiver.Script(rig.Hang, rig.Status(200))
	deliveries := map[attempt.FailureKind]string{attempt.Interrupted: send(attempt.Interrupted, s.Receiver.URL, "fixed")}
	stop := s.StartWorker()
	s.Receiver.Wait(1)
	stop()

	// The guard allows one address here, so that the blocked one is loopback too.
	s.DNS.Set("inside.test", "127.0.0.2")
	authority := receiver.NewAuthority(t)
	expired := authority.IssueUntil(t, time.Date(2020, 3, 4, 0, 0, 0, 0, time.UTC), "127.0.0.1")
	for kind, url := range map[attempt.FailureKind]string{
		attempt.DNS:              "http://nowhere.test",
		attempt.Connect:          "http://" + receiver.Refusing(t),
		attempt.ConnectTimeout:   "http://" + receiver.FullBacklog(t),
		attempt.TLS:              receiver.NewHTTPS(t, expired, http.NotFoundHandler()).URL,
		attempt.ReadTimeout:      receiver.NewRaw(t, receiver.Hang).URL,
		attempt.ConnectionClosed: receiver.NewRaw(t, receiver.HangUp).URL,
		attempt.InvalidResponse:  receiver.NewRaw(t, receiver.Reply("SSH-2.0-test\r\n")).URL,
		attempt.Blocked:          strings.Replace(s.Receiver.URL, "127.0.0.1", "inside.test", 1),
	} {
		deliveries[kind] = send(kind, url, "once")
	}
	s.StartWorker(func(c *worker.Config) { c.Network.Allow = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")} })

	const ran, didNot = "may have run", "did not run"
	seen := map[string]attempt.FailureKind{}
	for kind, words := range map[attempt.FailureKind][]string{
		attempt.DNS:              {"did not resolve", "DNS records", didNot, "nowhere.test"},
		attempt.Connect:          {"refused or had no route", "listens on that port", didNot},
		attempt.ConnectTimeout:   {"never answered", "firewall", didNot},
		attempt.TLS:              {"handshake failed", "certificate", didNot, "2020-03-04"},
		attempt.ReadTimeout:      {"no response came in time", "slow handler", ran},
		attempt.ConnectionClosed: {"closed before a response", "crash", ran},
		attempt.InvalidResponse:  {"not HTTP", "scheme", ran},
		attempt.Blocked:          {"We refused to connect", "private address", didNot},
		attempt.Interrupted:      {"Our sender stopped", "our fault", ran},
	} {
		recorded := s.WaitAttempts(s.Scope, deliveries[kind], 1).Attempts[0]
		if !recorded.FailedWith(kind) {
			t.Errorf("want %s, got %s", kind, diagnosis.Outcome(recorded.Outcome).Label)
			continue
		}
		page := s.Owner.Get("/a/acme/deliveries/" + deliveries[kind]).Want(200)
		site.WantText(t, page, "[data-attempt][data-status=none]", "No response", *recorded.Error)
		site.WantText(t, page, "#delivery", words...)
		label := page.Text("[data-attempt] .kind")
		if other, taken := seen[label]; taken {
			t.Errorf("%s and %s are both labelled %q", kind, other, label)
		}
		seen[label] = kind
	}
}

func TestSuccessAfterFiveFailuresKeepsThemAndSaysHowLongTheReceiverWasDown(t *testing.T) {
	s := newScene(t)
	down := rig.Status(503)
	s.Receiver.Script(down, down, down, down, down, rig.Status(200))
	s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{RetryPolicy: s.Policy("quick", 10, 0.25)})
	s.StartWorker()
	d := s.WaitState(s.Scope, s.PublishOne(s.Scope), history.Delivered)

	page := s.Owner.Get("/a/acme/deliveries/" + d.ID).Want(200)
	if failed, all := page.Find(`[data-attempt][data-status="503"]`).Length(), page.Find("[data-attempt]").Length(); failed != 5 || all != 6 {
		t.Errorf("the page shows %d attempts, of which %d failed", all, failed)
	}
	outage := timetext.Span(d.Attempts[5].SentAt.Sub(d.Attempts[0].SentAt))
	site.WantText(t, page, "#verdict", "Delivered on attempt 6 of 10", "5 attempts failed first", "down for up to "+outage)
}

func TestReplyPrefixIsKeptOnlyWhenAskedForAndShowsSafely(t *testing.T) {
	s := newScene(t)
	e := s.Endpoint(s.Scope, s.Receiver.URL+"/?token=hunter2hunter2", endpoint.Fields{RetryPolicy: s.Policy("once", 1, 1)})
	s.StartWorker()
	shown := func(status int, body string) string {
		s.Receiver.Script(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		})
		page := s.Owner.Get("/a/acme/deliveries/" + s.WaitAttempts(s.Scope, s.PublishOne(s.Scope), 1).ID).Want(200)
		if !utf8.ValidString(page.Body) || page.Find("[data-reply] script").Length() > 0 {
			t.Errorf("%q does not show safely", body)
		}
		return page.Find("[data-reply] pre").Text()
	}
	if got := shown(500, "private"); got != "" {
		t.Errorf("by default, the page shows %q", got)
	}
	s.Owner.Get("/a/acme/endpoints/"+e.ID+"/edit").Form("main form").Submit("capture_response_bytes", " 1,024 ").Want(303)
	site.WantText(t, s.Owner.Get("/a/acme/endpoints/"+e.ID), "main", "the first 1,024 bytes")
	if got := shown(200, "private"); got != "" {
		t.Errorf("of a success, the page shows %q", got)
	}
	filler := strings.Repeat("x", 1014)
	for body, want := range map[string]string{
		"<script>alert(1)</script> Zoë": "<script>alert(1)</script> Zoë",
		"a\x00b\xff\x1b[2J\r\nc":        `a\x00b\xff\x1b[2J` + "\nc",
		"\x1f\x8b\x08\x00":              "(4 bytes compressed with gzip, which we did not ask for)",
		strings.Repeat("x", 5<<20):      strings.Repeat("x", 1024),
		filler + "hunter2hunter2":       filler + "****",
	} {
		if got := shown(500, body); got != want {
			t.Errorf("%.40q shows as %.1100q", body, got)
		}
	}
}

func TestCallbackHostThatNeverWorkedIsSeenFromTheOverview(t *testing.T) {
	s := newScene(t)
	s.Receiver.Script(rig.Status(404))
	s.StartWorker()
	d := s.WaitAttempts(s.Scope, s.PublishTo(s.Scope, s.Receiver.URL+"/job/1"), 1)

	overview := s.Owner.Get("/a/acme").Want(200)
	site.WantText(t, overview, "[data-health=never_succeeded]", "This callback host has never accepted a delivery", "404 Not Found")
	host := s.Owner.Get(overview.Find("[data-health] .banner-subject a").AttrOr("href", "")).Want(200)
	if host.Find(`a[href$="`+d.ID+`"]`).Length() != 1 {
		t.Errorf("the host's page lacks its delivery: %s", host)
	}
	site.WantText(t, s.Owner.Get("/a/acme/callbacks").Want(200), "#hosts", strings.TrimPrefix(s.Receiver.URL, "http://"), "Never succeeded")
	site.WantText(t, s.Owner.Get("/a/acme/deliveries/"+d.ID).Want(200), "main", s.Receiver.URL+"/job/1", "needs a fix from you")
}
