package login_test

import (
	"net/url"
	"strings"
	"syscall"
	"testing"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/browser"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

type signOnScene struct {
	site.Scene
	t        *testing.T
	provider *testenv.IdentityProvider
}

const sam = `{"sam": {"email": "Sam@Example.com", "name": "Sam", "groups": ["everyone", "admins"]}}`

func newSignOnScene(t *testing.T, changes ...func(*config.Settings)) signOnScene {
	s := signOnScene{t: t}
	s.Scene = site.NewScene(t, append(changes, func(settings *config.Settings) {
		s.provider = testenv.NewIdentityProvider(t, settings.BaseURL)
		settings.OIDC = s.provider.Settings
		settings.Issuer += "/" // as it is often typed
	})...)
	s.provider.SetClaims(sam)
	return s
}

// callback logs a subject in at the provider, and returns the path that the browser is sent back to.
func (s signOnScene) callback(c *site.Client, start, subject string) string {
	s.t.Helper()
	there := site.NewClient(s.t, "")
	next := c.Get(start).Want(303).Location()
	for hops := 0; !strings.HasPrefix(next, s.URL) && hops < 12; hops++ {
		if strings.HasPrefix(next, "/") {
			next = s.provider.Settings.Issuer + next
		}
		page := there.Get(next)
		if page.Status == 200 {
			page = there.Post(next, url.Values{"prompt": {page.Find("[name=prompt]").AttrOr("value", "")}, "login": {subject}})
		}
		next = page.Want(303).Location()
	}
	return strings.TrimPrefix(next, s.URL)
}

func (s signOnScene) signOn(c *site.Client, subject string) site.Response {
	s.t.Helper()
	return c.Get(s.callback(c, "/staff/oidc/start", subject))
}

func (s signOnScene) wantRefusal(status int, says string, try func() site.Response) {
	s.t.Helper()
	before := s.Count("sessions")
	site.WantText(s.t, try().Want(status), ".form-error", says)
	if s.Count("sessions") > before {
		s.t.Errorf("a login that was refused with %q started a session", says)
	}
}

// Chromium and nginx are the judges of which cookies travel.
func TestLoginsWorkInABrowserBehindAnHTTPSProxy(t *testing.T) {
	var public string
	s := newSignOnScene(t, func(settings *config.Settings) {
		certificate, key := receiver.AsPEM(t, receiver.NewAuthority(t).Issue(t, "127.0.0.1"))
		public = testenv.NewNginx(t, map[string]string{"certificate.pem": certificate, "key.pem": key}, "location / { proxy_pass "+settings.BaseURL+"; }").URL
		settings.BaseURL = public
	})
	for _, cookie := range s.PasswordAt("/login", ownerEmail).Header.Values("Set-Cookie") {
		if !strings.Contains(cookie, "; Secure") || !strings.Contains(cookie, "; HttpOnly") {
			t.Errorf("the cookie is %s", cookie)
		}
	}
	page := browser.Open(t, "ignore-certificate-errors")
	check := func() {
		t.Helper()
		if violations := page.Violations(); len(violations) > 0 || page.OverflowsSideways() {
			t.Errorf("%s scrolls sideways, or has %q", page.URL(), violations)
		}
	}
	page.Viewport(360, 640)
	page.Go(public + "/staff/team")
	check()
	page.Submit("[data-sign-on]")
	page.Fill("[name=login]", "sam")
	page.Fill("[name=password]", "any")
	page.Submit("[type=submit]")
	page.Submit("[type=submit]")
	if text := page.Text("[data-member]"); page.URL() != public+"/staff/team" || !strings.Contains(text, "Admin, by single sign-on") {
		t.Errorf("%s reads %q", page.URL(), text)
	}
	check()

	page.Go(public + "/login")
	page.Fill("#email", ownerEmail)
	page.Fill("#password", rig.Password)
	page.Submit("main form button")
	page.Go(public + "/a/acme/settings")
	page.Fill("#name", "Poller")
	page.Submit("#new-key button")
	page.WaitFor("#shown-once")
	page.Go(public + "/staff/oidc/callback?state=wrong&code=x")
	check()
}

func TestGroupsGiveTheRoleAtEachLogin(t *testing.T) {
	s := newSignOnScene(t, func(s *config.Settings) { s.StaffPasswords = false })
	first, second := s.Visitor(), s.Visitor()
	s.signOn(first, "sam").Want(303)
	s.Exec("UPDATE installation SET staff_require_totp = true")
	first.Get("/staff/team").Want(200)
	first.Get("/staff/totp").Want(403)

	s.provider.SetClaims(`{"sam": {"email": "renamed@example.com", "groups": "helpdesk"}}`)
	site.WantText(t, s.signOn(second, "sam").Follow(), ".who", "renamed@example.com")
	first.Get("/staff/team").Want(403)
	if n := s.Count("staff"); n != 1 {
		t.Errorf("one subject has %d logins", n)
	}

	s.provider.SetClaims(`{"sam": {"email": "sam@example.com", "groups": ["Admins", ""]}, "bo": {"email": "bo@example.com"}, "cy": {"groups": ["admins"]}}`)
	for subject, says := range map[string]string{"sam": "in no group", "bo": "named no group", "cy": "no e-mail address"} {
		s.wantRefusal(403, says, func() site.Response { return s.signOn(s.Visitor(), subject) })
	}
	second.Get("/staff").Want(303)

	s.AddStaff("Ada", "ada@example.com", auth.Admin)
	s.wantRefusal(403, "switched off", func() site.Response { return s.PasswordAt("/staff/login", "ada@example.com") })
	if s.Visitor().Get("/staff/login").Find("[type=password]").Length() > 0 {
		t.Error("the login asks for a password")
	}
}

func TestAddressTakesOverALoginOnlyWhenThatLoginAsks(t *testing.T) {
	s := newSignOnScene(t)
	holder := s.Staff("Sam", "sam@example.com", auth.Support)
	for _, c := range []*site.Client{s.Visitor(), holder} {
		s.wantRefusal(409, "login with a password", func() site.Response { return s.signOn(c, "sam") })
	}
	const connect = "/staff/oidc/start?connect=1"
	s.provider.SetClaims(`{"bo": {"email": "bo@example.com", "groups": ["admins"]}, "namesake": {"email": "sam@example.com", "groups": ["admins"]}}`)
	s.wantRefusal(409, "must match", func() site.Response { return holder.Get(s.callback(holder, connect, "bo")) })

	s.Enrol(holder, "/staff/totp")
	holder.Get(s.callback(holder, connect, "sam")).Want(303)
	site.WantText(t, holder.Get("/staff/audit"), "main", "replaced their password with single sign-on", "was refused single sign-on")
	s.PasswordAt("/staff/login", "sam@example.com").Want(401)
	s.signOn(s.Visitor(), "sam").Want(303)
	s.wantRefusal(409, "Another identity", func() site.Response { return s.signOn(s.Visitor(), "namesake") })
}

func TestBrokenSignOnGivesAClearPageAndNoSession(t *testing.T) {
	s := newSignOnScene(t)
	c := s.Visitor()
	begin := func() string { return s.callback(c, "/staff/oidc/start", "sam") }
	with := func(path, name, value string) string {
		address := testenv.URL(t, path)
		query := address.Query()
		query.Set(name, value)
		return address.Path + "?" + query.Encode()
	}
	codeOf := func(path string) string {
		address := testenv.URL(t, path)
		return address.Query().Get("code")
	}
	refused := func(status int, says, path string) {
		t.Helper()
		s.wantRefusal(status, says, func() site.Response { return c.Get(path) })
	}
	first, otherTab := begin(), begin()
	refused(401, "not started in this browser", with(first, "state", "wrong"))
	s.wantRefusal(401, "not started in this browser", func() site.Response { return s.Visitor().Get(first) })
	c.Get(first).Want(303)
	refused(401, "has been used", first)
	refused(401, "has been used or has expired", with(begin(), "code", codeOf(first)))
	refused(401, "refused this login's code", with(begin(), "code", codeOf(begin()))) // PKCE ties a code to its own start
	refused(403, "access_denied", with(begin(), "error", "access_denied"))
	c.Get(otherTab).Want(303)

	frozen, down := begin(), begin()
	s.provider.Signal(syscall.SIGSTOP)
	refused(502, "did not answer", frozen)
	s.provider.Signal(syscall.SIGKILL)
	refused(502, "did not answer", down)
	refused(502, "did not answer", "/staff/oidc/start")
}

func TestAdminWhoLeftTheGroupGivesNoLastingAccessAndIsRemoved(t *testing.T) {
	s := newSignOnScene(t)
	const keys, accounts = "/staff/operator-keys", "/api/v1/accounts"
	ada, admin := s.Staff("Ada", "ada@example.com", auth.Admin), s.Visitor()
	s.AddStaff("Bo", "bo@example.com", auth.Support)
	s.signOn(admin, "sam").Want(303)
	confirmed := keyFrom(s.Scene, admin, keys, "Publisher")
	s.provider.SetClaims(`{"sam": {"email": "renamed@example.com", "groups": ["admins"]}}`)
	s.signOn(admin, "sam").Want(303)

	s.provider.SetClaims(`{"sam": {"email": "renamed@example.com", "groups": ["everyone"]}}`)
	meanwhile := keyFrom(s.Scene, admin, keys, "Meanwhile")
	s.Exec("UPDATE api_keys SET created_at = created_at - interval '6 minutes'; UPDATE staff SET signed_on_at = signed_on_at - interval '6 minutes'")
	promotion := site.RowForm(admin.Get("/staff/team"), "bo@example.com", "role").Fill("role", "admin")
	s.StoresNothing("a grant long after the sign-on", func() {
		site.WantText(t, admin.Post(keys, url.Values{"name": {"Late"}}).Want(409), ".form-error", "must first confirm")
		admin.Post("/staff/team", url.Values{"email": {"private@example.com"}, "name": {"Sam"}, "role": {"admin"}, "password": {site.NewPassword}}).Want(409)
		promotion.Submit().Want(409)
	})
	page := admin.Get(keys)
	if page.Find("#new-key").Length() > 0 {
		t.Error("the form is offered")
	}
	admin.Get(s.callback(admin, page.Find("[data-sign-on-again]").AttrOr("href", ""), "sam")).Want(403)

	admin.Get("/staff").Want(303)
	meanwhile.Get(accounts).Want(401)
	confirmed.Get(accounts).Want(200)
	team := ada.Get("/staff/team")
	site.WantText(t, team, "[data-left-behind]", "1 key still works", "Publisher", "renamed@example.com, who is no longer an admin")
	if n := team.Find("[data-member]").Length(); n != 2 {
		t.Errorf("%d staff are listed: %s", n, team)
	}
	site.WantText(t, ada.Get("/staff/audit"), "main", "revoked the API key Meanwhile", "removed the staff member")
}
