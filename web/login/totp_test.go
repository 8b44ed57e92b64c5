package login_test

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/totp"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

const ownerEmail = "owner@example.com"

func codeForm(s site.Scene, login string) site.Form {
	return s.PasswordAt(login, ownerEmail).Follow().Want(200).Form("main form")
}

func TestSecondFactorGuardsBothLoginsAndEachCodeWorksOnce(t *testing.T) {
	s := site.NewScene(t)
	for _, c := range []struct {
		login, page, home string
		client            *site.Client
	}{{"/login", "/me/totp", "/a/acme", s.Owner}, {"/staff/login", "/staff/totp", "/staff", s.Staff("Sam", ownerEmail, auth.Admin)}} {
		elsewhere := s.Visitor()
		elsewhere.Post(c.login, url.Values{"email": {ownerEmail}, "password": {rig.Password}}).Want(303)
		form, _ := s.EnrolForm(c.client, c.page)
		site.WantText(t, form.Submit("present_password", "not mine").Want(422), ".field-error", "wrong")
		app := s.Enrol(c.client, c.page)
		elsewhere.Get(c.home).Want(303)

		halfway := s.Visitor()
		second := halfway.Post(c.login, url.Values{"email": {ownerEmail}, "password": {rig.Password}, "next": {c.home}}).Follow().Form("main form")
		halfway.Get(c.home).Want(303)
		site.WantText(t, second.Submit("code", app.CodeAt(time.Now().Add(-2*time.Minute))).Want(422), ".field-error", "wrong")
		code := app.Fresh()
		if got := second.Submit("code", " "+code[:3]+" "+code[3:]).Want(303).Location(); got != c.home {
			t.Errorf("the login leads to %s, want %s", got, c.home)
		}
		halfway.Get(c.home).Want(200)
		site.WantText(t, codeForm(s, c.login).Submit("code", code).Want(422), ".field-error", "has been used")

		recovery := strings.ToUpper(strings.ReplaceAll(app.RecoveryCodes[3], "-", " "))
		codeForm(s, c.login).Submit("code", recovery).Want(303)
		codeForm(s, c.login).Submit("code", recovery).Want(422)
		site.WantText(t, c.client.Get(c.page), "main", "9 recovery codes")
		c.client.Get(c.page).Form("main form").Submit("code", app.Fresh()).Want(200)
		codeForm(s, c.login).Submit("code", app.RecoveryCodes[0]).Want(422)

		offered := c.client.Get(c.page).Form("main form").To(c.page+"/off").Submit("code", app.Fresh()).Follow().Text("#totp-secret")
		if offered == "" || offered == app.Secret {
			t.Errorf("after turning it off, the secret on offer is %q", offered)
		}
		s.PasswordAt(c.login, ownerEmail).Land().Want(200).Form("header form")
	}
	site.WantText(t, s.Owner.Get("/a/acme/activity"), "#activity", "turned on their second factor", "used a recovery code", "made new recovery codes", "turned off")
}

func TestOneCodeSentFromManyBrowsersAtOnceLogsInOne(t *testing.T) {
	s := site.NewScene(t)
	app := s.Enrol(s.Owner, "/me/totp")
	for _, code := range []string{app.Fresh(), app.RecoveryCodes[0]} {
		form := codeForm(s, "/login").Fill("code", code)
		form.Del("form_token") // each browser gets its own
		if added := s.RowsAdded(func() { form.SubmitAtOnce(4) })["sessions"]; added != 1 {
			t.Errorf("%s started %d sessions", code, added)
		}
	}
}

func TestGuessesAtACodeAreLimitedAcrossLogins(t *testing.T) {
	s := site.NewScene(t)
	app := s.Enrol(s.Owner, "/me/totp")
	for range 2 {
		form := codeForm(s, "/login")
		for range 5 {
			form.Submit("code", "wrong").Want(422)
		}
	}
	codeForm(s, "/login").Submit("code", app.Fresh()).Want(429)
}

func TestPasswordAloneStartsNoSessionEvenWithoutTheCheckInGo(t *testing.T) {
	s := site.NewScene(t)
	app := s.Enrol(s.Owner, "/me/totp")
	// This is the statement of a version that knows no second factor.
	s.StoresNothing("a session for a password alone", func() {
		s.Exec("INSERT INTO sessions (token_hash, user_id, idle_limit, expires_at) SELECT 'x', id, '1 h', now() + '1 h' FROM users")
	})
	halfway := codeForm(s, "/login")
	s.Owner.Post("/me/password", url.Values{"present_password": {rig.Password}, "password": {site.NewPassword}}).Follow().Want(200)
	site.WantText(t, halfway.Submit("code", app.Fresh()).Want(401), ".form-error", "password again")
}

