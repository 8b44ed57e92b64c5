package login_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestEndingEverySessionEndsThoseFromPortalLinksToo(t *testing.T) {
	s := site.NewMailScene(t)
	s.Account("other")
	bystander := s.ByLink("acme", "bo@example.com", auth.Owner)
	for _, end := range []func(){
		func() { s.Owner.Post("/me/logout-everywhere", nil).Want(303) },
		func() {
			s.Owner.Use(s.Mailed(func() { s.Forgot("owner@example.com") }), "password", site.NewPassword).Want(303)
		},
		func() {
			s.Owner.Post("/me/password", url.Values{"present_password": {site.NewPassword}, "password": {rig.Password}}).Want(303)
		},
	} {
		here, there := s.ByLink("acme", "Owner@Example.com", auth.Owner), s.ByLink("other", "owner@example.com", auth.Owner)
		end()
		here.Get("/a/acme").Want(303)
		there.Get("/a/other").Want(303)
	}
	bystander.Get("/a/acme").Want(200)
	site.WantText(t, s.ByLink("other", "cy@example.com", auth.Owner).Get("/a/other/activity"), "#activity", "owner@example.com logged out everywhere")
}

func TestAccountScopedLoginEndsOnlyItsOwnAccountsLinkSessions(t *testing.T) {
	s := site.NewScene(t)
	s.Account("other")
	holder := s.Visitor()
	holder.Use(copiedInvitation(s, "ann@example.com"), "name", "Not Ann", "password", site.NewPassword).Want(303)
	here, there := s.ByLink("acme", "ann@example.com", auth.Owner), s.ByLink("other", "ann@example.com", auth.Owner)
	holder.Post("/me/logout-everywhere", nil).Want(303)
	here.Get("/a/acme").Want(303)
	there.Get("/a/other").Want(200)
}

func TestOwnerSeesWhoCameByLinkAndEndsIt(t *testing.T) {
	s := site.NewScene(t)
	s.Account("other")
	const ann = "ann@example.com"
	s.ByLink("acme", "idle@example.com", auth.Owner)
	s.Exec("UPDATE sessions SET last_seen_at = now() - interval '3 hours' WHERE email IS NOT NULL")
	first, second, elsewhere, unused := s.ByLink("acme", ann, auth.Owner), s.ByLink("acme", ann, auth.Owner), s.ByLink("other", ann, auth.Owner), s.PortalLink("acme", ann, auth.Owner)

	page := s.Owner.Get("/a/acme/settings")
	site.WantText(t, page, "[data-visitor]", ann, "Owner · 2 sessions")
	if s.Member(s.Scope, "bo@example.com", auth.Member).Get("/a/acme/settings").Find("[data-visitor] form").Length() > 0 {
		t.Error("a member is offered the button")
	}
	if after := page.Form("[data-visitor] form").Submit().Follow(); after.Find("[data-visitor]").Length() > 0 {
		t.Errorf("they are still listed: %s", after)
	}
	first.Get("/a/acme").Want(303)
	second.Get("/a/acme").Want(303)
	second.Get(unused).Want(404)
	elsewhere.Get("/a/other").Want(200)
	site.WantText(t, s.Owner.Get("/a/acme/activity"), "[data-entry]:first-child", "owner@example.com ended the portal-link access of "+ann)
}

func TestSpentLinkOffersTheWayOn(t *testing.T) {
	const app = "https://app.example.com/login"
	s := site.NewScene(t, func(s *config.Settings) { s.LoginURL = app })
	link, ann := s.PortalLink("acme", "ann@example.com", auth.Owner), s.Visitor()
	ann.Use(link).Want(303)
	site.WantText(t, ann.Get(link).Want(404), `main .primary[href="/a/acme"]`, "Continue as ann@example.com in acme")
	for spent, way := range map[string]string{link: app, "/reset?token=gone": "/forgot", "/invitation?token=gone": "/login"} {
		if page := s.Visitor().Get(spent).Want(404); page.Find("main .primary").AttrOr("href", "") != way {
			t.Errorf("want a way on to %s, but %s", way, page)
		}
	}
}

