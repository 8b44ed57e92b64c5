package login_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func (s scene) linkAs(account, email string, role auth.Role) string {
	return s.API.PortalLink(account, fmt.Sprintf(`{"email": %q, "role": %q}`, email, role))
}

func (s scene) comeAs(account, email string, role auth.Role) *site.Client {
	c := s.Visitor()
	c.Use(s.linkAs(account, email, role)).Want(303)
	return c
}

func (s scene) ownerInFrame(account, email string) *site.Client {
	return s.Visitor().Embed(s.API.PortalLink(account, fmt.Sprintf(`{"email": %q, "role": "owner", "embed": true}`, email)))
}

func TestSettingsAndConsoleNameExactlyThoseWhoAreMailed(t *testing.T) {
	s := newMailScene(t, embeddable)
	s.Account("shop")
	reader, staff := s.comeAs("shop", "viewer@example.com", auth.Viewer), s.Staff("Sam", "sam@example.com", auth.Support)
	want := func(after, reason string, names ...string) {
		t.Helper()
		var emails []string
		for _, name := range names {
			emails = append(emails, name+"@example.com")
		}
		s.Exec("DELETE FROM alert_mails")
		s.Must(s.DB.QueueAlertMail(t.Context(), store.QueueAlertMailParams{AccountID: "shop", Subject: "A test"}))
		if s.Count("alert_mails") != len(emails) || s.Count("alert_mails WHERE recipient = ANY($1)", emails) != len(emails) {
			t.Errorf("after %s, %d mails are queued, want those to %q", after, s.Count("alert_mails"), emails)
		}
		for _, page := range []site.Response{reader.Get("/a/shop/settings"), staff.Get("/staff/accounts/shop")} {
			said := page.Text("[data-alerts=" + reason + "]")
			if said == "" || strings.Count(said, "@") != len(emails) || !strings.Contains(said, strings.Join(emails, ", ")) {
				t.Errorf("after %s, want %s %q, but the page reads %q", after, reason, emails, page.Text("[data-alerts]"))
			}
		}
	}
	s.linkAs("shop", "absent@example.com", auth.Owner)
	s.comeAs("shop", "visitor@portal.invalid", auth.Member)
	want("a viewer, an unused link and an address that takes no mail", "nobody")
	s.comeAs("shop", "bo@example.com", auth.Member)
	want("a member", "member", "bo")
	s.ownerInFrame("shop", "Ann@Example.com")
	s.comeAs("shop", "cy@example.com", auth.Owner)
	s.Exec("DELETE FROM sessions WHERE role = 'owner'")
	want("two owners, whose sessions are over", "owner", "ann", "cy")
	s.linkAs("shop", "bo@example.com", auth.Owner)
	s.linkAs("shop", "cy@example.com", auth.Viewer)
	want("unused links with a higher role and a lower one", "owner", "ann")

	di := s.comeAs("shop", "di@example.com", auth.Owner)
	di.Get("/a/shop/settings").Form(`[data-earlier-visitor="ann@example.com"] form`).Submit().Want(303)
	s.API.Do("POST", "/api/v1/accounts/shop/users", `{"email": "di@example.com", "name": "Di", "role": "owner"}`).Want(201)
	want("the end of one's access, and a login for another", "owner", "di")
	di.Post("/a/shop/settings/alerts", url.Values{"alert_emails": {"ops@example.com"}}).Want(303)
	want("an alert address", "listed", "ops")

	di.Post("/a/shop/settings/alerts", nil).Want(303)
	s.Exec(`INSERT INTO link_visitors SELECT 'shop', 'o' || n || '@example.com', 'owner', now() - n * interval '1 day' FROM generate_series(10, 99) n`)
	var latest []string
	for n := 10; n < 29; n++ {
		latest = append(latest, fmt.Sprint("o", n))
	}
	want("ninety more owners", "owner", slices.Concat([]string{"di"}, latest)...)
}

func TestWithoutAMailServerThePortalAndTheConsoleSaySo(t *testing.T) {
	s := newScene(t)
	staff := s.Staff("Sam", "sam@example.com", auth.Support)
	for _, page := range []site.Response{
		s.Owner.Get("/a/acme/settings"), s.comeAs("acme", "bo@example.com", auth.Viewer).Get("/a/acme/settings"), staff.Get("/staff"), staff.Get("/staff/accounts/acme"),
	} {
		site.WantText(t, page, "[data-alerts=no_mail]", "Nobody is mailed")
		if strings.Contains(page.Body, "Alerts go to") {
			t.Errorf("the page promises mail: %s", page)
		}
	}
}