func TestResetByMailNeedsTheCode(t *testing.T) {
	s := site.NewMailScene(t)
	app := s.Enrol(s.Owner, "/me/totp")
	link := s.Mailed(func() { s.Forgot(ownerEmail) })
	s.StoresNothing("a reset without its code", func() {
		s.Visitor().Use(link, "password", site.NewPassword).Want(422)
		s.Visitor().Use(link, "password", site.NewPassword, "code", "000000").Want(422)
	})
	s.Visitor().Use(link, "password", site.NewPassword, "code", app.Fresh()).Land().Want(200)
	if got := s.Visitor().Post("/login", url.Values{"email": {ownerEmail}, "password": {site.NewPassword}}).Location(); got != "/login/code" {
		t.Errorf("after the reset, the password leads to %q", got)
	}
}

func TestResetMergesALoginWithASecondFactorOnlyForItsCode(t *testing.T) {
	const ann = "ann@example.com"
	for _, c := range []struct {
		name                    string
		verified, guarded, code bool
		// status is the reset's answer, and reaches the accounts that its session opens.
		status  int
		reaches string
	}{
		{"the only login, without its code", false, false, false, 422, ""},
		{"the only login, with its code", false, false, true, 303, "acme"},
		{"beside a verified login, without its code", true, false, false, 303, "other"},
		{"beside a verified login, with its code", true, false, true, 303, "acme other"},
		{"beside a verified login that has another second factor", true, true, true, 303, "acme"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := site.NewMailScene(t)
			other, scoped, visitor := s.Account("other"), s.Visitor(), s.Visitor()
			link := s.Mailed(func() { s.Invite(ann, "member") })
			s.Exec("UPDATE tokens SET mailed = false")
			scoped.Use(link, "name", "Ann", "password", rig.Password).Want(303)
			app := s.Enrol(scoped, "/me/totp")
			if c.verified {
				if verified := s.Member(other, ann, auth.Owner); c.guarded {
					s.Enrol(verified, "/me/totp")
				}
			}
			fields := []string{"password", site.NewPassword}
			if c.code {
				fields = append(fields, "code", app.Fresh())
			}
			visitor.Use(s.Mailed(func() { s.Forgot(ann) }), fields...).Want(c.status)
			for _, account := range []string{"acme", "other"} {
				if opens := visitor.Get("/a/"+account).Status == 200; opens != strings.Contains(c.reaches, account) {
					t.Errorf("it opens %s: %t", account, opens)
				}
			}
			if s.Count("memberships m JOIN second_factors USING (user_id) WHERE account_id = 'acme'") != 1 {
				t.Error("the login in acme has lost its second factor")
			}
		})
	}
}

func TestOwnerRequiresASecondFactorOfMembersAndNotOfLinks(t *testing.T) {
	s := site.NewScene(t)
	member := s.Member(s.Scope, "bo@example.com", auth.Member)
	s.User(s.Account("other"), "bo@example.com", auth.Viewer)
	site.WantText(t, s.Owner.Get("/a/acme/settings").Form("#require-totp").Submit().Want(409), ".form-error", "your own")
	s.Enrol(s.Owner, "/me/totp")
	s.Owner.Get("/a/acme/settings").Form("#require-totp").Submit().Want(303)

	s.StoresNothing("a form from a member without one", func() { member.Post("/a/acme/endpoints", url.Values{"url": {s.Receiver.URL}}).Want(303) })
	sent := member.Get("/a/acme/deliveries")
	site.WantText(t, sent.Follow(), "[data-required]", "requires one")
	member.Get("/a/other").Want(200)
	s.ByLink("acme", "bo@example.com", auth.Owner).Get("/a/acme").Want(200)
	form, _ := s.EnrolForm(member, sent.Location())
	if next := form.Submit().Find("main a.primary").AttrOr("href", ""); next != "/a/acme/deliveries" {
		t.Errorf("the way on is %q", next)
	}
	member.Get("/a/acme/deliveries").Want(200)

	if cleared, err := totp.Reset(t.Context(), s.DB, auth.CommandLine(), " Bo@Example.com"); cleared != 1 || err != nil {
		t.Fatalf("cleared %d: %v", cleared, err)
	}
	site.WantText(t, member.Get("/a/acme").Land(), "h1", "Log in")
	site.WantText(t, s.PasswordAt("/login", "bo@example.com").Land(), "[data-required]", "requires one")
	site.WantText(t, s.Owner.Get("/a/acme/activity"), "#activity", "required a second factor of all members", "cleared the second factor of bo@example.com")
}

func TestAdminRequiresASecondFactorOfStaffWhoAreLoggedInAlready(t *testing.T) {
	s := site.NewScene(t)
	admin, support := s.Staff("Ada", "ada@example.com", auth.Admin), s.Staff("Sam", "sam@example.com", auth.Support)
	support.Impersonate("acme", "a ticket", auth.ReadMode)
	s.Enrol(admin, "/staff/totp")
	admin.Get("/staff/team").Form("#require-totp").Submit().Want(303)
	for _, path := range []string{"/staff", "/staff/accounts/acme", "/a/acme"} {
		site.WantText(t, support.Get(path).Land(), "[data-required]", "All staff")
	}
	form, _ := s.EnrolForm(support, "/staff/totp")
	for range 2 { // a double click
		site.WantText(t, form.Submit().Want(200), "#recovery-codes", "-")
	}
	support.Get("/staff").Want(200)
}

