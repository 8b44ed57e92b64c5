package login_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestLoginIgnoresTheCaseAndSpacesOfAnAddressAndWorksOverPlainHTTP(t *testing.T) {
	s := site.NewScene(t)
	answer := site.LogIn(s.Visitor().Get("/").Follow(), " Owner@Example.com ", rig.Password)

	site.WantText(t, answer.Follow().Follow().Want(200), ".who", "owner@example.com")
	if c := site.CookieOf(t, answer); c.Secure || !c.HttpOnly || c.SameSite != http.SameSiteLaxMode {
		t.Errorf("the cookie is %s", c)
	}
}

func TestCookieIsSecureWhenTheBaseURLIsHTTPS(t *testing.T) {
	s := site.NewScene(t, func(s *config.Settings) { s.BaseURL = "https://webhooks.example.com" })
	if c := site.CookieOf(t, site.LogIn(s.Visitor().Get("/login"), "owner@example.com", rig.Password)); !c.Secure {
		t.Errorf("the cookie is %s", c)
	}
}

func TestFailedLoginKeepsTheAddressAndDoesNotSayWhoExists(t *testing.T) {
	s := site.NewScene(t)
	s.API.Do("POST", "/api/v1/accounts/acme/users", `{"email": "new@example.com", "name": "No password", "role": "owner"}`).Want(201)
	for email, password := range map[string]string{"owner@example.com": "not the password", "nobody@example.com": rig.Password, "new@example.com": ""} {
		page := site.LogIn(s.Visitor().Get("/login"), email, password).Want(401)

		site.WantText(t, page, "[role=alert]", "The e-mail address or the password is wrong.")
		if form := page.Form("form"); form.Get("email") != email || form.Get("password") != "" || page.Header.Get("Set-Cookie") != "" {
			t.Errorf("the form holds %v, and the cookie is %q", form.Values, page.Header.Get("Set-Cookie"))
		}
	}
}

func TestLogoutEndsTheSessionForEveryCopyOfItsCookie(t *testing.T) {
	s := site.NewScene(t)
	browser := s.Visitor()
	cookie := site.CookieOf(t, site.LogIn(browser.Get("/login"), "owner@example.com", rig.Password))
	withCopy := func() site.Response {
		return s.Visitor().Do("GET", "/a/acme", "", "Cookie", cookie.Name+"="+cookie.Value)
	}
	withCopy().Want(200)

	site.WantText(t, browser.Get("/a/acme").Form(`[action="/logout"]`).Submit().Follow(), "h1", "Log in")

	browser.Get("/a/acme").Want(303)
	withCopy().Want(303)
	s.Owner.Get("/a/acme").Want(200) // the same person's other login
}

func TestSessionEndsWhenItExpiresOrItsUserIsRemoved(t *testing.T) {
	s := site.NewScene(t)
	s.Exec("UPDATE sessions SET expires_at = now() - interval '1 second'")
	s.Owner.Get("/a/acme").Want(303)

	ann := s.Member(s.Scope, "ann@example.com", auth.Member)
	ann.Get("/a/acme").Want(200)
	newest := site.JSON[struct{ Data []struct{ ID string } }](s.API.Get("/api/v1/accounts/acme/users")).Data[0]
	s.API.Do("DELETE", "/api/v1/accounts/acme/users/"+newest.ID, "").Want(204)
	ann.Get("/a/acme").Want(303)
}

func TestLoginReturnsToThePageThatWasAskedFor(t *testing.T) {
	s := site.NewScene(t)
	const wanted = "/a/acme/deliveries?state=failed&event_type=a%26b"
	mistyped := site.LogIn(s.Visitor().Get(wanted).Follow(), "owner@example.com", "mistyped")
	if got := site.LogIn(mistyped, "owner@example.com", rig.Password).Location(); got != wanted {
		t.Errorf("the login led to %s", got)
	}
}

func TestLoginNeverLeadsOffTheSite(t *testing.T) {
	s := site.NewScene(t)
	for _, next := range []string{
		"https://example.com/a/acme", "//example.com/a/acme", `/\example.com`, "javascript:alert(1)",
		"/a/..//example.com", `/a/%2e%2e/\example.com`, "/a/acme\r\nSet-Cookie: a=b", "/logout",
	} {
		answer := site.LogIn(s.Visitor().Get("/login?next="+url.QueryEscape(next)), "owner@example.com", rig.Password).Want(303)
		if answer.Location() != "/" {
			t.Errorf("next=%q led to %s", next, answer.Location())
		}
	}
}

func TestEveryFormRefusesAnotherSite(t *testing.T) {
	s := site.NewScene(t)
	form := url.Values{"url": {s.Receiver.URL}}
	for _, route := range s.Routes {
		if route.Method == http.MethodGet || site.IsAPI(route.Path) {
			continue
		}
		path := strings.ReplaceAll(route.Path, ":account", "acme")
		for _, header := range [][]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "https://example.com"}} {
			s.StoresNothing(path, func() {
				site.WantText(t, s.Owner.Do(route.Method, path, form.Encode(), header...).Want(403), "main", "another site")
			})
		}
	}
	s.Owner.Post("/a/acme/endpoints", form, "Origin", s.URL, "Sec-Fetch-Site", "same-origin").Follow().Want(200)
}

func TestEachTabsFormActsOnItsOwnAccount(t *testing.T) {
	s := site.NewScene(t)
	both := s.Member(s.Account("other"), "owner@example.com", auth.Owner)
	first := both.Get("/a/acme/endpoints/new").Form("main form")
	both.Get("/a/other/endpoints/new").Want(200)

	first.Submit("url", s.Receiver.URL).Want(303)
	if s.Count("endpoints WHERE account_id = 'acme'") != 1 || s.Count("endpoints") != 1 {
		t.Error("the endpoint did not go to the account of its tab")
	}
}
