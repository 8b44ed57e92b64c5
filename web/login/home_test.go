package login_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// twoModes gives the accounts "test" and "live" labels that show on each of their pages.
func (s scene) twoModes() (test auth.Scope) {
	test = s.Account("test")
	s.Account("live")
	s.Exec("UPDATE accounts SET label = id || ' mode', name = 'Shop' WHERE id IN ('test', 'live')")
	return test
}

// walkWithin follows every link from some pages, and wants none to lead into the live account or to have to ask.
func walkWithin(t *testing.T, c *site.Client, paths ...string) (pages int) {
	t.Helper()
	seen := map[string]bool{}
	for len(paths) > 0 {
		page, from := c.Get(paths[0]).Land(), paths[0]
		paths = paths[1:]
		if page.Text(".masthead-row > [data-label]") == "live mode" || page.Find("[data-open-accounts]").Length() > 0 {
			t.Errorf("%s leads out of the test account: %s", from, page)
			continue
		}
		for _, a := range page.Find(`a[href^="/"]`).Not("[data-switcher] a").EachIter() {
			href := a.AttrOr("href", "")
			if path, _, _ := strings.Cut(href, "?"); !seen[path] {
				seen[path] = true
				paths = append(paths, href)
			}
		}
	}
	return len(seen)
}

func TestEveryLinkStaysInItsOwnAccount(t *testing.T) {
	s := newScene(t)
	test := s.twoModes()
	s.Endpoint(test, s.Receiver.URL)
	s.PublishOne(test)
	byLink := s.comeAs("test", "ann@example.com", auth.Owner)
	byLink.Use(s.linkAs("live", "ann@example.com", auth.Owner)).Want(303)
	s.API.Do("POST", "/api/v1/accounts/live/users", `{"email": "bo@example.com", "name": "Bo", "role": "owner"}`).Want(201)
	byPassword := s.Member(test, "bo@example.com", auth.Owner)

	for _, c := range []*site.Client{byLink, byPassword} {
		if pages := walkWithin(t, c,
			"/a/test", "/a/test/", "/a/test/no-such-page", "/a/test/events/evt_gone", "/a/test/events?cursor=%zz",
			"/me?account=test", "/me/totp?account=test", "/login?next=/a/test/events", s.linkAs("test", "cy@example.com", auth.Owner),
		); pages < 20 {
			t.Errorf("the walk found only %d pages", pages)
		}
	}
	site.WantText(t, byLink.Get("/").Want(200), "[data-open-accounts]", "test mode", "live mode")
	site.WantText(t, byLink.Get("/portal-link?token=spent").Want(404), "main a", "in Shop (test mode)", "in Shop (live mode)")
	site.WantText(t, byLink.Get("/a/acme").Want(404), `main a[href="/a/live"]`, "Go to Shop (live mode)")

	changed := byPassword.Get("/a/test/settings").Form(`[action^="/me/password"]`).Submit("present_password", rig.Password, "password", site.NewPassword)
	walkWithin(t, byPassword, changed.Location())
}

func TestLoggingOutLeadsBackToTheTabsOwnAccountAndActsOnNoOther(t *testing.T) {
	s := newScene(t, func(s *config.Settings) { s.LoginURL = "https://app.example.com/login" })
	s.twoModes()
	const ann = "ann@example.com"
	browser, phone := s.Visitor(), s.comeAs("live", ann, auth.Owner)
	openBoth := func() site.Response {
		browser.Use(s.linkAs("test", ann, auth.Owner)).Want(303)
		browser.Use(s.linkAs("live", ann, auth.Owner)).Want(303)
		return browser.Get("/a/test/settings")
	}
	wantWayBack := func(answer site.Response) {
		t.Helper()
		offered, err := url.Parse(answer.Land().Find("[data-operator-login]").AttrOr("href", ""))
		if err != nil || offered.Query().Get("account") != "test" {
			t.Errorf("the login offers %s: %v", offered, err)
		}
	}
	for _, selector := range []string{"header form", "[action*=everywhere]", `[data-visitor] form`} {
		wantWayBack(openBoth().Form(selector).Submit())
	}

	// The tab is still open after the browser has dropped its link, and the live one is all that it has.
	stale := openBoth().Form("[action*=everywhere]")
	browser.Post("/logout", nil).Want(303)
	browser.Use(s.linkAs("live", ann, auth.Owner)).Want(303)
	wantWayBack(stale.Submit())
	phone.Get("/a/live").Want(200)
}

func TestConsolesLogoStaysInTheConsoleBesideACustomersSession(t *testing.T) {
	s := newScene(t)
	staff := s.Staff("Sam", "sam@example.com", auth.Support)
	staff.Use(s.linkAs("acme", "sam@example.com", auth.Viewer)).Want(303)
	for _, path := range []string{"/staff/fleet", "/staff/accounts/acme", "/staff/no-such-page"} {
		if got := staff.Get(path).Find("a.brand").AttrOr("href", ""); got != "/staff" {
			t.Errorf("on %s the logo leads to %s", path, got)
		}
	}
}