func TestLastRecoveryCodeIsAnnouncedAndThePasswordThenMovesToANewPhone(t *testing.T) {
	s := site.NewScene(t)
	for _, c := range []struct {
		login, page, home string
		client            *site.Client
	}{{"/login", "/me/totp", "/a/acme", s.Owner}, {"/staff/login", "/staff/totp", "/staff", s.Staff("Sam", ownerEmail, auth.Admin)}} {
		app, password := s.Enrol(c.client, c.page), url.Values{"present_password": {rig.Password}}
		s.Exec("UPDATE accounts SET require_totp = true; UPDATE installation SET staff_require_totp = true")
		spend := func(code string) site.Response {
			asked := c.client.Post(c.login, url.Values{"email": {ownerEmail}, "password": {rig.Password}, "next": {c.home}})
			return asked.Follow().Form("main form").Submit("code", code).Follow()
		}
		page := spend(app.RecoveryCodes[0])
		site.WantText(t, page, "[data-recovery-codes]", "9 recovery codes left")
		if next := page.Find("[data-continue]").AttrOr("href", ""); next != c.home {
			t.Errorf("the way on is %q", next)
		}
		for _, code := range app.RecoveryCodes[1:9] {
			spend(code)
		}
		c.client.Post(c.page+"/off", password).Want(422)
		site.WantText(t, spend(app.RecoveryCodes[9]), "[data-recovery-codes]", "no recovery code left")
		site.WantText(t, c.client.Get(c.home), "[data-recovery-codes]", "no recovery code left")

		form := c.client.Get(c.page).Form("main form")
		form.Submit().Want(422)
		form.Submit("present_password", "not mine").Want(422)
		site.WantText(t, form.Submit("present_password", rig.Password).Want(200), "#recovery-codes", "-")
		if c.client.Get(c.home).Find("[data-recovery-codes]").Length() > 0 {
			t.Error("the warning outlasts the new codes")
		}

		s.Exec("UPDATE second_factors SET recovery_hashes = '{}'")
		newPhone := s.Enrol(c.client, c.client.Post(c.page+"/off", password).Want(303).Location())
		codeForm(s, c.login).Submit("code", newPhone.Fresh()).Want(303)
	}
}

func TestResetByRecoveryCodeSaysHowManyAreLeft(t *testing.T) {
	s := site.NewMailScene(t)
	app := s.Enrol(s.Owner, "/me/totp")
	page := s.Visitor().Use(s.Mailed(func() { s.Forgot(ownerEmail) }), "password", site.NewPassword, "code", app.RecoveryCodes[0]).Follow()
	site.WantText(t, page, "[data-recovery-codes]", "9 recovery codes left")
}

func TestClearingASecondFactorClearsItsCountsOfWrongCodes(t *testing.T) {
	s := site.NewMailScene(t)
	s.Enrol(s.Owner, "/me/totp")
	reset := func() site.Form {
		return s.Visitor().Get(s.Mailed(func() { s.Forgot(ownerEmail) })).Form("main form").Fill("password", site.NewPassword)
	}
	for _, form := range []site.Form{codeForm(s, "/login"), reset()} {
		for range 10 {
			form.Submit("code", "000000").Want(422)
		}
		form.Submit().Want(429)
	}
	_, err := totp.Reset(t.Context(), s.DB, auth.CommandLine(), ownerEmail)
	s.Must(err)
	s.Owner.Post("/login", url.Values{"email": {ownerEmail}, "password": {rig.Password}}).Want(303)
	app := s.Enrol(s.Owner, "/me/totp")
	codeForm(s, "/login").Submit("code", app.Fresh()).Want(303)
	reset().Submit("code", app.Fresh()).Want(303)
}

func TestChangingTheSecondFactorEndsPortalLinksAndImpersonations(t *testing.T) {
	s := site.NewScene(t, embeddable)
	var app site.Authenticator
	for _, change := range []func(){
		func() { app = s.Enrol(s.Owner, "/me/totp") },
		func() { s.Owner.Post("/me/totp/off", url.Values{"code": {app.Fresh()}}).Want(303) },
	} {
		tab, frame, unused := s.ByLink("acme", ownerEmail, auth.Owner), ownerInFrame(s, "acme", ownerEmail), s.PortalLink("acme", ownerEmail, auth.Owner)
		change()
		tab.Get("/a/acme").Want(303)
		frame.Get("/a/acme").Want(401)
		s.Visitor().Get(unused).Want(404)
		s.Owner.Get("/a/acme").Want(200)
	}
	staff := s.Staff("Sam", "sam@example.com", auth.Support)
	staff.Impersonate("acme", "a ticket", auth.ReadMode)
	s.Enrol(staff, "/staff/totp")
	staff.Get("/a/acme").Want(303)
}
