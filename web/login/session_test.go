package login_test

import (
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestLoginPasswordChangeAndLogOutEverywhereEachEndTheOldSessions(t *testing.T) {
	s := site.NewScene(t)
	enter := func(c *site.Client, password string) site.Response {
		return site.LogIn(c.Get("/login"), "owner@example.com", password).Want(303)
	}
	withCopy := func(of site.Response) site.Response {
		cookie := site.CookieOf(t, of)
		return s.Visitor().Do("GET", "/a/acme", "", "Cookie", cookie.Name+"="+cookie.Value)
	}
	browser := s.Visitor()
	first := enter(browser, rig.Password)
	second := enter(browser, rig.Password)
	withCopy(first).Want(303)
	withCopy(second).Want(200)

	form := browser.Get("/me").Form(`[action="/me/password"]`)
	form.Submit("present_password", "mistyped", "password", site.NewPassword).Want(422)
	form.Submit("present_password", rig.Password).Follow().Want(200)
	withCopy(second).Want(303)
	s.Owner.Get("/a/acme").Want(303)

	enter(s.Owner, site.NewPassword)
	browser.Get("/me").Form(`[action="/me/logout-everywhere"]`).Submit().Want(303)
	browser.Get("/a/acme").Want(303)
	s.Owner.Get("/a/acme").Want(303)
}

func TestSessionEndsWhenItIsIdleAndInAnyCaseWhenItIsOld(t *testing.T) {
	s, acme := site.Acme(t)
	linked := s.Visitor()
	linked.Use(s.API.PortalLink("acme", `{"email": "bo@example.com", "role": "viewer"}`)).Want(303)
	for _, c := range []struct {
		client       *site.Client
		page, column string
		idle, life   int // hours
	}{
		{s.Member(acme, "ann@example.com", auth.Owner), "/a/acme", "user_id", 72, 336},
		{s.Staff("Sam", "sam@example.com", auth.Support), "/staff", "staff_id", 2, 12},
		{linked, "/a/acme", "account_id", 2, 12},
	} {
		age := func(column string, minutes int) {
			s.Exec(fmt.Sprintf("UPDATE sessions SET %[1]s = %[1]s - make_interval(mins => $1) WHERE %[2]s IS NOT NULL", column, c.column), minutes)
		}
		for range 2 {
			age("last_seen_at", c.idle*60-5)
			c.client.Get(c.page).Want(200)
		}
		age("last_seen_at", c.idle*60-5)
		c.client.Do("GET", c.page, "", "Waybill-Refresh", "1").Want(200)
		age("last_seen_at", 5)
		c.client.Get(c.page).Want(303)

		age("last_seen_at", -c.idle*60)
		age("expires_at", c.life*60-5)
		c.client.Get(c.page).Want(200)
		age("expires_at", 5)
		c.client.Get(c.page).Want(303)
	}
}

func from(host int) []string { return []string{"X-Forwarded-For", fmt.Sprint("192.0.2.", host)} }

func behindProxy(s *config.Settings) {
	s.TrustedProxies = config.Networks{netip.MustParsePrefix("127.0.0.0/8")}
}

func TestLoginsAreLimitedByUserAndByAddressWhileRedisIsDown(t *testing.T) {
	s := site.NewScene(t, behindProxy)
	_ = s.Redis.ShutdownNoSave(t.Context()) // Redis exits without replying
	if s.Redis.Ping(t.Context()).Err() == nil {
		t.Fatal("Redis is still up")
	}
	var refusals []string
	for _, email := range []string{"owner@example.com", "other@example.com"} {
		for range 10 {
			s.TryLogin(email, "mistyped", from(1)...).Want(401)
		}
		refused := s.TryLogin(strings.ToUpper(email), rig.Password, from(2)...).Want(429)
		if refused.Header.Get("Retry-After") == "" {
			t.Errorf("no Retry-After: %s", refused)
		}
		said, _, _ := strings.Cut(refused.Text("main"), "Try again in")
		refusals = append(refusals, said)
	}
	if refusals[0] != refusals[1] {
		t.Errorf("the refusals tell who exists: %q", refusals)
	}
	for range 10 {
		s.TryLogin("other@example.com", "mistyped", from(1)...).Want(429)
	}
	site.WantText(t, s.TryLogin("third@example.com", "mistyped", from(1)...).Want(429), "main", "limit is 30")
	s.TryLogin("third@example.com", "mistyped", from(2)...).Want(401)
}

func TestResetsAreLimitedByUserAndByAddress(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		change    func(*config.Settings)
		elsewhere int
	}{
		"the proxy is trusted": {behindProxy, 200},
		"no proxy is trusted":  {func(*config.Settings) {}, 200},
		"another is trusted":   {func(s *config.Settings) { s.TrustedProxies = config.Networks{netip.MustParsePrefix("10.0.0.0/8")} }, 429},
	} {
		t.Run(name, func(t *testing.T) {
			s := site.NewMailScene(t, c.change)
			for _, email := range []string{"owner@example.com", "other@example.com"} {
				for _, status := range []int{200, 200, 200, 429, 429} {
					s.Forgot(email, from(1)...).Want(status)
				}
			}
			site.WantText(t, s.Forgot("third@example.com", from(1)...).Want(429), "main", "limit is 10")
			s.Forgot("third@example.com", from(2)...).Want(c.elsewhere)
			s.Mail.Wait(3)
		})
	}
}

