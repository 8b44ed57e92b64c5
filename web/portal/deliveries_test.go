package portal_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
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
			if actions > 0 != want || !want && strings.Contains(page.Body, "webhook-signature") {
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
	if got := s.Owner.Get(page.Find("a[download]").AttrOr("href", "")).Want(200).Body; got != payload {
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
			s.Must(os.WriteFile(filepath.Join(folder, event.ID+".json"), []byte(s.Owner.Get(page.Find("a[download]").AttrOr("href", "")).Body), 0o600))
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
