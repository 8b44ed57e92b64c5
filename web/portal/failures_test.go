package portal_test

import (
	"io"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/waybill-project/waybill/internal/base/timetext"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/delivery/worker"
	"github.com/waybill-project/waybill/internal/report/diagnosis"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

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
		attempt.ReadTimeout:      {"no reply came in time", "slow handler", ran},
		attempt.ConnectionClosed: {"closed before a reply", "crash", ran},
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
		site.WantText(t, page, "[data-attempt][data-status=none]", append(words, "No response", *recorded.Error)...)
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