func TestSecondCopiedInvitationMakesASecondLoginAndSaysWhy(t *testing.T) {
	s := site.NewScene(t)
	s.Account("other")
	const email = "ann@example.com"
	s.Visitor().Use(copiedInvitation(s, email), "name", "Ann", "password", rig.Password).Want(303)
	second := s.API.PathIn(s.ByLink("other", "bo@example.com", auth.Owner).Get("/a/other/settings").Form("#invite").Submit("email", email).Text("#shown-once"))

	ann := s.Visitor()
	page := site.LogIn(ann.Get(ann.Get(second).Find(`main a[href^="/login"]`).AttrOr("href", "")), email, rig.Password).Follow()
	if site.WantText(t, page, "[data-second-login]", "is for acme alone"); page.Find(`main a[href^="/login"]`).Length() > 0 {
		t.Error("she is sent to log in again")
	}
	page.Form("main form").Submit("name", "Ann", "password", site.NewPassword).Follow().Want(200)
	for password, account := range map[string]string{rig.Password: "acme", site.NewPassword: "other"} {
		site.WantText(t, s.TryLogin(email, password).Land(), ".account-name", account)
	}
}

func TestRightPasswordWorksAfterAResetWhateverWasTriedBefore(t *testing.T) {
	t.Parallel()
	for _, redis := range []string{"up", "down"} {
		t.Run("Redis is "+redis, func(t *testing.T) {
			s := site.NewMailScene(t, behindProxy)
			if redis == "down" {
				_ = s.Redis.ShutdownNoSave(t.Context()) // Redis exits without replying
			}
			const owner = "owner@example.com"
			for range 30 {
				s.TryLogin(owner, "forgotten", from(1)...)
			}
			s.TryLogin(owner, rig.Password, from(2)...).Want(429)
			form := s.Visitor().Get(s.Mailed(func() { s.Forgot(owner) })).Form("main form").Fill("password", site.NewPassword)
			s.Visitor().Post(form.Action(), form.Values, from(1)...).Want(303)

			s.TryLogin(owner, site.NewPassword, from(1)...).Want(303)
			s.TryLogin(owner, site.NewPassword, from(2)...).Want(303)
			s.TryLogin("other@example.com", "a guess", from(1)...).Want(429)
			for i := range 10 {
				s.TryLogin(owner, fmt.Sprint("guess ", i), from(1)...).Want(401)
			}
			s.TryLogin(owner, "one too many", from(1)...).Want(429)
		})
	}
}

// twoModes gives the accounts "test" and "live" labels that show on each of their pages.
func twoModes(s site.Scene) (test auth.Scope) {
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
	s := site.NewScene(t)
	test := twoModes(s)
	s.Endpoint(test, s.Receiver.URL)
	s.PublishOne(test)
	byLink := s.ByLink("test", "ann@example.com", auth.Owner)
	byLink.Use(s.PortalLink("live", "ann@example.com", auth.Owner)).Want(303)
	s.API.Do("POST", "/api/v1/accounts/live/users", `{"email": "bo@example.com", "name": "Bo", "role": "owner"}`).Want(201)
	byPassword := s.Member(test, "bo@example.com", auth.Owner)

	for _, c := range []*site.Client{byLink, byPassword} {
		if pages := walkWithin(t, c,
			"/a/test", "/a/test/", "/a/test/no-such-page", "/a/test/events/evt_gone", "/a/test/events?cursor=%zz",
			"/me?account=test", "/me/totp?account=test", "/login?next=/a/test/events", s.PortalLink("test", "cy@example.com", auth.Owner),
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
	s := site.NewScene(t, func(s *config.Settings) { s.LoginURL = "https://app.example.com/login" })
	twoModes(s)
	const ann = "ann@example.com"
	browser, phone := s.Visitor(), s.ByLink("live", ann, auth.Owner)
	openBoth := func() site.Response {
		browser.Use(s.PortalLink("test", ann, auth.Owner)).Want(303)
		browser.Use(s.PortalLink("live", ann, auth.Owner)).Want(303)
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
	browser.Use(s.PortalLink("live", ann, auth.Owner)).Want(303)
	wantWayBack(stale.Submit())
	phone.Get("/a/live").Want(200)
}

func TestConsolesLogoStaysInTheConsoleBesideACustomersSession(t *testing.T) {
	s := site.NewScene(t)
	staff := s.Staff("Sam", "sam@example.com", auth.Support)
	staff.Use(s.PortalLink("acme", "sam@example.com", auth.Viewer)).Want(303)
	for _, path := range []string{"/staff/fleet", "/staff/accounts/acme", "/staff/no-such-page"} {
		if got := staff.Get(path).Find("a.brand").AttrOr("href", ""); got != "/staff" {
			t.Errorf("on %s the logo leads to %s", path, got)
		}
	}
}
