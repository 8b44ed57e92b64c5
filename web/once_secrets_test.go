package web_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestReloadShowsASecretOnlyWhileItWorks(t *testing.T) {
	s := site.NewScene(t)
	admin := s.Staff("Ada", "ada@example.com", auth.Admin)
	const settings, operatorKeys = "/a/acme/settings", "/staff/operator-keys"
	newEndpoint := func() string { return "/a/acme/endpoints/" + s.Named("Orders") }
	rotation := func(path string) site.Form { return s.Owner.Get(path + "/rotate").Form("main form") }
	check := func(name string, form site.Form, selector, back string, end func()) {
		t.Helper()
		secret := form.Submit().Want(200).Text(selector)
		if again := form.Submit().Want(200).Text(selector); secret == "" || again != secret {
			t.Fatalf("%s shows %q, and then %q", name, secret, again)
		}
		end()
		s.StoresNothing(name, func() {
			reloaded := form.Submit().Want(409)
			site.WantText(t, reloaded, "h1", "That secret is out of date")
			if strings.Contains(reloaded.Body, secret[len(secret)-12:]) || reloaded.Find(`main a[href^="`+back+`"]`).Length() == 0 {
				t.Errorf("%s shows the secret, or no way back: %s", name, reloaded)
			}
		}, "sessions")
	}

	path := newEndpoint()
	reveal := func() site.Form { return s.Owner.Get(path).Form("#secret form") }
	check("Reveal, after a rotation", reveal(), "#secret-value", path, func() { rotation(path).Submit().Want(200) })
	check("Rotate, after another", rotation(path), "#shown-once", path, func() { rotation(path).Submit("overlap", "0").Want(200) })
	check("Reveal, after a new secret by the API", reveal(), "#secret-value", path, func() {
		s.API.Do("PATCH", site.AcmeAPI+strings.TrimPrefix(path, "/a/acme"), `{"secret": "the customer's own secret"}`).Want(200)
	})
	check("Reveal, after the deletion", reveal(), "#secret-value", path, func() { s.Owner.Post(path+"/delete", nil).Want(303) })

	path = "/a/acme/callbacks"
	check("Reveal of the callback secret", reveal(), "#secret-value", path, func() { rotation(path).Submit().Want(200) })
	check("Rotate of the callback secret", rotation(path), "#shown-once", path, func() { rotation(path).Submit().Want(200) })

	for page, c := range map[string]*site.Client{settings: s.Owner, operatorKeys: admin} {
		check("a key on "+page, c.Get(page).Form("#new-key").Fill("name", "CI"), "#shown-once", page, func() {
			c.Get(page).Form("[action$=revoke]").Submit().Want(303)
		})
	}
	check("an invitation", s.Owner.Get(settings).Form("#invite").Fill("email", "ann@example.com"), "#shown-once", settings, func() {
		s.Owner.Get(settings).Form("[data-invitation] form").Submit().Want(303)
	})

	enrol, app := s.EnrolForm(s.Owner, "/me/totp")
	proof := func() url.Values { return url.Values{"code": {app.Fresh()}} }
	check("the first recovery codes", enrol, "#recovery-codes", "/me/totp", func() { s.Owner.Post("/me/totp/codes", proof()).Want(200) })
	renew := s.Owner.Get("/me/totp").Form(`main form:has([name=code])`).To("/me/totp/codes").Fill("code", app.Fresh())
	check("new recovery codes", renew, "#recovery-codes", "/me/totp", func() { s.Owner.Post("/me/totp/codes", proof()).Want(200) })
}
