package login_test

import (
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
	"github.com/waybill-project/waybill/web"
)

// withoutPasswords starts a second server on the scene's data, as a restart with the setting would.
func withoutPasswords(t *testing.T, s site.Scene) (base string) {
	settings, err := config.Load([]string{
		"WAYBILL_BASE_URL=" + s.URL, "WAYBILL_API_KEY=" + rig.APIKey, "WAYBILL_CUSTOMER_PASSWORDS=false", "WAYBILL_LOGIN_URL=https://app.example.com/in",
	})
	s.Must(err)
	handler, err := web.New(web.Config{Settings: settings, DB: s.DB, Redis: s.Redis, Box: s.Box, Waker: s.Waker, Log: s.Log})
	s.Must(err)
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestWithoutPasswordsNoEarlierWayInWorks(t *testing.T) {
	s := site.NewMailScene(t)
	token := func(link string) string { return link[strings.Index(link, "token=")+len("token="):] }
	invitation := token(s.Mailed(func() { s.Invite("ann@example.com", "member") }))
	reset := token(s.Mailed(func() { s.Forgot("owner@example.com") }))
	base := withoutPasswords(t, s)

	s.Owner.Get("/a/acme").Want(200)
	for _, path := range []string{"/", "/a/acme", "/me", "/me/totp"} {
		if to := s.Owner.At(base).Get(path).Want(303).Location(); !strings.HasPrefix(to, "/login") {
			t.Errorf("with a password's session, %s leads to %s", path, to)
		}
	}
	visitor := s.Visitor().At(base)
	leadsToTheApp := func(page site.Response) {
		t.Helper()
		if page.Find("main form").Length() > 0 || page.Find("[data-operator-login]").Length() != 1 {
			t.Errorf("it has a form, or no way to the app: %s", page)
		}
	}
	leadsToTheApp(visitor.Get("/login?next=/a/acme").Want(200))
	s.StoresNothing("a way in by password", func() {
		for path, token := range map[string]string{"/login": "", "/login/code": "", "/forgot": "", "/reset": reset, "/invitation": invitation} {
			if path != "/login" {
				leadsToTheApp(visitor.Get(path + "?token=" + token).Want(403))
			}
			leadsToTheApp(visitor.Post(path, url.Values{"token": {token}, "email": {"owner@example.com"}, "name": {"Ann"}, "password": {rig.Password}}).Want(403))
		}
		s.API.At(base).Do("POST", site.AcmeAPI+"/users", `{"email": "bo@example.com", "name": "Bo", "role": "owner", "password": "long enough"}`).Want(422)
	})
}

func TestWithoutPasswordsLinksAndStaffStillGetIn(t *testing.T) {
	s := site.NewScene(t)
	base := withoutPasswords(t, s)
	s.AddStaff("Sam", "sam@example.com", auth.Support)
	sam := s.Visitor().At(base)
	sam.Get("/staff/login").Form("main form").Submit("email", "sam@example.com", "password", rig.Password).Want(303)
	sam.Get("/staff").Want(200)

	ann := s.ByLink("acme", "ann@example.com", auth.Owner).At(base)
	settings := ann.Get("/a/acme/settings").Want(200)
	site.WantText(t, settings, "[data-no-passwords]", "let nobody in")
	if settings.Find("#invite, #require-totp, [type=password]").Length() > 0 {
		t.Errorf("Settings offers a password: %s", settings)
	}
	ann.Post("/a/acme/settings/invitations", url.Values{"email": {"bo@example.com"}, "role": {"owner"}}).Want(403)
	settings.Form("#new-key").Submit("name", "Ann's script").Want(200)

	left := s.API.At(base).Do("DELETE", site.AcmeAPI+"/people/Ann@Example.com", "").Want(200)
	if keys := site.JSON[struct{ Keys []struct{ Name string } }](left).Keys; len(keys) != 1 || keys[0].Name != "Ann's script" {
		t.Error(left)
	}
	ann.Get("/a/acme").Want(303)
}
