package console_test

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestStaffFindAnAccountByWhateverATicketHolds(t *testing.T) {
	s := newScene(t)
	sam := s.Staff("Sam", "sam@example.com", auth.Support)
	s.API.Do("PUT", "/api/v1/accounts/acme", `{"name": "Acme Widgets", "alert_emails": ["ops@example.com"]}`).Want(200)
	// No worker runs, so nothing is sent to these.
	const address = "https://hooks.acme.example/in?token=hunter2"
	e := s.Endpoint(s.Scope, address)
	s.Endpoint(s.Account("newer"), "https://notacme.example/in")
	d := s.Delivery(s.Scope, s.PublishPast(s.Scope, e.ID, "invoice.paid", "1", time.Hour, site.FailedAt(time.Hour)))
	keyed := site.JSON[struct{ ID string }](s.API.Do("POST", "/api/v1/accounts/acme/events", `{"type": "a", "payload": 1}`, "Idempotency-Key", "order-10482").Want(202))
	s.PortalLink("acme", "linked@example.com")
	s.Invite("o'neil+hooks@example.com", "viewer").Want(200)
	request := id.Request.New()
	search := func(text string) site.Response { return sam.Get("/staff?q=" + url.QueryEscape(text)) }

	for text, focus := range map[string]string{
		d.ID: d.ID, " " + d.EventID + "\n": d.EventID, d.Attempts[0].ID: d.ID, e.ID: e.ID, "order-10482": keyed.ID, address: e.ID,
		strings.ToUpper(d.ID): d.ID, s.URL + "/a/acme/deliveries/" + d.ID: d.ID, "webhook-id: " + d.EventID: d.EventID,
		request + " endpoint=" + e.ID + " event=" + d.EventID: d.EventID, "POST " + address + ", from owner@elsewhere.example": e.ID,
	} {
		got := search(text)
		if got.Location() != "/staff/accounts/acme?focus="+focus {
			t.Errorf("want %s in focus, but %s", focus, got)
			continue
		}
		got.Follow().Want(200)
	}
	for text, want := range map[string]string{
		"": "acme newer", "ACME": "acme", "widgets": "acme", " Owner@Example.com": "acme", "ops@example.com": "acme",
		"somebody@acme.example": "acme", "https://hooks.acme.example/other": "acme", "acme.example": "acme",
		"linked@example.com": "acme", "O'Neil+hooks@example.com": "acme", "owner@example.com,": "acme", "mailto:owner@example.com?subject=Hi": "acme",
		"From: Ann <nobody@example.com>, 'owner@example.com'.": "acme", request + " user=owner%40example.com": "acme", request: "",
		"nobody@example.com": "", "%": "", "'; --": "", "http://[": "",
	} {
		var found []string
		for _, hit := range search(text).Want(200).Find("[data-account]").EachIter() {
			found = append(found, hit.AttrOr("data-account", ""))
		}
		if got := strings.Join(found, " "); got != want {
			t.Errorf("%q finds %q, want %q", text, got, want)
		}
	}
	site.WantText(t, search(""), "[data-account=acme]", "1 failing")
	site.WantText(t, search("linked@example.com"), "[data-account=acme]", "A portal link was made")
	sam.Get("/staff/accounts/newer?focus=" + d.ID).Want(404)
}