func TestOneVisitorBehindAnUnnamedProxyLocksOutNobodyElseAndTheProxyHasACeiling(t *testing.T) {
	s := site.NewScene(t)
	s.AddUser(s.Scope, "ann@example.com", auth.Member)
	guesser := s.Visitor()
	guess := func(host, times int) (last site.Response) {
		for range times {
			last = guesser.Post("/login", url.Values{"email": {"ann@example.com"}, "password": {"a guess"}}, from(host)...)
		}
		return last
	}
	site.WantText(t, guess(1, 60).Want(429), "main", "limit is 30 in")
	for host := 2; host <= 9; host++ {
		guess(host, 30)
	}
	guess(10, 29)
	s.TryLogin(ownerEmail, rig.Password, from(1)...).Want(429)
	s.TryLogin(ownerEmail, rig.Password, from(200)...).Want(303)
	guess(10, 1)
	site.WantText(t, s.TryLogin(ownerEmail, rig.Password, from(201)...).Want(429), "main", "limit is 300 in")
}

func TestPortalLinkWorksOnceAndHoldsOneAccountAndRole(t *testing.T) {
	s := site.NewScene(t)
	s.User(s.Account("other"), "owner@example.com", auth.Owner)
	const request = `{"email": "owner@example.com", "role": "viewer"`
	link, linked := s.API.PortalLink("acme", request+"}"), s.Visitor()
	s.StoresNothing("opening the link", func() { s.Visitor().Get(link).Want(200) })
	form := linked.Get(link).Form("main form")
	form.Submit().Follow().Want(200)
	s.Visitor().Post(form.Action(), form.Values).Want(404)

	linked.Get("/a/other").Want(404)
	linked.Get("/a/acme/endpoints/new").Want(403)
	for _, path := range []string{"/me", "/a/acme/settings"} {
		if linked.Get(path).Want(200).Find("[data-switcher], [type=password]").Length() > 0 {
			t.Errorf("%s offers a switcher or a password", path)
		}
	}
	linked.Post("/me/password", url.Values{"present_password": {rig.Password}, "password": {site.NewPassword}}).Want(403)
	linked.Post("/me/logout-everywhere", nil).Want(303)
	s.Owner.Get("/a/acme").Want(200)

	link = s.API.PortalLink("acme", request+"}")
	s.Exec("UPDATE tokens SET expires_at = expires_at - interval '5 minutes'")
	linked.Get(link).Want(404)
	for _, wrong := range []string{
		`"next": "/a/other"`, `"next": "https://example.com/a/acme"`, `"next": "/a/acme/../other"`, `"next": "/a/acme2"`,
		`"expires_in_seconds": 0`, `"expires_in_seconds": 604801`,
	} {
		s.API.Do("POST", "/api/v1/accounts/acme/portal-links", request+", "+wrong+"}").Want(422)
	}
}

func TestLinkFromATicketLeadsThroughTheOperatorsLoginAndBack(t *testing.T) {
	s := site.NewScene(t, func(s *config.Settings) { s.LoginURL = "https://app.example.com/login?to=webhooks" })
	const wanted = "/a/acme/deliveries?state=failed&event_type=a%26b"
	visitor := s.Visitor()
	offered := testenv.URL(t, visitor.Get(wanted).Follow().Find("[data-operator-login]").AttrOr("href", ""))
	query := offered.Query()
	if offered.Host != "app.example.com" || query.Get("to") != "webhooks" {
		t.Errorf("the login page offers %s", offered)
	}
	link := s.API.PortalLink(query.Get("account"), `{"email": "ann@example.com", "role": "member", "next": "`+query.Get("next")+`"}`)
	if got := visitor.Use(link).Want(303).Location(); got != wanted {
		t.Errorf("the link led to %s", got)
	}
	visitor.Get(wanted).Want(200)

	if got := s.Visitor().Get("/login?next=//example.com").Find("[data-operator-login]").AttrOr("href", ""); strings.Contains(got, "next") {
		t.Errorf("a next that leaves the site is passed on: %s", got)
	}
}
